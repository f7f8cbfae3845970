"""A key that is kept between runs."""

import pytest

from qey.errors import QeyError
from qey.testing import EmulatedKey
from tests.testing.test_emulated_key import (
    ORIGIN,
    PASSKEY,
    creation,
    refusal,
    register,
    request,
    sign_in,
)


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_passkeys_names_flags_and_the_persons_pin_are_kept(tmp_path, protect):
    state = tmp_path / "not/yet/there"
    with EmulatedKey(state=state, protect=protect) as key:
        _, ada = register(key, creation("ada", **PASSKEY))
        key.create(creation("bob", **PASSKEY), origin=ORIGIN)
        key.set_backup_flags(eligible=True, state=True)
    with EmulatedKey(state=str(state), protect=protect) as key:
        for verification in "discouraged", "required":
            signed = sign_in(key, request(userVerification=verification), ada, account="ada")
            assert signed.credential_backed_up
        assert signed.user_verified


def test_a_pin_that_was_given_is_neither_kept_nor_guessed(tmp_path):
    with EmulatedKey(state=tmp_path, pin="my own PIN") as key:
        _, ada = register(key, creation(**PASSKEY))
    assert not any(b"my own PIN" in each.read_bytes() for each in tmp_path.iterdir())
    with EmulatedKey(state=tmp_path) as key:
        assert "PIN required" in refusal(key.get, request()).reason
    with EmulatedKey(state=tmp_path, pin="my own PIN") as key:
        assert sign_in(key, request(), ada).user_verified


def test_two_keys_cannot_share_a_folder(tmp_path):
    second = EmulatedKey(state=tmp_path)
    with EmulatedKey(state=tmp_path), pytest.raises(QeyError, match="did not start"), second:
        pass


@pytest.mark.parametrize("damage", ["{", "[]", '{"user_names": 1}'])
def test_damaged_notes_are_named(tmp_path, damage):
    (tmp_path / "test-key.json").write_text(damage)
    with pytest.raises(QeyError, match=r"test-key\.json is damaged"), EmulatedKey(state=tmp_path):
        pass
