"""A key under a PIN is backed up over USB, lost, and restored on a new card."""

import base64
import hashlib
import os

from cryptography.hazmat.primitives.asymmetric import ed25519, mldsa
from fido2.ctap2.blob import LargeBlobs

from qey.shared.kinds import SSH, Input, client_data_hash
from tests.support.commands import qey
from tests.support.rig import BS, ERR, PERMISSION, PIN, RP, fails, verify

NEW_PIN = "another long PIN"
SALT, BLOB = bytes(range(32)), os.urandom(1500)


def set_up(card, answers):
    with card.drive() as drive:
        done = qey("card", "setup", drive, input=answers)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_ssh_key(pi, line, token):
    """The key signs a digest, and both halves verify under the line that 'qey ssh new' printed."""
    digest = hashlib.sha512(b"a login").digest()

    def ask(inputs, **more):
        hashed = client_data_hash(*inputs.values())
        proof = {"pin_uv_param": pi.protocol.authenticate(token, hashed), "pin_uv_protocol": 2}
        extensions = {SSH.extension: inputs}
        return pi.ctap.get_assertion(SSH.rp_id, hashed, extensions=extensions, **proof, **more)

    listed = ask({}, options={"up": False})
    signature = ask({Input.data: digest}, allow_list=[listed.credential]).signature
    public, label = base64.b64decode(line.split()[1]), b"COMPSIG-MLDSA44-Ed25519-SHA512"
    message = b"CompositeAlgorithmSignatures2025" + label + b"\0" + digest
    ml_dsa = mldsa.MLDSA44PublicKey.from_public_bytes(public[-1344:-32])
    ml_dsa.verify(signature[:-64], message, label)
    ed25519.Ed25519PublicKey.from_public_bytes(public[-32:]).verify(signature[-64:], message)


def test_everything_works_on_a_new_card_with_a_new_pin(flash, plug_in, tmp_path):
    card, backup = flash(), tmp_path / "backup"
    code = set_up(card, "pin\nnew\n")
    with plug_in(card) as pi:
        pi.connect().pin.set_pin(PIN)
        extensions = {"hmac-secret": True, "largeBlobKey": True}
        made = {
            RP: pi.passkey(alg=-7, extensions=extensions),
            "pq.example": pi.passkey(alg=-48, rp="pq.example"),
            "ssh:": pi.passkey(alg=-8, rp="ssh:"),  # as ssh-keygen -t ed25519-sk asks
        }
        not_stored = pi.register(alg=-49, uv=True)
        secret = pi.hmac_secret(made[RP], SALT, uv=True)
        blobs = LargeBlobs(pi.ctap, pi.protocol, pi.token(PERMISSION.LARGE_BLOB_WRITE))
        blobs.put_blob(made[RP].large_blob_key, BLOB)
        status, said = pi.qey("ssh", "new", "laptop", input=f"{PIN}\n")
        assert status == 0, said
        ssh_line = next(line for line in said.splitlines() if line.startswith("ssh-"))

    with plug_in(card) as pi:
        pi.connect()
        with fails(ERR.PUAT_REQUIRED):
            pi.sign_in(made[RP])
        status, said = pi.qey("backup", backup, "--usb", input=f"{PIN}\n")
        assert status == 0, said
        for rp in (RP, "pq.example"):
            signed = pi.sign_in(rp=rp, uv=True)
            verify(made[rp], signed)
    card.path.unlink()

    card = flash()
    set_up(card, f"pin\nexisting\n{code}")
    with plug_in(card) as pi:
        pi.connect()
        status, said = pi.qey("restore", backup, "--usb", input=f"{code}{NEW_PIN}\n")
        assert status == 0, said

        def token(rp):
            return pi.token(PERMISSION.GET_ASSERTION, rp, NEW_PIN)

        for rp, passkey in made.items():
            signed = pi.sign_in(rp=rp, token=token(rp))
            verify(passkey, signed)
            assert signed.auth_data.flags & BS
        check_ssh_key(pi, ssh_line, token(SSH.rp_id))
        verify(not_stored, pi.sign_in(not_stored, token=token(RP)))
        assert pi.hmac_secret(made[RP], SALT, token=token(RP)) == secret
        signed = pi.sign_in(made[RP], token=token(RP), extensions={"largeBlobKey": True})
        assert LargeBlobs(pi.ctap).get_blob(signed.large_blob_key) == BLOB
        with fails(ERR.PIN_INVALID):
            pi.token(PERMISSION.GET_ASSERTION, RP, PIN)
        status, said = pi.qey("doctor", "--usb")
        assert status == 0 and "-qey" in said, said
