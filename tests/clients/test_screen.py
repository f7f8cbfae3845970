"""Real clients with a key that has a screen: the PIN is entered there, unless its owner says."""

import pytest

from tests.clients import disk, pages, test_firefox, test_pam, test_ssh
from tests.support.rig import HASH, PIN
from tests.support.screen import willing

MODES = ["file", "pin", "pin once", "tpm"]


@pytest.fixture
def screened(computer, emulate_screen, new_key):
    """Makes a key with no screen. ``fit`` puts one on, and ``take_off`` takes it off."""

    class Key:
        def __init__(self, mode):
            self.bare = new_key(mode)

        def fit(self):
            self.bare.emulator.unplug()
            self.rig = emulate_screen(*self.bare.emulator.flags, state=self.bare.emulator.state)
            computer.plug(self.rig)
            return self.rig

        def take_off(self):
            self.rig.emulator.unplug()
            self.bare.replug()
            computer.plug(self.bare)

    return Key


def pins_on(key):
    return sum("<computer" in screen for screen in key.emulator.screens)


@pytest.mark.parametrize("mode", ["no PIN", *MODES])
def test_openssh_needs_no_pin_from_the_computer(computer, screened, mode):
    key = screened(mode).fit()
    test_ssh.enrol(computer)
    key.replug()
    assert test_ssh.log_in(computer).pins == computer.run(test_ssh.COMMIT).pins == 0
    assert any(screen.startswith("Sign in\n>ssh:") for screen in key.emulator.screens)


@pytest.mark.parametrize("mode", MODES)
def test_openssh_with_verify_required(computer, screened, mode):
    key = screened(mode).fit()
    test_ssh.enrol(computer, flags="-O verify-required", server_options="verify-required")
    key.replug()
    key.emulator.screens.clear()
    assert (test_ssh.log_in(computer).pins, pins_on(key)) == (0, 1)

    key.emulator.owner = lambda text: "left" if "<computer" in text else willing(text)
    assert not test_ssh.log_in(computer, check=False).ok  # OpenSSH does not fall back by itself
    assert test_ssh.log_in(computer).pins == 1


@pytest.mark.parametrize("mode", MODES)
def test_pam_u2f(computer, screened, mode):
    key = screened(mode).fit()
    for flags in ("", "--user-verification"):
        test_pam.enrol(computer, flags)
        key.replug()
        assert test_pam.sudo(computer).pins == 0


@pytest.mark.parametrize("systemd", [252, 257])
@pytest.mark.parametrize("mode", ["no PIN", "pin once", "tpm"])
def test_a_disk_opens_before_the_screen_with_it_and_after_it(computer, screened, mode, systemd):
    key = screened(mode)
    key.bare.replug()
    disk.create(computer)
    disk.enrol(computer)
    key.fit()
    assert disk.boot(computer) is not None
    key.take_off()
    assert disk.boot(computer) is not None


@pytest.mark.parametrize("systemd", [252, 254])
@pytest.mark.parametrize(
    ("mode", "locked"), [("file", False), ("file", True), ("pin", True), ("tpm", True)]
)
def test_the_default_flags_enrol_a_disk_that_opens(computer, screened, mode, locked, systemd):
    key = screened(mode).fit()
    if not locked:
        key.token()
    disk.create(computer)
    disk.enrol(computer)
    key.replug()
    assert disk.boot(computer) == 1


@pytest.mark.parametrize("systemd", [257])
@pytest.mark.parametrize("mode", MODES)
def test_a_disk_enrolled_with_the_keys_own_entry(computer, screened, mode, systemd):
    key = screened(mode).fit()
    disk.create(computer)
    disk.enrol(computer, "--fido2-with-client-pin=no --fido2-with-user-verification=yes")
    key.replug()
    assert disk.boot(computer) == 0 and pins_on(key) and PIN not in "".join(key.emulator.screens)


@pytest.mark.parametrize("systemd", [257])
def test_that_disk_opens_after_left_and_with_no_display_once_its_flags_are_swapped(
    computer, screened, systemd
):
    key = screened("file")
    rig = key.fit()
    disk.create(computer)
    disk.enrol(computer, "--fido2-with-client-pin=no --fido2-with-user-verification=yes")
    rig.emulator.owner = lambda text: "left" if "<computer" in text else willing(text)
    disk.boot(computer)
    rig.emulator.owner = willing
    assert disk.boot(computer) == 0
    key.take_off()
    assert disk.boot(computer) is None
    computer.run(pages.blocks("recipes.md", "A disk that waits for a dead screen")[0])
    assert disk.boot(computer) == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_fetched_ssh_key_that_has_lost_its_flag_is_asked_for_its_pin(computer, screened, mode):
    key = screened(mode).fit()
    test_ssh.enrol(
        computer, flags="-O resident -O verify-required", server_options="verify-required"
    )
    computer.run("rm id id.pub && ssh-keygen -K && mv id_ed25519_sk_rk id")
    for _ in range(2):
        key.emulator.screens.clear()
        assert (test_ssh.log_in(computer).pins, pins_on(key)) == (0, 1)
        key.replug()


@pytest.mark.parametrize("mode", ["no PIN", "file"])
def test_firefox_takes_the_account_that_is_chosen_on_the_key(
    computer, emulate_screen, tmp_path, mode
):
    (tmp_path / "qey.toml").write_text("list_ml_dsa = false\n")
    key = emulate_screen("--config", tmp_path / "qey.toml")
    if mode == "file":
        key.pin.set_pin(PIN)
    *_, newest = (key.passkey().auth_data.credential_data for _ in range(2))
    computer.plug(key)
    reply = test_firefox.ceremony(computer, verify=mode == "file")
    newest.public_key.verify(bytes(reply["data"]) + HASH, bytes(reply["signature"]))
    assert any("1/2" in screen for screen in key.emulator.screens)
