import pytest
from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.emulator import Emulator
from qey.host.client.person import Person
from qey.host.client.pin import PERMISSION
from tests.host.support import PIN, add_passkey, client_pin, info, qey
from tests.support.sessions import open_session


@pytest.fixture
def sealed(tmp_path):
    with Emulator(tmp_path / "key", "--protect", "pin") as key:
        yield key


def test_after_unlocking_a_touch_is_enough(sealed):
    assert "qey pin set" in qey(sealed, "unlock").refusal()
    client_pin(sealed).set_pin(PIN)
    allowed = [{"type": "public-key", "id": add_passkey(sealed, "example.com", "ada")}]
    qey(sealed, "config", "always-uv", "off", typed=[PIN]).output()

    def sign_in():
        return Ctap2(sealed.connect()).get_assertion("example.com", bytes(32), allowed)

    sealed.replug()
    assert "while the key is locked" in qey(sealed, "info").output()
    assert "7 tries left" in qey(sealed, "unlock", typed=["wrong"]).refusal()
    with pytest.raises(CtapError, match="PUAT_REQUIRED"):
        sign_in()
    unlocked = qey(sealed, "unlock", typed=[PIN])
    assert unlocked == (0, "The key is unlocked until it is unplugged.\n", "")
    assert sign_in().auth_data.is_user_present()
    assert qey(sealed, "unlock") == (0, "The key is not locked.\n", "")


def test_unlocking_leaves_always_uv_on_and_says_so(sealed):
    client_pin(sealed).set_pin(PIN)
    sealed.replug()
    assert "always-uv off" in qey(sealed, "unlock", typed=[PIN]).err
    assert info(sealed).options["alwaysUv"]
    assert qey(sealed, "unlock").output() == "The key is not locked.\n"


def test_a_key_in_the_default_mode_is_unlocked_once(key):
    key.replug()
    assert qey(key, "info", "--json").json()["locked"]
    assert "is unlocked" in qey(key, "unlock", typed=[PIN]).output()
    assert qey(key, "unlock").output() == "The key is not locked.\n"


def test_a_session_keeps_only_a_pin_that_the_key_accepted(new_key):
    client = client_pin(new_key)
    client.set_pin("caf\xe9 noir")
    typed = ["abc", "wrong", "cafe\u0301 noir"]
    session = open_session(new_key.connect(), Person())
    session.person.ask_pin = lambda question: typed.pop(0)
    with pytest.raises(QeyError, match="not tried"):
        session.token(PERMISSION.CREDENTIAL_MGMT)
    with pytest.raises(CtapError, match="PIN_INVALID"):
        session.token(PERMISSION.CREDENTIAL_MGMT)
    assert client.get_pin_retries()[0] == 7
    assert session.token(PERMISSION.CREDENTIAL_MGMT) != session.token(PERMISSION.CREDENTIAL_MGMT)
    assert client.get_pin_retries()[0] == 8
