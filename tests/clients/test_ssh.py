"""OpenSSH logs in, fetches resident keys, and signs for git."""

import pytest

from tests.clients.conftest import MODES

KINDS = ["ecdsa-sk", "ed25519-sk"]
COMMIT = """
git init -q project
git -C project -c user.name=Owner -c user.email=owner@example.com -c gpg.format=ssh \
    -c user.signingKey=$HOME/id commit -S --allow-empty -m Signed
echo "owner@example.com $(cat id.pub)" >signers
git -C project -c gpg.ssh.allowedSignersFile=$HOME/signers verify-commit HEAD
"""


def authorize(computer, public_key):
    directory = computer.path("/run/home/remote/.ssh")
    directory.mkdir(exist_ok=True)
    (directory / "authorized_keys").write_text(public_key)


def enrol(computer, kind="ed25519-sk", flags="", server_options=""):
    computer.run(f"ssh-keygen -t {kind} {flags} -f id")
    authorize(computer, f"{server_options} {computer.path('id.pub').read_text()}")


def log_in(computer, identity="id", check=True):
    session = computer.run(
        f"ssh -o PreferredAuthentications=publickey -i {identity} server id -un", check=check
    )
    assert session.screen.endswith("remote\n") == session.ok
    return session


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("mode", "pins"), [("no PIN", [0, 0]), ("file", [0, 0]), ("pin", [1, 1]), ("pin once", [1, 0])]
)
def test_a_default_key_logs_in_after_a_replug(computer, new_key, kind, mode, pins):
    key = new_key(mode)
    enrol(computer, kind)
    key.replug()
    assert [log_in(computer).pins for _ in pins] == pins
    # git never asks for the PIN of such a key, so always-uv calls for verify-required.
    assert computer.run(COMMIT, check=False).ok == (mode != "pin")


@pytest.mark.parametrize("systemd", [252, 257])
@pytest.mark.parametrize("mode", ["file", "announcing"])
def test_a_resident_key_needs_only_a_touch_after_a_replug(computer, new_key, mode):
    key = new_key(mode)
    enrol(computer, flags="-O resident")
    key.replug()
    assert computer.run(COMMIT).pins == log_in(computer).pins == 0


def test_git_signs_with_a_default_key_once_it_is_unlocked(computer, new_key):
    key = new_key("pin once")
    enrol(computer)
    key.replug()
    assert not computer.run(COMMIT, check=False).ok
    computer.run("qey unlock")
    assert computer.run(COMMIT).pins == 0


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_verify_required_key_signs_and_logs_in_after_a_replug(computer, new_key, mode):
    key = new_key(mode)
    enrol(computer, flags="-O verify-required", server_options="verify-required")
    key.replug()
    assert computer.run(COMMIT).pins == 1
    key.replug()
    assert log_in(computer).pins == 1


@pytest.mark.parametrize("mode", MODES[1:])
def test_resident_keys_are_fetched_after_a_replug(computer, new_key, mode):
    key = new_key(mode)
    for kind in KINDS:
        computer.run(f"ssh-keygen -t {kind} -O resident -O application=ssh:{kind} -f {kind}")
    key.replug()
    computer.run("ssh-keygen -K")
    for kind in KINDS:
        authorize(computer, computer.path(f"{kind}.pub").read_text())
        log_in(computer, f"id_{kind.replace('-', '_')}_rk_{kind}")


def test_a_resident_key_made_without_a_pin_is_fetched_only_once_there_is_one(computer, new_key):
    key = new_key("no PIN")
    enrol(computer, flags="-O resident")
    key.replug()
    assert not computer.run("ssh-keygen -K", check=False).ok
    computer.run("qey pin set; ssh-keygen -K")
    log_in(computer, "id_ed25519_sk_rk")


@pytest.mark.parametrize(("flags", "other_mode"), [("", "pin"), ("-O verify-required", "no PIN")])
def test_a_locked_key_is_found_behind_another(computer, new_key, flags, other_mode):
    other = new_key(other_mode, presence="terminal")  # which nobody touches
    key = new_key("pin")
    enrol(computer, flags=flags)
    other.replug()
    key.replug()
    computer.plug(other, key)
    log_in(computer)


def test_a_locked_keys_answer_to_a_probe_does_not_log_in(computer, new_key):
    key = new_key("pin once")
    enrol(computer, flags="-O no-touch-required", server_options="no-touch-required")
    key.replug()
    assert not log_in(computer, check=False).ok
    computer.run("qey unlock")
    log_in(computer)
