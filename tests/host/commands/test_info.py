import re
import shutil
import uuid

from qey import AAGUID, __version__
from qey.host.client.emulator import Emulator
from tests.fixtures.write_stores import STORES
from tests.host.support import ANOTHER_MAKER, PIN, add_passkey, info, qey
from tests.support.rig import PIN as OLD_PIN


def test_json_of_a_new_key(new_key):
    assert qey(new_key, "info", "--json").json() == {
        "is_qey": True,
        "name": "main",
        "aaguid": str(uuid.UUID(bytes=AAGUID)),
        "firmware": __version__,
        "versions": info(new_key).versions,
        "algorithms": [
            *("ML-DSA-44", "ML-DSA-65", "ML-DSA-87"),
            *("ES256", "EdDSA", "ES384", "ES512", "ES256K"),
        ],
        "extensions": info(new_key).extensions,
        "pin_state": "not_set",
        "pin_retries": None,
        "min_pin_length": 8,
        "always_uv": False,
        "long_touch_for_reset": False,
        "backed_up": True,
        "locked": False,
        "sealed": False,
        "tpm": None,
        "protect": "file",
        "passkey_room": 10_000,
        "smartcard": False,
        "otp_accounts": 0,
        "challenge_slots": [],
        "openpgp_keys": 0,
    }


def test_text_needs_no_pin_and_says_whose_key_it_is(key):
    add_passkey(key, "example.com", "ada")
    shown = dict(re.split("  +", line) for line in qey(key, "info").output().splitlines())
    assert shown["Key"] == "Qey"
    assert shown["PIN"] == "set, 8 tries left"
    assert shown["Room for passkeys"] == "9,999"

    assert re.match("Key +NOT a Qey\n", qey(key, "info", prelude=ANOTHER_MAKER).output())
    listing = qey(key, "passkeys", "list", typed=[PIN], prelude=ANOTHER_MAKER)
    assert "ada" in listing.output()
    assert "not a Qey" in listing.err


def test_a_key_in_use_with_no_recovery_code_is_told_how_to_get_one(key):
    said = qey(key, "info").err
    assert said.startswith("No backup can be made.") and said.endswith("run: qey setup\n")
    assert qey(key, "info", "--json").err == ""
    assert "backup" not in qey(key, "info", prelude=ANOTHER_MAKER).err


def test_an_upgraded_key_says_that_it_needs_a_new_pin(tmp_path):
    shutil.copytree(STORES / "v3/file/state", tmp_path / "key")
    with Emulator(tmp_path / "key") as key:
        for words in (["info"], ["doctor"], ["passkeys", "list"]):
            result = qey(key, *words, typed=[OLD_PIN])
            assert re.search("needs a new PIN.* seal", result.out + result.err)
        assert result.out.count("not sealed") == 2
        assert "must differ" in qey(key, "pin", "change", typed=[OLD_PIN, OLD_PIN]).refusal()
        qey(key, "pin", "change", typed=[OLD_PIN, "another long PIN"]).output()
        assert qey(key, "info", "--json").json()["sealed"]
        assert "new PIN" not in qey(key, "info").err
