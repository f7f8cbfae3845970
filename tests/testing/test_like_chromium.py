"""What a page gets from the attached key, with Chromium's virtual authenticator as the judge."""

import pytest
from cryptography.hazmat.primitives.serialization import load_der_public_key
from fido2.utils import websafe_decode
from fido2.webauthn import AuthenticatorData

from qey.testing import EmulatedKey
from tests.testing import browsers, tools

VIRTUAL = {"protocol": "ctap2", "ctap2Version": "ctap2_1", "transport": "usb"} | dict.fromkeys(
    [
        *("hasResidentKey", "hasUserVerification", "isUserVerified"),
        *("hasPrf", "hasLargeBlob", "hasCredBlob"),
    ],
    True,
)
# Gives every member, own or inherited, with each method's result. Bytes and texts give their type.
SHAPE = """
const shape = (value) => {
  if (typeof value === "string") return "string";
  if (value === null || typeof value !== "object") return value;
  const members = {
    tag: Object.prototype.toString.call(value),
    class: value.constructor.name,
    own: Object.keys(value).sort(),
  };
  for (const name in value) {
    members[`.${name}`] = shape(typeof value[name] === "function" ? value[name]() : value[name]);
  }
  return members;
};
"""


@pytest.fixture(scope="module")
def both():
    """Runs a script with the attached key, and then with Chromium's own."""
    with browsers.pages() as address, tools.playwright_browser() as browser, EmulatedKey() as key:
        ours, theirs = (browsers.Playwright(browser.new_page()) for _ in range(2))
        key.attach(ours.page.context)
        devtools = theirs.page.context.new_cdp_session(theirs.page)
        devtools.send("WebAuthn.enable")
        devtools.send("WebAuthn.addVirtualAuthenticator", {"options": VIRTUAL})
        for each in ours, theirs:
            each.visit(address())
        yield lambda body: (ours.run(SHAPE + body), theirs.run(SHAPE + body))


@pytest.mark.parametrize("algorithm", [-48, -49, -50, -7, -8])
def test_every_member_of_a_registration_and_a_sign_in(both, algorithm):
    (ours, our_json), (theirs, their_json) = both(f"""
        const made = await create({{
          pubKeyCredParams: [{{ type: "public-key", alg: {algorithm} }}],
          authenticatorSelection: {{}},
        }});
        const signed = await get({{ allowCredentials: [{{ type: made.type, id: made.rawId }}] }});
        const {{ type, challenge, origin, crossOrigin }} = clientData(made);
        const same = [made.type, made.authenticatorAttachment, made.response.getTransports()];
        const seen = [shape(made), shape(signed), same, type, challenge, origin, crossOrigin];
        return [seen, JSON.parse(JSON.stringify(made)).response];
    """)
    assert ours == theirs
    keys = []
    for response in our_json, their_json:
        der = websafe_decode(response["publicKey"])
        data = AuthenticatorData(websafe_decode(response["authenticatorData"])).credential_data
        assert der.endswith(data.public_key[{-7: -3, -8: -2}.get(algorithm, -1)])
        keys.append((type(load_der_public_key(der)), len(der), der[:12], bytes(data.aaguid)))
    assert keys[0] == keys[1]


def test_every_member_of_the_extensions(both):
    ours, theirs = both("""
        const prf = { eval: { first: bytes("one"), second: bytes("two").buffer } };
        const made = await create({ extensions: {
          prf, credProps: true, largeBlob: { support: "required" }, credBlob: bytes("small"),
        } });
        const again = (extensions) =>
          get({ allowCredentials: [{ type: made.type, id: made.rawId }], extensions });
        const written = await again({ prf, largeBlob: { write: bytes("large") } });
        const read = await again({
          prf: { evalByCredential: { [made.id]: prf.eval } },
          largeBlob: { read: true },
          getCredBlob: true,
        });
        const { largeBlob, getCredBlob } = read.getClientExtensionResults();
        const blobs = [largeBlob.blob, getCredBlob].map((each) => new TextDecoder().decode(each));
        return [blobs, [made, written, read].map(shape)];
    """)
    assert ours == theirs and ours[0] == ["large", "small"]


@pytest.mark.parametrize(
    ("asking", "name"),
    [
        ("create({ challenge: 'AAAA' })", "TypeError"),
        ("create({ challenge: undefined })", "TypeError"),
        ("create({ user: { id: [1], name: '', displayName: '' } })", "TypeError"),
        ("create({ pubKeyCredParams: [{ type: 'public-key', alg: '-48' }] })", "done"),
        ("create({ user: { id: bytes('1'), name: 1, displayName: 2 } })", "done"),
        ("get({ allowCredentials: [{ type: 'public-key', id: 'AAAA' }] })", "TypeError"),
        ("get({ allowCredentials: [{ type: 'public-key', id: bytes('?') }] })", "NotAllowedError"),
        ("create({}, { signal: AbortSignal.abort() })", "AbortError"),
        ("create({}, { signal: AbortSignal.abort('my reason') })", "my reason"),
        (
            "create().then(({ type, rawId: id }) => "
            "create({ excludeCredentials: [{ type, id }] }))",
            "InvalidStateError",
        ),
        ("navigator.credentials.create({})", "NotSupportedError"),
    ],
)
def test_each_error(both, asking, name):
    ours, theirs = both(f"""
        return (() => {asking})().then(
          () => ["done"], (error) => [error.name ?? error, error.constructor.name]);
    """)
    assert ours == theirs and ours[0] == name
