"""gpg, KeePassXC and ykman at one card, set up as docs/openpgp.md says."""

import json
import random

import pytest

from tests.clients.pages import blocks
from tests.smartcard.clients.test_ykman import BASE_32, make_database
from tests.support.computer import LETTER, output, wait_for
from tests.support.desk import GNUPG, PIN, READER, YKMAN

SHARED, INFO = blocks("openpgp.md", "Beside KeePassXC and ykman")
SEEDS = {"2.2": 0, "2.5": 1}


def pause_after_ykman(desk):
    """Wait as a person does, until gpg has seen the card leave and it is back."""
    wait_for(lambda: not desk.gpg_has_card() and desk.has_card())


@pytest.mark.parametrize("version", GNUPG)
def test_they_work_in_any_order(desk, version):
    desk.plug_in().set_up()
    desk.qey("challenge", "new")
    desk.qey("otp", "add", "Shop:me", typed=BASE_32)
    make_database(desk)
    desk.set_up_gpg(version, f"{SHARED}\n")
    desk.generate_on_card()
    desk.use_gpg_keys()

    def gpg():
        desk.sign_with_gpg()
        assert output(desk.gpg("--decrypt", "letter.gpg")) == LETTER

    def keepassxc():
        listed = desk.run("keepassxc-cli", "ls", "-y", "2", "secrets.kdbx", typed="password\n")
        assert output(listed) == "Bank\n"

    def ykman():
        words, expected = next(jobs)
        assert expected in output(desk.ykman(*words.split()))
        pause_after_ykman(desk)

    # Each of the three comes straight after each other one, in an order that the seed chooses.
    chance = random.Random(SEEDS[version])
    jobs = [("openpgp info", "Signature key"), ("oath accounts code -s Shop", "\n")]
    jobs = iter(chance.sample(jobs, 2))
    first, second = chance.sample([keepassxc, ykman], 2)
    has_pin = True
    for step in [first, second, gpg, second, first, gpg, keepassxc, gpg]:
        asked = len(desk.questions())
        step()
        assert (len(desk.questions()) > asked) == (step is gpg and not has_pin)
        has_pin = step is gpg or (has_pin and step is keepassxc)
    assert json.loads(desk.qey("info", "--json"))["pin_retries"] == 8


def test_ykman_does_or_declines_each_of_its_openpgp_commands(desk):
    desk.plug_in().set_up()
    desk.set_up_gpg()
    desk.generate_on_card()
    output(desk.run("gpgconf", "--kill", "all"))
    desk.replug()
    admin, new = ["--admin-pin", PIN], "the second PIN"
    for words in [
        ["access", "set-retries", "3", "3", "3", "--force", *admin],
        ["access", "change-pin", "--pin", PIN, "--new-pin", new],
        ["access", "change-admin-pin", "--new-admin-pin", new, *admin],
        ["access", "change-reset-code", "--reset-code", new, *admin],
        ["access", "unblock-pin", "--new-pin", new, *admin],
        ["keys", "info", "att"],
        ["keys", "attest", "sig", "certificate", "--pin", PIN],
        ["keys", "set-touch", "sig", "cached", "--force", *admin],
        ["certificates", "export", "aut", "certificate"],
        ["certificates", "delete", "aut", *admin],
    ]:
        done = desk.ykman("openpgp", *words)
        assert done.returncode == 1 and "Traceback" not in done.stderr, (words, done.stderr)
    output(desk.ykman("openpgp", "access", "set-signature-policy", "always", *admin))
    output(desk.ykman("openpgp", "keys", "set-touch", "dec", "off", "--force", *admin))
    assert "X25519" in output(desk.ykman("openpgp", "keys", "info", "dec"))
    info = INFO.replace("Qey", f"'{READER}'")
    shown = output(desk.run("sh", "-c", info, env={"PATH": f"{YKMAN.parent}:/usr/bin"}))
    assert "Always" in shown and shown.count("Touch policy: On") == 2
    output(desk.ykman("openpgp", "reset", "--force"))
    assert "Fingerprint" not in output(desk.ykman("openpgp", "info"))
    assert json.loads(desk.qey("info", "--json"))["pin_retries"] == 8
