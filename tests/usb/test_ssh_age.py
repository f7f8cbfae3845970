"""OpenSSH, git and age use the key's post-quantum keys, over hidraw."""

import tempfile
from pathlib import Path

import pytest
from fido2.ctap2 import ClientPin, Ctap2

from tests.support.computer import LETTER, Computer, output, require_programs
from tests.usb import key
from tests.usb.system import run

pytestmark = pytest.mark.usefixtures("plugged_in", "finger")

PIN = "12345678"


@pytest.fixture
def computer():
    require_programs()
    installed = Path("/usr/local/bin/qey").resolve().parent
    with tempfile.TemporaryDirectory() as home, Computer(Path(home), None, installed) as computer:
        yield computer


def test_a_login_and_a_commit_are_signed_on_either_side_of_a_replug(computer):
    if run("id", "sshd", check=False).returncode:
        run("useradd", "--system", "sshd")
    Path("/var/empty").mkdir(exist_ok=True)
    computer.new("ssh", "work")
    agent = computer.start_agent()
    assert output(computer.log_in("work")) == "welcome\n"
    held = [file.resolve() for file in Path(f"/proc/{agent.pid}/fd").iterdir()]
    assert Path(key.hidraw()) not in held

    key.unplug()
    assert "no identities" in computer.run("ssh-add", "-L").stdout
    key.plug()
    output(computer.commit("work"))
    output(computer.verify_commit("work"))


def test_a_file_with_several_recipients_is_decrypted(computer):
    computer.new("age", "files")
    computer.software_identity("friend")
    computer.encrypt("friend", "files")
    assert output(computer.decrypt("files")) == LETTER

    key.unplug()
    missing = computer.decrypt("files")
    key.plug()
    assert missing.returncode == 1 and "No Qey was found" in missing.stderr


def test_libfido2_still_lists_and_fetches_the_other_credentials(computer):
    key.erase()
    with key.connect() as device:
        ClientPin(Ctap2(device)).set_pin(PIN)
    computer.new("ssh", "beside", pin=PIN)
    computer.new("age", "beside", pin=PIN)

    def typing(*command):
        return output(computer.run(*command, typed=f"{PIN}\n"))

    typing("ssh-keygen", "-t", "ed25519-sk", "-O", "resident", "-N", "", "-f", "id")
    typing("ssh-keygen", "-K", "-N", "")
    [fetched] = computer.home.glob("id_*_rk*.pub")
    assert fetched.read_text().split()[:2] == computer.read("id.pub").split()[:2]
    sites = typing("fido2-token", "-L", "-r", key.hidraw()).splitlines()
    assert {line.split()[-1] for line in sites} == {"ssh:", "qey:ssh", "qey:age"}
    assert " eddsa " in typing("fido2-token", "-L", "-k", "ssh:", key.hidraw())
