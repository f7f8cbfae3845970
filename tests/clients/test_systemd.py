"""systemd enrols the key for a LUKS disk, and opens the disk as it does at boot."""

import pytest

from tests.clients import disk
from tests.clients.computer import PASSPHRASE
from tests.clients.disk import boot, enrol
from tests.clients.pages import blocks
from tests.support.rig import PIN

TOUCH_ONLY = "--fido2-with-client-pin=no"


@pytest.fixture(params=[252, 254])
def systemd(request):
    return request.param


@pytest.fixture(autouse=True)
def _disk(computer):
    disk.create(computer)


@pytest.mark.parametrize(
    ("mode", "flags", "pins"),
    [
        ("no PIN", "", 0),
        ("file", TOUCH_ONLY, 0),
        ("file", "", 1),
        ("announcing", TOUCH_ONLY, 0),
        ("announcing", "", 1),
        ("pin", "", 1),
        ("pin once", "", 1),
        ("tpm", "", 1),
    ],
)
def test_an_enrolled_disk_opens_after_a_replug(computer, new_key, mode, flags, pins):
    key = new_key(mode)
    key.replug()
    enrol(computer, flags)
    assert boot(computer) == pins  # A key in pin mode is unlocked here, and locked below.
    key.replug()
    assert boot(computer) == pins


@pytest.mark.parametrize("mode", ["file", "pin once", "tpm"])
def test_the_default_flags_enrol_a_disk_that_opens_on_a_key_that_is_not_locked(
    computer, new_key, mode
):
    key = new_key(mode)
    assert enrol(computer).pins == 1
    assert boot(computer) == 1
    key.replug()
    assert boot(computer) == 1


def test_a_disk_enrolled_before_there_was_a_pin_still_opens_by_touch(computer, new_key):
    key = new_key("no PIN")
    enrol(computer)
    key.pin.set_pin(PIN)
    key.replug()
    assert boot(computer) == 0

    # Under always-uv systemd asks for the PIN again and again, but never sends it.
    key.config().toggle_always_uv()
    assert boot(computer) is None
    assert key.pin.get_pin_retries()[0] == 8
    computer.plug()
    assert disk.attach(computer, f"{disk.CRYPTTAB},token-timeout=1ms").typed == [PASSPHRASE]
    computer.plug(key)
    key.config().toggle_always_uv()
    assert boot(computer) == 0


@pytest.mark.parametrize("locked_at_enrolment", [False, True])
def test_a_touch_only_disk_does_not_open_while_the_key_is_locked(
    computer, new_key, locked_at_enrolment
):
    key = new_key("pin once")
    if locked_at_enrolment:
        key.replug()
    enrol(computer, TOUCH_ONLY)
    key.replug()
    assert boot(computer) is None
    computer.run("qey unlock")
    assert boot(computer) == 0


@pytest.mark.parametrize("systemd", [257])
@pytest.mark.parametrize("mode", ["file", "announcing"])
def test_a_later_systemd_sends_the_pin_at_enrolment(computer, new_key, mode):
    key = new_key(mode)
    assert enrol(computer).pins == 1
    key.replug()
    assert boot(computer) == 1


@pytest.mark.parametrize("systemd", [252])
def test_a_disk_that_an_earlier_release_enrolled_wrongly_is_mended_by_its_token(computer, new_key):
    new_key("file")
    enrol(computer, f"--wipe-slot=password {TOUCH_ONLY}")
    (mend,) = blocks("../CHANGELOG.md", "A disk that never opened")
    computer.run(
        mend.replace(":true/", ":was/").replace(":false/", ":true/").replace(":was/", ":false/")
    )
    assert not computer.run(disk.CHECK, root=True, check=False).ok
    computer.run(mend)
    assert boot(computer) == 0


@pytest.mark.parametrize("systemd", [254])
@pytest.mark.parametrize("other_mode", ["no PIN", "pin"])
def test_a_locked_key_opens_its_disk_behind_another_key(computer, new_key, other_mode):
    other = new_key(other_mode)
    key = new_key("pin")
    enrol(computer)
    other.replug()
    key.replug()
    computer.plug(other, key)
    assert boot(computer) == 1


def test_another_key_opens_its_disk_behind_a_locked_key_from_254_on(computer, new_key, systemd):
    locked = new_key("pin")
    other = new_key("no PIN")
    enrol(computer)
    locked.replug()
    computer.plug(locked, other)
    assert boot(computer) == (0 if systemd >= 254 else None)


@pytest.mark.parametrize("systemd", [254])
def test_each_of_several_enrolled_keys_opens_the_disk_alone(computer, new_key):
    keys = []
    for mode in ("pin", "no PIN", "pin"):
        keys.append(new_key(mode))
        enrol(computer)
    for key, pins in zip(keys, [1, 0, 1], strict=True):
        key.replug()
        computer.plug(key)
        assert boot(computer) == pins
