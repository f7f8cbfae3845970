"""``qey protect``, and the screen's menu."""

import contextlib
import itertools
import shutil

import pytest

from qey.host.client.protecting import Protecting
from qey.host.doctor.usb import findings
from qey.shared.limits import hash_pin
from qey.shared.modes import FILE, MODES
from qey.shared.modes import PIN as PIN_MODE
from qey.shared.vendor import table
from tests.fixtures.write_stores import STORES
from tests.host.support import qey
from tests.properties.kinds import OpenPgpKey
from tests.support import vendor
from tests.support.rig import ERR, PIN, CoreRig, fails, verify
from tests.support.screen import ScreenRig
from tests.support.sessions import Answers, SessionRig
from tests.support.vendor import NEW_PIN

SALT = bytes(32)


def protect(key, *words, typed=(PIN, NEW_PIN)):
    return qey(key.emulator, "protect", *words, typed=typed)


def by_hand(key, mode, pin=PIN, new_pin=NEW_PIN, weaker=False):
    return vendor.call(key, table.PROTECT, MODES[mode], weaker, hash_pin(pin), new_pin)


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(MODES, 2)))
def test_everything_stays_whatever_the_setting_says(emulate, chip, paper, old, new):
    key = emulate("--protect", old, "--tpm", chip.tcti, "--recovery", paper.file)
    key.pin.set_pin(PIN)
    made = [key.passkey(), key.register(uv=True)]
    secret = key.hmac_secret(made[1], SALT, uv=True)
    stronger = MODES[new].outranks(MODES[old])
    if not stronger:
        assert "--allow-weaker" in protect(key, new, "--yes").refusal()
    done = protect(key, new, "--yes", *["--allow-weaker"] * (not stronger))
    assert new in done.output() and ("Old blocks" in done.err) == stronger

    key.replug()
    token = lambda: key.token(pin=NEW_PIN if stronger else PIN)  # noqa: E731
    for each in made:
        verify(each, key.sign_in(each, token=token()))
    assert key.hmac_secret(made[1], SALT, token=token()) == secret
    info = qey(key.emulator, "info", "--json").json()
    assert (info["protect"], info["backed_up"]) == (new, True)
    assert bool(chip.tool("getcap", "handles-nv-index").stdout) == (new == "tpm")
    qey(key.emulator, "doctor").output()


def test_each_refusal_leaves_the_key_as_it_was(emulate):
    key = emulate()
    key.pin.set_pin(PIN)
    assert "--yes" in protect(key, "pin").refusal()
    assert "No TPM" in protect(key, "tpm", "--yes").refusal()
    for typed, cause in [
        ([PIN, PIN], "must differ"),
        ([PIN, "too short"], "at least 12"),
        ([PIN], "No new PIN"),
        (["not the PIN", NEW_PIN], "7 tries"),
    ]:
        assert cause in protect(key, "pin", "--yes", typed=typed).refusal()
    assert "already" in protect(key, "file").output()
    assert key.token() and qey(key.emulator, "info", "--json").json()["protect"] == "file"


def test_the_key_checks_all_that_itself(core):
    for wrong, status in [
        ({"new_pin": PIN}, ERR.PIN_POLICY_VIOLATION),
        ({"new_pin": None}, ERR.PIN_POLICY_VIOLATION),
        ({"new_pin": "too short"}, ERR.PIN_POLICY_VIOLATION),
        ({"pin": "not the PIN"}, ERR.PIN_INVALID),
    ]:
        with fails(status):
            by_hand(core, "pin", **wrong)
    core.person.touches = False
    with fails(ERR.USER_ACTION_TIMEOUT):
        by_hand(core, "pin")
    assert core.person.asked == [5] and core.store.protection.mode is FILE
    core.person.touches = True
    by_hand(core, "pin")
    with fails(0xF1):
        by_hand(core, "file", NEW_PIN, None)
    with fails(ERR.PIN_POLICY_VIOLATION):  # old blocks give it away
        core.pin.change_pin(NEW_PIN, PIN)


def test_it_gives_no_more_guesses_than_any_other_way(core):
    for status in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED:
        with fails(status):
            by_hand(core, "pin", pin="not the PIN")
    with fails(ERR.PIN_AUTH_BLOCKED):
        by_hand(core, "pin")
    for _ in range(3):
        core.replug()
        with fails(ERR.PIN_INVALID):
            by_hand(core, "pin", pin="not the PIN")
    core.person.touches = False
    with fails(ERR.OPERATION_DENIED):
        by_hand(core, "pin", pin="not the PIN")
    assert core.store.pin.retries == 2


def test_a_key_with_no_pin_gets_one_and_hears_what_stays_readable(emulate):
    key = emulate()
    made = key.passkey()
    done = protect(key, "pin", "--yes", typed=[NEW_PIN])
    assert "1 passkey or key may be readable" in done.err and "qey unlock" in done.err
    key.replug()
    with fails(ERR.PUAT_REQUIRED):
        key.sign_in(made)
    verify(made, key.sign_in(made, token=key.token(pin=NEW_PIN)))


def test_a_chips_short_pin_does_not_serve_a_weaker_mode(emulate, chip):
    key = emulate("--protect", "tpm", "--tpm", chip.tcti)
    key.pin.set_pin("190210")
    weaker = "file", "--yes", "--allow-weaker"
    assert "No new PIN" in protect(key, *weaker, typed=["190210"]).refusal()
    protect(key, *weaker, typed=["190210", NEW_PIN]).output()
    assert key.token(pin=NEW_PIN)


def test_a_chip_that_holds_something_else_is_erased_and_the_key_is_not(emulate, chip):
    chip.tool("startup", "--clear")
    assert chip.tool("nvdefine", "0x01000001", "--size=4").returncode == 0
    key = emulate("--tpm", chip.tcti)
    key.pin.set_pin(PIN)
    made = key.passkey()
    assert "qey reset --erase-tpm" in protect(key, "tpm", "--yes").refusal()
    qey(key.emulator, "reset", "--erase-tpm", "--yes").output()
    protect(key, "tpm", "--yes").output()
    assert "depend" in qey(key.emulator, "reset", "--erase-tpm", "--yes").refusal()
    with fails(ERR.NOT_ALLOWED):
        vendor.call(key, table.ERASE_TPM)
    verify(made, key.sign_in(token=key.token(pin=NEW_PIN)))


def test_a_key_that_is_reset_and_loses_its_chip_is_still_a_key(tmp_path, chip, cheap_pins):
    with contextlib.closing(CoreRig(tmp_path / "key", tpm=chip.tcti)) as key:
        key.pin.set_pin(PIN)
        by_hand(key, "tpm")
        key.ctap.reset()
        chip.stop()
        key.replug()
        key.pin.set_pin(PIN)
        assert key.store.protection.mode is PIN_MODE


def test_with_a_screen_the_computer_gets_neither_pin(tmp_path, cheap_pins):
    with contextlib.closing(SessionRig(tmp_path)) as key:
        key.pin.set_pin(PIN)
        key.fit_screen(True)
        key.do(
            lambda session: Protecting(session).protect(PIN_MODE), owner := Answers(PIN, NEW_PIN)
        )
        assert not any("PIN" in each for each in owner.asked) and key.token(pin=NEW_PIN)


def test_the_menu_changes_it_with_the_pin_and_a_long_press(tmp_path, cheap_pins):
    with contextlib.closing(ScreenRig(tmp_path)) as key:
        with key.without_screen():
            key.pin.set_pin(PIN)
            made = key.passkey()

        def read_on():
            if "#5 more" in key.frames[-1]:
                key.person.inputs.insert(0, read_on)
            return "a"

        def ask(*last):
            pins = [f"type {each}" for each in (PIN, PIN, NEW_PIN, NEW_PIN)]
            return key.alone("a", key.pick("Protection"), key.pick("pin:"), read_on, *pins, *last)

        assert ask("a").startswith("Change the protection") and key.store.protection.mode is FILE
        assert any("Take another PIN" in frame for frame in key.frames)
        assert ask("hold", *[None] * 12).startswith("Done")
        key.replug()
        with key.without_screen():
            verify(made, key.sign_in(token=key.token(pin=NEW_PIN)))
        assert key.store.protection.mode is PIN_MODE


def test_the_doctor_names_an_openpgp_key_that_a_weaker_protection_has_exposed(tmp_path):
    """A key from Qey 1.2 has one secret for everything, which ``file`` leaves open."""
    shutil.copytree(STORES / "v3/pin/state", tmp_path / "key")
    with contextlib.closing(SessionRig(tmp_path / "key")) as key:

        def exposed():
            titles = key.do(lambda it: [each.title for each in findings(it)], Answers())
            return "1 OpenPGP key is not sealed" in titles

        OpenPgpKey().make(key, PIN, "mine")
        assert not exposed()
        by_hand(key, "file", weaker=True)
        assert exposed()
