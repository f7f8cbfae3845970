"""docs/recipes.md, typed as it stands, on Debian 12 and 13."""

import itertools
import shutil

import pytest

from qey.host.card.drive import MARK
from qey.shared.card import read_settings
from tests.clients import disk
from tests.clients.computer import PASSWORD
from tests.clients.pages import sections

RECIPES = sections("recipes.md")
NEW_PIN = "a PIN that is remembered"
COMMIT = """
git init -q project
git -C project -c user.name=Owner -c user.email=owner@example.com commit --allow-empty -m Signed
echo "owner@example.com $(cat ~/.ssh/id_ed25519_sk.pub)" >signers
git -C project -c gpg.ssh.allowedSignersFile=$HOME/signers verify-commit HEAD
"""

in_each_mode = pytest.mark.parametrize(
    ("mode", "systemd"), [("file", 252), ("pin", 257), ("pin once", 254)]
)


def by_the_key(computer, script):
    """Runs what must need the key's PIN, and no password."""
    session = computer.run(script)
    assert session.pins
    assert PASSWORD not in session.typed
    return session.screen


def enrol_everywhere(computer):
    disk.create(computer)
    for recipe in ("SSH and git", "Disk unlock", "sudo"):
        computer.run(RECIPES[recipe][0])


def assert_opens_everything(computer, ssh="ssh server id"):
    assert "(remote)" in by_the_key(computer, ssh)
    assert "(root)" in by_the_key(computer, "sudo id")
    assert disk.boot(computer, RECIPES["Disk unlock"][1])


@in_each_mode
def test_ssh_and_git(computer, new_key, mode):
    enrol, configure, fetch = RECIPES["SSH and git"]
    key = new_key(mode)
    assert "(remote)" in computer.run(enrol).screen
    computer.run(configure)
    key.replug()
    assert 'Good "git" signature' in by_the_key(computer, COMMIT)
    computer.run("rm .ssh/id_*")
    key.replug()
    assert "(remote)" in by_the_key(computer, fetch)


@in_each_mode
def test_sudo(computer, new_key, mode):
    (enrol,) = RECIPES["sudo"]
    key = new_key(mode)
    computer.run(enrol)
    key.replug()
    assert "(root)" in by_the_key(computer, "sudo id")
    computer.plug()
    assert computer.run("sudo id").typed == [PASSWORD]


def test_one_pin_per_plug_in(computer, new_key):
    configure, unlock = RECIPES["One PIN per plug-in"]
    key = new_key("pin")
    computer.run(configure)
    computer.run(RECIPES["SSH and git"][0].replace("-O verify-required", ""))
    computer.run(RECIPES["SSH and git"][1])
    computer.run(RECIPES["sudo"][0].replace("--pin-verification", ""))
    key.replug()
    assert computer.run(unlock).pins == 1
    assert computer.run(f"{COMMIT}\nssh server id\nsudo id").typed == []


@pytest.mark.parametrize(
    ("mode", "systemd"), [*itertools.product(["file", "pin once"], [252, 254]), ("pin", 257)]
)
def test_disk_unlock(computer, new_key, mode):
    enrol, crypttab = RECIPES["Disk unlock"]
    key = new_key(mode)
    disk.create(computer)
    assert computer.run(enrol).screen.endswith("It opens.\n")
    assert disk.boot(computer, crypttab) == 1
    key.replug()
    assert disk.boot(computer, crypttab) == 1


@pytest.mark.parametrize("systemd", [252, 257])
def test_a_spare_key(computer, new_key):
    enrol, authorize, ssh = RECIPES["A spare key"]
    first = new_key("pin")
    enrol_everywhere(computer)
    spare = new_key("pin")
    assert "It opens." in computer.run(enrol).screen
    computer.plug(first)
    by_the_key(computer, authorize)
    assert_opens_everything(computer)
    spare.replug()
    computer.plug(spare)
    by_the_key(computer, *RECIPES["A stolen key"])
    computer.plug(first)
    assert not computer.run("ssh -o PreferredAuthentications=publickey server id", check=False).ok
    computer.plug(spare)
    assert_opens_everything(computer, ssh)


@pytest.fixture
def backed_up(computer, new_key, mode, tmp_path):
    """A key that is enrolled everywhere, and the answer that gives its recovery code."""
    computer.run("qey recovery new recovery >paper")
    (tmp_path / "recovery").write_bytes(computer.path("recovery").read_bytes())
    paper = {"Enter the recovery code: ": computer.path("paper").read_text().strip()}
    key = new_key(mode, "--recovery", tmp_path / "recovery")
    enrol_everywhere(computer)
    computer.run(*RECIPES["A backup"], paper)
    computer.pin = NEW_PIN
    return key, paper


@pytest.mark.parametrize("mode", ["file"])
def test_a_dead_card(computer, emulate, backed_up, mode, tmp_path):
    set_up, restore = RECIPES["A dead card"]
    old, paper = backed_up
    old.emulator.unplug()

    computer.run(f"mkdir drive; touch drive/{MARK}")
    choices = iter([mode, "existing"])
    computer.run(
        set_up.replace("/media/you/QEY", "drive"), paper | {"Your choice .*: ": choices.__next__}
    )
    shutil.copytree(computer.path("drive"), tmp_path / "drive")
    card = read_settings(tmp_path / "drive")
    key = emulate("--protect", card.protect, "--recovery", card.recovery)
    computer.plug(key)
    computer.run(restore, paper)

    key.replug()
    assert_opens_everything(computer)


@pytest.mark.parametrize("mode", ["pin"])
def test_a_forgotten_pin(computer, backed_up):
    key, paper = backed_up
    key.replug()
    assert not computer.run("qey passkeys list", check=False).ok

    def replug_and_agree():
        key.replug()
        return "y"

    computer.run(*RECIPES["A forgotten PIN"], paper | {r"\[y/N] ": replug_and_agree})
    key.replug()
    assert_opens_everything(computer)
