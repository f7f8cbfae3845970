"""The site's verification, with python-fido2 as the browser and the emulator as the key."""

import pytest
from fido2.client import DefaultClientDataCollector, Fido2Client, UserInteraction
from fido2.ctap2 import Ctap2
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import PublicKeyCredentialCreationOptions, PublicKeyCredentialRequestOptions

from qey.host.client.emulator import Emulator
from qey.lab.rp import challenges, site
from qey.lab.rp.app import create_app
from qey.lab.rp.errors import Refused
from tests.host.support import PIN, client_pin

ORIGIN = "http://localhost:8000"


class Browser(UserInteraction):
    def __init__(self, device):
        self.origin = ORIGIN
        self._device = device
        self._http = create_app(8000).test_client()

    def request_pin(self, permissions, rp_id):
        return PIN

    def post(self, path, body, status=200):
        response = self._http.post(path, json=body, base_url=ORIGIN)
        assert response.status_code == status, response.text
        return response.json

    def refusal(self, path, body):
        return self.post(path, body, 400)["error"]

    def _client(self):
        return Fido2Client(self._device, DefaultClientDataCollector(self.origin), self)

    def create(self, name="ada", algorithm=-48, discoverable=True, pin=False, **altered):
        choices = {"name": name, "algorithms": [algorithm], "discoverable": discoverable}
        options = self.post("/register/begin", choices | {"pin": pin}) | altered
        parsed = PublicKeyCredentialCreationOptions.from_dict(options)
        return dict(self._client().make_credential(parsed))

    def get(self, name="ada", pin=False, **altered):
        choices = {"pin": pin} | ({"name": name} if name else {})
        options = self.post("/sign-in/begin", choices) | altered
        parsed = PublicKeyCredentialRequestOptions.from_dict(options)
        return dict(self._client().get_assertion(parsed).get_response(0))

    def register(self, *choices, **more):
        return self.post("/register/complete", self.create(*choices, **more))

    def sign_in(self, *choices, **more):
        return self.post("/sign-in/complete", self.get(*choices, **more))


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    with Emulator(tmp_path_factory.mktemp("site") / "key") as emulator:
        client_pin(emulator).set_pin(PIN)
        yield emulator.connect()


@pytest.fixture
def browser(device):
    return Browser(device)


def passkey_room(device):
    return Ctap2(device).info.remaining_disc_creds


def with_member(answer, member, value):
    return answer | {"response": dict(answer["response"]) | {member: value}}


@pytest.mark.parametrize(
    ("number", "name", "key_size", "signature_sizes"),
    [
        (-48, "ML-DSA-44", 1312, [2420]),
        (-49, "ML-DSA-65", 1952, [3309]),
        (-50, "ML-DSA-87", 2592, [4627]),
        (-7, "ES256", 64, range(64, 73)),
        (-8, "EdDSA", 32, [64]),
        (-35, "ES384", 96, range(96, 105)),
        (-36, "ES512", 132, range(132, 140)),
        (-47, "ES256K", 64, range(64, 73)),
    ],
)
def test_every_algorithm(browser, number, name, key_size, signature_sizes):
    registered = browser.register("<b>ada</b>", number, pin=True)
    assert (registered["algorithm"], registered["public_key_size"]) == (name, key_size)
    assert registered["post_quantum"] == name.startswith("ML-DSA")
    assert registered["flags"] == ["UP", "UV", "BE", "AT"]

    named, nameless = browser.sign_in("<b>ada</b>"), browser.sign_in(None, pin=True)
    assert named["user"] == nameless["user"] == "<b>ada</b>"
    assert (named["flags"], nameless["flags"]) == (["UP", "BE"], ["UP", "UV", "BE"])
    assert named["signature_size"] in signature_sizes
    assert named["counter"] == nameless["counter"] == 0


def test_registering_again_replaces_the_credential(browser):
    browser.register(algorithm=-7, discoverable=False)
    stale = browser.get()
    browser.register(algorithm=-49, discoverable=False)
    assert "has a newer credential" in browser.refusal("/sign-in/complete", stale)
    assert browser.sign_in()["algorithm"] == "ML-DSA-65"


def test_a_name_is_one_account_however_it_is_typed(browser):
    assert browser.register(" ren\xe9e\xa0")["user"] == "ren\xe9e"
    assert browser.sign_in("rene\u0301e ")["user"] == "ren\xe9e"


def test_a_restarted_site_replaces_the_passkey_that_it_forgot(device):
    room = passkey_room(device)
    for _ in range(2):
        Browser(device).register("twin")
        assert passkey_room(device) == room - 1


def test_a_challenge_works_once(browser):
    for path, make in ("/register/complete", browser.create), ("/sign-in/complete", browser.get):
        answer = make()
        browser.post(path, answer)
        assert "challenge" in browser.refusal(path, answer)


@pytest.mark.parametrize("algorithm", [-48, -7])
@pytest.mark.parametrize("member", ["signature", "authenticatorData"])
def test_an_altered_assertion_is_refused_and_spends_its_challenge(browser, algorithm, member):
    browser.register(algorithm=algorithm)
    answer = browser.get()
    altered = bytearray(websafe_decode(answer["response"][member]))
    altered[-2] ^= 0x40
    forged = with_member(answer, member, websafe_encode(bytes(altered)))
    assert "Invalid signature" in browser.refusal("/sign-in/complete", forged)
    assert "challenge" in browser.refusal("/sign-in/complete", answer)


def test_the_counter_must_rise(core, monkeypatch):
    monkeypatch.setattr(core.store.counter, "for_signature", lambda _: core.store.counter.next())
    browser = Browser(core)
    browser.register(discoverable=False)
    earlier = browser.get()
    browser.sign_in()
    assert "counter" in browser.refusal("/sign-in/complete", earlier)


@pytest.mark.parametrize(("name", "handle"), [("ada", "AAAA"), (None, "AAAA"), (None, None)])
def test_the_user_handle_must_be_the_accounts(browser, name, handle):
    browser.register()
    answer = with_member(browser.get(name), "userHandle", handle)
    assert "user handle" in browser.refusal("/sign-in/complete", answer)


def test_one_account_cannot_answer_for_another(browser):
    browser.register("ada")
    browser.register("bob")
    bobs = browser.post("/sign-in/begin", {"name": "bob", "pin": False})["allowCredentials"]
    answer = browser.get("ada", allowCredentials=bobs)
    assert "another account" in browser.refusal("/sign-in/complete", answer)


def test_what_the_site_asked_for_is_enforced(browser):
    weaker = browser.create(pubKeyCredParams=[{"type": "public-key", "alg": -7}])
    assert "not offered" in browser.refusal("/register/complete", weaker)
    browser.register()
    no_pin = browser.get(pin=True, userVerification="discouraged")
    assert "verification required" in browser.refusal("/sign-in/complete", no_pin)
    browser.origin = "http://localhost:8001"
    assert "Invalid origin" in browser.refusal("/sign-in/complete", browser.get())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": ""}, "Enter a user name"),
        ({"name": " \t "}, "not only spaces"),
        ({"name": "\xe9" * 33}, "too long"),
        ({"name": "\ud800"}, "not valid Unicode"),
        ({"name": 5}, "wrong type"),
        ({"algorithms": []}, "at least one"),
        ({"algorithms": [{}, "x", -257]}, "at least one"),
    ],
)
def test_bad_choices(browser, change, cause):
    choices = {"name": "ada", "algorithms": [-7], "discoverable": False, "pin": False}
    assert cause in browser.refusal("/register/begin", choices | change)


def test_malformed_requests(browser):
    assert "register it first" in browser.refusal("/sign-in/begin", {"name": "x", "pin": False})
    for path in "/register/complete", "/sign-in/complete":
        assert "JSON object" in browser.refusal(path, [])
        for answer in {}, {"rawId": 1, "response": []}, {"rawId": "AA", "response": {}}:
            assert browser.refusal(path, answer).startswith("The answer ")


def test_accounts_are_bounded(browser, monkeypatch):
    monkeypatch.setattr(site, "MAX_ACCOUNTS", 1)
    late = browser.create("bob")
    browser.register("ada")
    assert "restart it" in browser.refusal("/register/complete", late)
    assert browser.register("ada")["user"] == "ada"


def test_challenges_are_bounded_and_expire():
    now = 0
    waiting = challenges.Challenges(lambda: now)
    for number in range(challenges.CAPACITY + 1):
        waiting.add(b"%d" % number, number)
    with pytest.raises(Refused):
        waiting.take(b"0")
    assert waiting.take(b"1") == 1
    now = challenges.LIFETIME
    with pytest.raises(Refused):
        waiting.take(b"2")
