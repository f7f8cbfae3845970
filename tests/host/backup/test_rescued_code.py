"""A rescued card keeps its recovery code, and so can make a backup."""

import pytest

from tests.host.support import plugged_in, qey
from tests.support.household import make, passkeys
from tests.support.rig import PIN
from tests.support.vendor import NEW_PIN

PASSPHRASE = "six random words would be better"


@pytest.fixture(params=["own", "from a recovery file"])
def card(request, home, paper):
    if request.param == "own":
        key = home.set_up()
    else:
        home.code, key = paper.code, home.empty_key(recovery=paper.code.recipient())
        key.pin.set_pin(PIN)
    make(key, "ada")
    key.close()
    return key.directory


def rescue(home, card, *flags, typed=()):
    """Return a key with the new card, which has no recovery file, and what the restore said."""
    file, new = str(card.with_name("rescued.backup")), home.empty_key()
    new.close()
    qey(None, "backup", file, "--state", str(card), typed=[PASSPHRASE]).output()
    done = qey(
        None, "restore", file, "--state", str(new.directory), *flags, typed=[PASSPHRASE, *typed]
    )
    assert done.status == 0, done.err
    home.at("laptop")
    return new, done.err


@pytest.mark.parametrize("pin", [PIN, NEW_PIN])
def test_its_backup_opens_with_the_old_paper(home, card, pin):
    new, said = rescue(home, card, *["--new-pin"] * (pin != PIN), typed=[pin, PIN])
    with plugged_in(new) as key:
        assert "1 passkey" in qey(key, "backup", typed=[pin]).err
        assert qey(key, "info", "--json").json()["backed_up"]
    assert "no recovery code" not in said and passkeys(home.restore()) == ["ada"]


def test_without_the_old_pin_it_says_if_the_code_is_not_kept(request, home, card):
    new, said = rescue(home, card, "--new-pin", typed=[NEW_PIN, ""])
    with plugged_in(new) as key:
        done = qey(key, "backup", typed=[NEW_PIN])
    was_sealed = request.node.callspec.params["card"] == "own"
    assert ("no recovery code" in said) == ("no recovery code" in done.err) == was_sealed
    assert done.status == was_sealed
