"""The key on its own: set-up, the idle page, the menu, and a restore with the code on the key."""

import re
import time

import pytest

from qey.shared import envelope, modes
from qey.shared.kinds import SSH
from qey.shared.recovery_code import RecoveryCode
from qey.shared.vendor import table
from qey.storage.backups import archive
from tests.ctap.test_allowances import lasting
from tests.ctap.test_ssh_and_age import ask, inputs_for
from tests.host.backup.test_worn_card import zero_page
from tests.support import vendor
from tests.support.rig import ERR, PIN, RP, fails, verify
from tests.support.screen import code_presses

TYPED = f"type {PIN}"
CODE = RecoveryCode(b"c" * 20)


def copy_from_screen(key, paper):
    def copy():
        paper.append(RecoveryCode.parse("".join(key.frames[-1].splitlines()[1:4])))
        return "a"

    return copy, lambda: f"type {paper[-1]}"


def set_up(key, protect="file"):
    paper, mode = [], key.pick(f"{protect}:")
    last = key.alone("a", mode, "a", "a", *copy_from_screen(key, paper), TYPED, TYPED, "a")
    assert last.startswith("Qey: ready\nName: main\nA backup is due")
    return paper[0]


def test_the_idle_page_tells_of_a_damaged_card(make):
    key = make(pin=None)
    set_up(key)
    key.will("a", "a").passkey()
    vendor.backup(key.will("a", "a"))
    zero_page(key.directory, "passkey_by_site")
    key.replug()
    assert "The card is damaged." in (page := key.alone()) and "No backup is due" not in page


def offer(key, file):
    vendor.call(key, table.RESTORE_ON_KEY, [file], vendor.NOW)


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_set_up_backup_and_restore_keep_the_code_off_usb(make, protect):
    old, new, usb = make(pin=None), make(protect, pin=None), []
    for key in (old, new):
        key.call = lambda *message, call=key.call, **_: (
            usb.extend([message[1], call(*message)]) or usb[-1]
        )
    code = set_up(old, protect)
    old.replug()
    assert old.store.protection.mode.name == protect
    made = old.will("a", "a").passkey()
    old.will("a", "a")
    file = vendor.backup(old)
    assert "No backup is due." in old.alone()

    offer(
        new.will(f"type {CODE}", f"type {code}", "a", "hold", *[None] * 10, "left", TYPED, TYPED),
        file,
    )
    assert "another code" in new.frames[1]
    made_on = time.strftime("%Y-%m-%d", time.gmtime(vendor.NOW))
    assert any(f"Of main, {made_on}.\n1 passkey" in frame for frame in new.frames)
    new.replug()
    verify(made, new.will("a", "a").sign_in(uv=True))
    assert "No backup is due." in new.alone()
    new.will("a", "a")
    assert archive.open_backup(vendor.backup(new), code, "").layout()
    secrets = (code.secret, code.recipient().shared_key, str(code)[:11].encode(), PIN.encode())
    assert not [each for each in secrets if each in b"".join(usb)]


def test_a_restore_on_the_key_asks_before_it_weakens(make):
    old = make("pin", recovery=CODE.recipient())
    file, new = vendor.backup(old.will("a", "a")), make(pin=None)
    new.store.protection.choose(modes.FILE)
    with fails(ERR.OPERATION_DENIED):
        offer(new.will(f"type {CODE}", "b"), file)
    assert "WEAKER" in new.frames[-1] and new.store.empty and not new.store.recovery_codes.own
    with fails(ERR.UV_BLOCKED):
        offer(new.will("left"), file)
    with fails(ERR.NOT_ALLOWED):
        offer(old, file)
    with new.without_screen(), fails(ERR.INVALID_SUBCOMMAND):
        offer(new, file)


def test_a_restore_on_the_key_takes_a_possible_size_and_more_than_a_press(make):
    file, new = vendor.backup(make(recovery=CODE.recipient()).will("a", "a")), make(pin=None)
    with fails(ERR.REQUEST_TOO_LARGE):
        offer(new, file + bytes(envelope.MAX_BACKUP_SIZE))
    with fails(ERR.USER_ACTION_TIMEOUT):
        offer(new.will(f"type {CODE}", "a", TYPED, TYPED), file)
    assert new.store.empty and not any("PIN" in frame for frame in new.frames)


def test_set_up_can_be_skipped_and_asks_nothing_that_the_settings_say(make):
    key = make(pin=None)
    assert key.alone("b").startswith("Qey: ready") and key.store.empty
    key = make(pin=None, recovery=CODE.recipient())
    assert key.alone("a", mode_is_set=True).startswith("New PIN")
    key.alone("b", "a", *["down"] * 7)
    assert not any("New recovery code" in frame for frame in key.frames)


def test_a_code_counts_only_once_it_is_typed_back(make):
    key, paper = make(pin=None), []
    copy, _ = copy_from_screen(key, paper)
    last = key.alone(
        "a", key.pick("file:"), "a", "a", copy, f"type {CODE}", "type 000", "b", copy, "b", "b"
    )
    assert paper[0].secret == paper[1].secret
    assert last.startswith("Nothing changed") and key.store.recovery_codes.own is None


def test_the_paper_is_checked_with_the_joystick_even_when_locked(make):
    key = make("pin", recovery=CODE.recipient())
    key.replug()
    inputs = code_presses(CODE)
    check = lambda *inputs: key.alone("b", "a", key.pick("Check the paper"), "a", *inputs)  # noqa: E731
    assert check(*inputs).startswith("The paper is right") and len(inputs) + 1 <= 168 / 2
    taken_back = ["up", "b", "up", "up", "b"]
    assert check(*taken_back, *inputs).startswith("The paper is right")
    slip = [*inputs[:-4], "a", "up", *inputs[-2:]]
    assert "A slip" in check(*slip)
    assert check(*slip, "left", "a", *inputs[-4:-2]).startswith("The paper is right")


def test_set_up_shows_every_protection_and_the_strongest_first(make):
    key = make(pin=None)
    assert key.alone().splitlines()[::3] == ["Set up?", "#5 ok  #6 skip"]
    assert key.alone("a").splitlines()[1:3] == ["* pin: seal all", "  file: seal passkeys"]
    assert "4 words\ntake 180 presses" in key.alone("b", "a", key.pick("Set a PIN"))


def test_a_new_code_needs_the_pin_and_makes_a_backup_due_and_ends_with_a_reset(make):
    key, paper = make(pin=None), []
    first = set_up(key)
    vendor.backup(key.will("a", "a"))
    key.alone("a", key.pick("New recovery code"), "type a guess", "b")
    assert key.store.recovery_codes.own.belongs_to(first)
    steps = [key.pick("New recovery code"), TYPED, "a", *copy_from_screen(key, paper), "a"]
    assert "A backup is due" in key.alone("a", *steps)
    key.replug()
    assert key.core.code_name == paper[0].recipient().name
    key.will("hold").ctap.reset()
    assert key.core.code_name is None
    assert key.alone("a", key.pick("file:"), "a").startswith("Recovery code\n* Make a new code")


def test_a_locked_key_offers_to_unlock_and_then_goes_dark(make):
    key = make("pin")
    key.replug()
    assert key.alone().startswith("PIN to unlock")
    assert key.alone("b").startswith("Qey: locked")
    assert key.alone(TYPED).startswith("Qey: ready") and not key.store.pin.locked
    assert key.alone(*[None] * 60) == ""
    assert key.alone(*[None] * 60, "b").startswith("Qey: ready")
    assert key.alone("a", key.pick("Lock")).startswith("Qey: locked")


def test_passkeys_are_listed_and_deleted_only_after_the_pin(make):
    key = make()
    with key.without_screen():
        made = [key.passkey(user={"id": name.encode(), "name": name}) for name in ("ann", "bob")]
    key.alone("a", key.pick("Passkeys"), "type a guess", "b")
    assert RP not in "".join(key.frames)
    key.alone("a", key.pick("Passkeys"), TYPED, "a", "b", "down", "a", "a")
    assert re.match(rf"Passkeys\n>{RP}\nas ann\n.*1/1", key.frames[-1])
    verify(made[0], key.will("a").sign_in(made[0]))
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(made[1])


def test_a_pin_changed_on_the_key_ends_the_token(make):
    key = make()
    made = key.will("a").register()
    token = key.will("a").token()
    new = [
        "type abc",
        "type one long PIN",
        "type another PIN",
        "type one long PIN",
        "type one long PIN",
    ]
    assert key.alone("a", key.pick("Change the PIN"), TYPED, *new).startswith("Done")
    with fails(ERR.PIN_AUTH_INVALID):
        key.will("a").sign_in(made, token=token)
    assert key.will("a").token(pin="one long PIN")


def test_a_press_meant_for_a_request_that_has_gone_does_nothing_underneath(make):
    key = make()
    with key.without_screen():
        key.passkey()

    def withdrawn_request():
        later, key.person.inputs = key.person.inputs, []
        key.person.cancelled = True
        with fails(ERR.KEEPALIVE_CANCEL):
            key.ctap.selection()
        key.person.cancelled, key.person.inputs = False, later
        key.now += 0.1
        return "a"

    last = key.alone("a", key.pick("Passkeys"), TYPED, "a", withdrawn_request)
    assert last.startswith("Delete for good?") and key.store.credentials.count() == 1


def test_a_request_that_locks_the_key_ends_the_listing(make):
    key = make("pin")
    with key.without_screen():
        key.passkey()
    lock = lambda: vendor.call(key, table.LOCK)  # noqa: E731
    assert key.alone("a", key.pick("Passkeys"), TYPED, lock).startswith("Qey: locked")


@pytest.mark.parametrize("had_pin", [False, True])
def test_only_a_key_that_had_no_pin_is_restored_without_one(make, had_pin):
    old, new = (make(pin=pin, recovery=CODE.recipient()) for pin in (PIN * had_pin, None))
    old.will("a").register()
    file = vendor.backup(old.will("a", "a"))
    offer(new.will(f"type {CODE}", "hold", *[None] * 10, "a", TYPED, TYPED), file)
    assert new.store.pin.is_set == had_pin and new.store.recovery_codes.own is None
    assert not new.info.force_pin_change
    assert new.frames[1].startswith("Restore a backup")


def test_the_idle_page_tells_of_a_touch_that_lasts(make):
    key = make(pin=None)
    made = lasting(key.will("a", "a"), SSH)
    assert "still lasts" not in key.alone()
    ask(key.will("a"), SSH, made, inputs_for(SSH, made))
    assert "still lasts" in key.alone()
    key.now += 60
    assert "still lasts" not in key.alone()


def test_the_menu_shows_how_many_computers_may_refresh_and_ends_that(make):
    key = make(recovery=CODE.recipient())
    key.alone("a", *["down"] * 8)
    assert not any("Auto backups" in frame for frame in key.frames)
    backups = key.store.backups
    key.will("a", "a")
    vendor.backup(key)
    for secret_hash in (bytes(32), b"h" * 32):
        backups.note(backups.take(vendor.NOW)[1], backups.last, secret_hash)
    page = key.alone("a", key.pick("Auto backups"))
    assert "2 computers" in page and "End that?" in page
    key.alone("a", key.pick("Auto backups"), "b")
    assert len(backups.refreshers) == 2
    assert key.alone("a", key.pick("Auto backups"), "a").startswith("Done")
    key.replug()
    assert len(key.store.backups.refreshers) == 0
