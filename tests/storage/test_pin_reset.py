"""A forgotten PIN is replaced with the code and a backup, and with nothing less."""

import contextlib
import shutil

import pytest
from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.backup.pin_reset import PinReset
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.host.folders.shelf import File
from qey.shared import envelope
from qey.shared.modes import MODES
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.shared.wire import Refused
from qey.storage.backups import snapshot
from qey.storage.backups.backup import Backup
from qey.storage.secrets.ring import Ring, Secret
from tests.fixtures import write_stores
from tests.fixtures.write_stores import STORES
from tests.properties.kinds import KINDS
from tests.support import vendor
from tests.support.rig import ERR, PERMISSION, PIN, fails, verify
from tests.support.sessions import Answers, SessionRig
from tests.support.subcommands import holdings
from tests.support.vendor import NEW_PIN

CODE, OTHER_CODE = RecoveryCode.parse(write_stores.CODE), RecoveryCode(b"o" * 20)
each_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
def start(tmp_path, cheap_pins, request):
    with contextlib.ExitStack() as running:

        def start(mode="file", name="key", *, code=CODE, pin=PIN, fixture=None):
            tcti = request.getfixturevalue("chip").tcti if mode == "tpm" else None
            if fixture:
                shutil.copytree(STORES / fixture / "state", tmp_path / name)
            rig = SessionRig(tmp_path / name, mode, recovery=code and code.recipient(), tpm=tcti)
            running.callback(rig.close)
            if pin and not fixture:
                rig.pin.set_pin(pin)
            return rig

        yield start


def back_up(key, pin=PIN):
    return key.do(saving.from_key, Answers(pin)).file


def reset_pin(key, file=None, code=CODE, pin=NEW_PIN):
    answers, named = Answers(None, pin, code), file and File.read(file)
    key.do(lambda session: PinReset(session).run(named), answers)
    return answers


def block(key):
    while key.pin.get_pin_retries()[0]:
        key.replug()
        with pytest.raises(CtapError):
            key.token(pin="not the PIN")


def refused(key, status, file, code=CODE, pin=NEW_PIN):
    """The key itself refuses, before any touch, and stays as it was."""
    key.replug()
    before, tries, touches = holdings(key), key.pin.get_pin_retries(), len(key.person.asked)
    with fails(status):
        vendor.call(key, table.RESET_PIN, file, code, pin)
    assert (holdings(key), key.pin.get_pin_retries()) == (before, tries)
    assert len(key.person.asked) == touches and key.faults == []


def forged(key, code, ring_of=lambda ring: ring):
    """A backup that is made from a copy of the card."""
    contents = snapshot.take(key.directory, None).contents
    backup = Backup.of(contents, vendor.NOW)
    history = backup.history._replace(ring=Ring(ring_of(contents.record.ring)))
    return envelope.seal(
        backup._replace(history=history).encode(), backup.summary, code.recipient()
    )


@each_mode
@pytest.mark.parametrize("state", ["unlocked", "locked", "blocked"])
def test_all_that_was_made_since_an_old_backup_is_kept(start, mode, state):
    key = start(mode)
    back_up(key)
    made = {kind: kind.make(key, PIN, f"name {n}") for n, kind in enumerate(KINDS)}
    second_factor = key.register(uv=True)
    ring, identity = key.store.pin.ring, key.store.identity
    {"unlocked": key.token, "locked": key.replug, "blocked": lambda: block(key)}[state]()

    assert reset_pin(key).asked == ["recovery code", "new PIN"]
    assert key.pin.get_pin_retries()[0] == 8 and vendor.is_backed_up(key)
    key.replug()
    with fails(ERR.PIN_INVALID):
        key.token()
    verify(second_factor, key.sign_in(second_factor, token=key.token(pin=NEW_PIN)))
    for n, kind in enumerate(KINDS):
        kind.prove(key, NEW_PIN, f"name {n}", made[kind])
    assert (key.store.pin.ring, key.store.identity) == (ring, identity)
    assert key.store.protection.mode.name == mode
    key.pin.change_pin(NEW_PIN, PIN)
    assert key.token()


def test_it_ends_all_that_the_old_pin_allowed_and_needs_no_replug(start):
    key = start()
    back_up(key)
    token, persistent = (
        key.token(PERMISSION.CREDENTIAL_MGMT),
        key.store.credentials.persistent_token(),
    )
    reset_pin(key)
    with fails(ERR.PIN_AUTH_INVALID):
        key.credman(token).get_metadata()
    assert key.store.credentials.persistent_token() not in (None, persistent)
    for _ in range(3):
        with pytest.raises(CtapError):
            key.token()
    assert key.pin.get_pin_retries()[1]
    reset_pin(key, pin=PIN)
    assert key.token()


@each_mode
def test_a_thief_with_the_key_and_the_paper_gets_nothing(start, mode):
    key = start(mode)
    key.passkey()
    back_up(key)
    for ring_of in (
        lambda ring: ring,  # with the probe keys that the card shows
        lambda ring: [each._replace(value=each.value or each.probe_key) for each in ring],
        lambda ring: [each if each.value else Secret.new(needs_pin=True) for each in ring],
        lambda ring: [each for each in ring if each.value] or [Secret.new(needs_pin=False)],
    ):
        refused(key, Refused.LACKS_A_SECRET, forged(key, CODE, ring_of))
    assert key.store.pin.locked


@each_mode
def test_a_thief_with_another_keys_backup_and_its_code_gets_nothing(start, mode):
    key, theirs = start(mode), back_up(start(name="theirs", code=OTHER_CODE)).read_bytes()
    refused(key, Refused.OTHER_RECOVERY_CODE, theirs, OTHER_CODE)
    key.recovery = OTHER_CODE.recipient()  # which whoever has the card can arrange
    refused(key, Refused.LACKS_A_SECRET, theirs, OTHER_CODE)


def test_a_backup_without_its_code_or_for_a_former_code_gets_nothing(start):
    key = start()
    file = back_up(key)
    refused(key, Refused.OTHER_RECOVERY_CODE, file.read_bytes(), OTHER_CODE)
    key.recovery = OTHER_CODE.recipient()
    refused(key, Refused.OTHER_RECOVERY_CODE, file.read_bytes())
    refused(key, ERR.INTEGRITY_FAILURE, file.read_bytes(), OTHER_CODE)
    with pytest.raises(QeyError, match=r"another recovery code.*qey card setup"):
        reset_pin(key, file)


def test_a_card_that_shows_all_its_secrets_is_not_enough(start):
    key = start(fixture="v3/file")
    assert not key.store.pin.locked
    refused(key, Refused.OTHER_RECOVERY_CODE, forged(key, OTHER_CODE), OTHER_CODE)


def test_a_key_with_no_pin_or_no_code_has_no_pin_to_reset(start):
    key = start(pin=None)
    key.passkey()
    refused(key, ERR.PIN_NOT_SET, forged(key, CODE))
    with pytest.raises(QeyError, match="qey pin set"):
        reset_pin(key)
    with pytest.raises(QeyError, match=r"has none.*--state DIR.*qey card setup"):
        reset_pin(start(name="no code", code=None))


def test_only_the_values_of_listed_secrets_are_taken(start):
    key = start()
    ring = key.store.pin.ring
    flipped = [each._replace(needs_pin=not each.needs_pin, exposed=False) for each in ring]
    planted = [Secret.new(needs_pin=True), *reversed(flipped), Secret.new(needs_pin=True)]
    file = forged(key, CODE, lambda _: planted)
    key.replug()
    vendor.call(key, table.RESET_PIN, file, CODE, NEW_PIN)
    assert key.store.pin.ring == ring


def test_a_backup_from_before_a_stronger_protection_does_not_serve(start):
    key = start()
    old = back_up(key)
    key.do(lambda session: Protecting(session).protect(MODES["pin"]), Answers(PIN, NEW_PIN))
    refused(key, Refused.LACKS_A_SECRET, old.read_bytes())
    with pytest.raises(QeyError, match=r"lacks a secret.*Nothing was changed"):
        reset_pin(key, old)
    with pytest.raises(QeyError, match=r"lacks a secret.*name its file.*--state DIR"):
        reset_pin(key)
    assert key.token(pin=NEW_PIN)


def test_the_new_pin_keeps_to_the_keys_minimum(start):
    key = start()
    key.config().set_min_pin_length(min_pin_length=len(NEW_PIN) + 1, force_change_pin=False)
    file = back_up(key)
    refused(key, ERR.PIN_POLICY_VIOLATION, file.read_bytes())
    key.config().set_min_pin_length(force_change_pin=True)
    reset_pin(key, pin=NEW_PIN + "!")
    assert key.token(pin=NEW_PIN + "!") and key.info.min_pin_length == len(NEW_PIN) + 1


def test_a_twins_backup_serves_among_files_that_do_not(start, data_folder):
    main, spare = start(), start(name="spare", pin=None)
    with pytest.raises(QeyError, match="no backup for this key's recovery code"):
        reset_pin(main)
    file = back_up(main)
    vendor.restore(spare, file.read_bytes(), CODE, pin=PIN)
    own = spare.passkey()
    for name, code in ("unrelated", CODE), ("stranger", OTHER_CODE):
        back_up(start(name=name, code=code))
    (data_folder / "qey-8.backup").write_bytes(file.read_bytes()[:-1])
    (data_folder / "qey-9.backup").write_bytes(b"something else")
    block(spare)
    answers = reset_pin(spare)
    assert answers.asked == ["recovery code", "new PIN"]
    assert not any("The next is" in each for each in answers.told)  # no other was even sent
    verify(own, spare.sign_in(own, token=spare.token(pin=NEW_PIN)))


@each_mode
def test_with_a_screen_the_code_and_the_pin_stay_on_the_key(start, mode):
    key = start(mode)
    back_up(key)
    made = key.passkey()
    block(key)
    key.fit_screen(True)
    assert reset_pin(key).asked == []
    assert any(each.startswith("REPLACE the PIN") and "Hold #5" in each for each in key.frames)
    key.fit_screen(False)
    key.replug()
    verify(made, key.sign_in(made, token=key.token(pin=NEW_PIN)))


@pytest.mark.parametrize("fixture", ["v2/file", "v2/pin", "v3/file", "v3/pin", "v4/file", "v4/pin"])
def test_a_released_key_is_reset_with_its_released_backup(start, fixture):
    key = start(None, fixture=fixture)
    reset_pin(key, STORES / fixture / "usb-backup")
    key.replug()
    assert key.sign_in(token=key.token(pin=NEW_PIN)).user["id"] == b"handle"
    assert key.store.pin.seals and vendor.is_backed_up(key)
    with pytest.raises(QeyError, match="passphrase backup"):
        reset_pin(key, STORES / fixture / "backup")


@pytest.mark.parametrize("used_since_the_upgrade", [False, True])
def test_a_pin_that_the_card_gives_away_seals_nothing_if_it_is_chosen_again(
    start, used_since_the_upgrade
):
    key, file = start(fixture="v3/file"), STORES / "v3/file/usb-backup"
    if used_since_the_upgrade:
        file = back_up(key)
        key.replug()
    reset_pin(key, file, pin=PIN)
    key.replug()
    assert key.sign_in(token=key.token()) and vendor.status(key).needs_new_pin
    key.do(lambda session: Management(session).change_pin(), Answers(PIN, NEW_PIN))
    assert key.store.pin.seals
