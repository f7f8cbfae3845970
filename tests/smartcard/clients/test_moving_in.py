"""docs/moving-in.md, typed as it stands by an owner whose old key is another emulated card."""

import shutil

import pytest

from tests.clients.pages import blocks, sections
from tests.host.otp.test_exports import FILES
from tests.smartcard.clients.test_gpg import move_to_card
from tests.smartcard.clients.test_ykman import SECRET, make_database
from tests.support.computer import LETTER, output
from tests.support.desk import GNUPG, PIN

PAGE = sections("moving-in.md")


def type_in(desk, script, typed=""):
    return output(desk.run("sh", "-ec", script, typed=f"{typed}\n"))


def use_the_old_key(desk, version):
    """Leave a database, an encrypted letter and secret.asc, and a gpg that knows the old card."""
    desk.plug_in("old").set_up()
    desk.qey("challenge", "import", typed=f"{SECRET.hex()}\n{PIN}")
    make_database(desk)
    desk.set_up_gpg(version)
    desk.generate_on_disk("ed25519")
    desk.write("secret.asc", output(desk.gpg("--armor", "--export-secret-keys")))
    move_to_card(desk, replacing=False)
    desk.use_gpg_keys()
    desk.write("card.pub", output(desk.gpg("--export-ssh-key", "owner@example.com")))
    desk.write("export.json", FILES["Aegis"])
    shutil.rmtree(desk.home / ".local/share/qey")  # no other maker's key leaves backups


def as_a_script(commands):
    """Take the answers from standard input, and keep the test's pinentry and its reader."""
    settings = 'cp .gnupg/gpg-agent.conf .gnupg/scdaemon.conf "$GNUPGHOME"\ngpg --import'
    commands = commands.replace("gpg --import secret", f"{settings} secret")
    commands = commands.replace("gpg --edit-key", "gpg --no-tty --command-fd 0 --edit-key")
    return commands.replace("you@", "owner@")


@pytest.mark.parametrize("version", GNUPG)
def test_all_that_can_move_works_from_the_new_key(desk, version):
    use_the_old_key(desk, version)
    code = type_in(desk.plug_in(), *PAGE["Set up the key"], PIN).splitlines()[0]
    desk.replug()
    importing, showing = PAGE["One-time codes"][0].splitlines()
    type_in(desk, importing, PIN)
    assert type_in(desk, showing, PIN).strip().isdigit()
    type_in(desk, *PAGE["KeePassXC"], f"{SECRET.hex()}\n{PIN}")

    begin, answers, end = map(as_a_script, PAGE["OpenPGP keys"])
    type_in(desk, begin, answers)
    moving = {"GNUPGHOME": str(desk.home / "moving")}
    assert output(desk.run("gpg", "--list-secret-keys", env=moving)).count(">  ") == 3
    output(desk.run("sh", "-ec", end, typed=f"{PIN}\n", env=moving))
    type_in(desk, *PAGE["On each computer"])
    assert output(desk.gpg("--decrypt", "letter.gpg")) == LETTER
    desk.use_gpg_keys()
    opened = desk.run("keepassxc-cli", "ls", "-y", "2", "secrets.kdbx", typed="password\n")
    assert output(opened) == "Bank\n"

    back_up, prove = PAGE["Back up, and retire the old key"][0].splitlines()
    type_in(desk, back_up, PIN)
    assert "OpenPGP" in type_in(desk, prove, code)

    # A second computer, whose gpg has never seen these keys.
    output(desk.run("gpgconf", "--kill", "all"))
    for each in (desk.home / ".gnupg").rglob("*"):
        if each.is_file() and each.suffix != ".conf":
            each.unlink(missing_ok=True)
    type_in(desk, *PAGE["On each computer"])
    output(desk.gpg("--edit-key", "owner@example.com", "trust", answers="5, y, quit"))
    desk.use_gpg_keys()
    log_in_beside_gpg_agent(desk)


def log_in_beside_gpg_agent(desk):
    """Start the agent by hand with the recipe's flags. The USB tests start it at login."""
    launch, find, autostart, socket = blocks("ssh-and-age.md", "Beside gpg-agent")[0].splitlines()
    desk.new("ssh", "work", pin=PIN)
    by_hand = autostart.replace("autostart on", "agent --socket ~/.ssh/qey.sock")
    agent = desk.start("sh", "-ec", f"{launch}\n{find}\nexec {by_hand}", env={"SSH_AUTH_SOCK": ""})
    assert "qey.sock" in agent.stdout.readline()
    desk.env["SSH_AUTH_SOCK"] = type_in(desk, f"{socket}\necho $SSH_AUTH_SOCK").strip()
    assert [output(desk.log_in(name)) for name in ("card", "work")] == ["welcome\n"] * 2
