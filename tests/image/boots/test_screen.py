"""A key with the bonnet: set up, used, backed up and restored, with no secret typed elsewhere."""

import base64
import subprocess
import sys

import pytest

from qey.shared.recovery_code import RecoveryCode
from tests.image.bonnet import Owner
from tests.support.rig import ERR, PERMISSION, fails, verify

SITE, PIN, NEW_PIN = "bank.example", "19021019", "20192019"


def token(pi, owner, pin, permission):
    with owner.during(lambda: pi.pin.get_uv_token(permission, SITE)) as asked:
        owner.enter_pin(rf"PIN to .*\n>{SITE}\n", pin)
    return asked.result()


def qey(pi, *arguments):
    """On this machine, so that all its reports pass the test. It has no input, and no hurry."""
    command = [sys.executable, "-m", "qey", *arguments, f"--udp={pi.port}"]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True)


def require_unseen(pi, code):
    secret = RecoveryCode.parse(code).secret
    assert len(pi.traffic) > 4000  # the backup, at least
    for form in (code.encode(), code[:10].encode(), secret[:8], base64.b32encode(secret)[:10]):
        assert form not in pi.traffic


@pytest.fixture(scope="module")
def first(flash, plug_in):
    """A key that was set up on its screen, its owner, and the code on their paper."""
    with plug_in(flash(), screen=True) as pi:
        owner = Owner(pi)
        owner.choose("Set up", r"\* As a new key")
        owner.choose("Protection", r"\* file:")
        owner.answer("Protection: file")
        owner.choose("Recovery code", r"\* Make a new code")
        code = "".join(owner.see(r"Write this on paper\n(.*\n.*\n.*)")[1].split())
        owner.press("a")
        owner.enter_code("Code, from the paper", code)
        owner.enter_pin("New PIN\n", PIN)
        owner.enter_pin("New PIN again", PIN)
        owner.answer("The key is set up")
        yield pi.connect(), owner, code


@pytest.fixture(scope="module")
def passkey(first):
    pi, owner, _ = first
    allowed = token(pi, owner, PIN, PERMISSION.MAKE_CREDENTIAL)
    user = {"id": b"1", "name": "ada"}
    with owner.during(lambda: pi.register(-48, SITE, user, rk=True, token=allowed)) as asked:
        owner.answer(rf"Register\n>{SITE}\nas ada\n")
    return asked.result()


def test_the_pin_is_entered_on_the_pins(passkey):
    assert passkey.auth_data.is_user_verified()


def test_the_bus_shows_the_site_and_b_denies_and_a_approves(first, passkey):
    pi, owner, _ = first
    with owner.during(lambda: pi.sign_in(passkey, rp=SITE)) as asked:
        owner.answer(rf"Sign in\n>{SITE}\n", "b")
    with fails(ERR.OPERATION_DENIED):
        asked.result()
    with owner.during(lambda: pi.sign_in(passkey, rp=SITE)) as asked:
        owner.answer(rf"Sign in\n>{SITE}\n")
    verify(passkey, asked.result())


def test_a_backup_is_restored_with_the_code_never_on_usb(first, passkey, flash, plug_in, tmp_path):
    pi, owner, code = first
    backup = tmp_path / "backup"
    with owner.during(lambda: qey(pi, "backup", backup)) as saved:
        owner.enter_pin("PIN to", PIN)
        owner.answer("Back up the whole key")
    saved.result()
    require_unseen(pi, code)
    pi.unplug()

    with plug_in(flash(), screen=True) as pi:
        owner = Owner(pi)
        owner.answer("Set up", "b")
        pi.connect()
        with owner.during(lambda: qey(pi, "restore", backup)) as restored:
            owner.enter_code("Code, to restore", code)
            owner.answer("Restore a backup")
            owner.enter_pin("New PIN\n", NEW_PIN)
            owner.enter_pin("New PIN again", NEW_PIN)
            owner.answer("Back up the whole key")
        restored.result()
        require_unseen(pi, code)
        allowed = token(pi, owner, NEW_PIN, PERMISSION.GET_ASSERTION)
        with owner.during(lambda: pi.sign_in(rp=SITE, token=allowed)) as asked:
            owner.answer(rf"Sign in\n>{SITE}\nas ada\n")
        verify(passkey, asked.result())
