// Reads the output of `qey vectors`, and prints SimpleWebAuthn's objection to each vector, or null.
import { json } from "node:stream/consumers";
import { verifyAuthenticationResponse, verifyRegistrationResponse } from "@simplewebauthn/server";

const { rpId, origin, vectors } = await json(process.stdin);

function verify({ create, get, record, credential, algorithm }) {
  const expected = {
    response: credential,
    expectedChallenge: (create ?? get).challenge,
    expectedOrigin: origin,
    expectedRPID: rpId,
    requireUserVerification: true,
  };
  if (create) return verifyRegistrationResponse({ ...expected, supportedAlgorithmIDs: [algorithm] });
  const publicKey = new Uint8Array(Buffer.from(record.publicKey, "base64url"));
  const stored = { id: record.id, publicKey, counter: record.signCount };
  return verifyAuthenticationResponse({ ...expected, credential: stored });
}

const objections = {};
for (const vector of vectors) {
  objections[vector.name] = await verify(vector).then(
    ({ verified }) => (verified ? null : "The signature is not verified."),
    (error) => error.message,
  );
}
console.log(JSON.stringify(objections));
