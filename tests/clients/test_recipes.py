"""docs/recipes.md and docs/backup.md, typed as they stand, on Debian 12 and 13."""

import itertools
import shutil

import pytest

from qey.host.card import signature
from tests.clients import disk
from tests.clients.computer import PASSWORD
from tests.clients.pages import sections
from tests.support.rig import verify

RECIPES = sections("recipes.md") | sections("backup.md")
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
    configure, unlock = RECIPES["A touch alone with a stronger protection"]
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
def test_a_second_key_shuts_out_a_stolen_one(computer, new_key):
    enrol, authorize = RECIPES["A second key with its own secrets"]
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
    assert_opens_everything(computer, "ssh -i ~/.ssh/id_second server id")


@pytest.fixture
def backed_up(computer, new_key):
    """A key that is set up and enrolled everywhere, and the answer that gives its recovery code."""
    key = new_key("no PIN")
    (set_up,) = sections("build.md")["Flash and set up"]
    computer.run(f"{set_up} >paper")
    paper = {"Enter the recovery code: ": computer.path("paper").read_text().strip()}
    enrol_everywhere(computer)
    computer.run(*RECIPES["Make a backup"], paper)
    return key, paper


def test_a_dead_card(computer, new_key, backed_up):
    old, paper = backed_up
    old.emulator.unplug()
    key, computer.pin = new_key("no PIN"), NEW_PIN
    computer.run(*RECIPES["A dead card"], paper)
    key.replug()
    assert_opens_everything(computer)


def replugging(key):
    def replug_and_agree():
        key.replug()
        return "y"

    return {r"\[y/N] ": replug_and_agree}


def test_a_forgotten_pin(computer, backed_up):
    (key, paper), computer.pin = backed_up, NEW_PIN
    key.replug()
    assert not computer.run("qey passkeys list", check=False).ok
    computer.run(*RECIPES["A forgotten PIN"], paper)
    key.replug()
    assert_opens_everything(computer)


def test_a_spare_takes_the_code_once_and_opens_everything(computer, new_key, backed_up):
    (main, paper), (back_up, update) = backed_up, RECIPES["A spare"]
    spare = new_key("no PIN")
    computer.run(update, paper)
    computer.plug(main)
    later = main.passkey()
    computer.run(back_up)
    computer.plug(spare)
    assert computer.run(update).typed == [computer.pin]
    verify(later, spare.sign_in(later, uv=True))
    assert_opens_everything(computer)


def test_a_stronger_protection_keeps_everything(computer, backed_up):
    answers = {"current PIN: ": computer.pin, r"\[y/N] ": "y"}
    computer.pin = NEW_PIN
    computer.run(*sections("security.md")["Protection"], answers)
    backed_up[0].replug()
    assert_opens_everything(computer)


def test_the_sellers_code_opens_nothing_of_the_buyers(computer, backed_up):
    key, paper = backed_up
    computer.run(*RECIPES["Selling or retiring a key"], replugging(key))
    key.replug()
    computer.run("qey setup >other-paper")
    assert not computer.run("qey restore --dry-run", paper, check=False).ok


def test_a_rescue_from_the_card(computer, emulate, backed_up, tmp_path):
    (old, _), (save, restore) = backed_up, RECIPES["Rescue from the card"]
    old.emulator.unplug()
    shutil.copytree(old.emulator.state, computer.path("old"))
    phrase, place = {"[Pp]assphrase.*: |again: ": "a long passphrase"}, "/media/you/qey-keys/store"
    for command, card in [(save, "old"), (restore, "new")]:
        computer.run(command.replace("sudo ", "").replace(place, card), phrase, root=True)
    computer.plug(emulate(state=shutil.copytree(computer.path("new"), tmp_path / "new")))
    assert_opens_everything(computer)


@pytest.mark.parametrize("kind", ["ed25519-sk", "ecdsa-sk"])
def test_a_classical_key_on_a_qey_signs_an_upgrade(computer, new_key, kind):
    new_key("file")
    computer.run(f"ssh-keygen -t {kind} -f key; printf sums >sums")
    computer.run(f"ssh-keygen -Y sign -n {signature.NAMESPACE} -f key sums")
    armoured = computer.path("sums.sig").read_bytes()
    assert signature.signer_of(armoured, b"sums") == signature.Signer.read(computer.path("key.pub"))
    assert signature.signer_of(armoured, b"other sums") is None
