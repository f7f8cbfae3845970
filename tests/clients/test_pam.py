"""sudo takes the key through pam-u2f, with no password to fall back on."""

import pytest

from tests.clients.conftest import MODES

OPEN = ("no PIN", "file", "announcing")


def require(computer, mapping, options=""):
    computer.path("/etc/u2f_mappings").write_text(f"{mapping}\n")
    computer.path("/etc/pam.d/sudo").write_text(
        f"auth required pam_u2f.so authfile=/etc/u2f_mappings {options}\n"
        "account required pam_permit.so\n"
        "session required pam_permit.so\n"
    )


def enrol(computer, flags=""):
    computer.run(f"pamu2fcfg {flags} >mapping")
    require(computer, computer.path("mapping").read_text())


def sudo(computer, check=True):
    session = computer.run("sudo id -un", check=check)
    assert session.screen.endswith("root\n") == session.ok
    return session


@pytest.mark.parametrize("mode", MODES)
def test_a_default_enrolment_works_whenever_the_key_takes_a_touch_alone(computer, new_key, mode):
    key = new_key(mode)
    enrol(computer)
    key.replug()
    assert sudo(computer, check=False).ok == (mode in OPEN)
    if mode not in OPEN:
        computer.run("qey unlock")
        assert sudo(computer, check=False).ok == (mode != "pin")


@pytest.mark.parametrize("systemd", [257])
def test_a_later_pam_u2f_needs_no_pin_either_for_a_key_that_announces_its_lock(computer, new_key):
    key = new_key("announcing")
    enrol(computer)
    key.replug()
    assert sudo(computer).pins == 0


@pytest.mark.parametrize("mode", MODES[1:])
def test_an_enrolment_with_the_pin_works_after_a_replug(computer, new_key, mode):
    key = new_key(mode)
    enrol(computer, "--pin-verification")
    key.replug()
    assert sudo(computer).pins == 1


def test_a_locked_key_is_found_behind_another_which_alone_is_refused(computer, new_key):
    other = new_key("pin")
    key = new_key("pin")
    enrol(computer, "--pin-verification")
    other.replug()
    key.replug()
    computer.plug(other)
    assert not sudo(computer, check=False).ok
    computer.plug(other, key)
    assert sudo(computer).pins == 1


def test_a_locked_keys_answer_to_a_probe_does_not_authenticate(computer, new_key):
    key = new_key("pin once")
    enrol(computer, "--no-user-presence")
    key.replug()
    assert not sudo(computer, check=False).ok
    computer.run("qey unlock")
    sudo(computer)
