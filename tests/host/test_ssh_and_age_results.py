"""A login, a signed commit and a decrypted file, through all that happens to a key."""

import re

import pytest

from tests.support.computer import LETTER, output
from tests.support.owner import PIN, blinks, set_pin, swap, use_the_button

NEW_PIN = "another long PIN"
PASSPHRASE = "six random words would be better\n"

pin_mode = pytest.mark.parametrize("qey", ["pin"], indirect=True)


def prepare(computer, *flags, pin=""):
    computer.new("ssh", "work", *flags, pin=pin)
    computer.new("age", "files", *flags, pin=pin)
    for name in ("friend", "spare"):
        computer.software_identity(name)
    computer.encrypt("friend", "files", "spare")
    computer.write("pin", pin)
    computer.start_agent()


def assert_all_work(computer, pin=None, before_each=lambda: None):
    before_each()
    assert output(computer.log_in("work")) == "welcome\n"
    before_each()
    output(computer.commit("work"))
    verified = computer.verify_commit("work")
    assert verified.returncode == 0
    assert 'Good "git" signature for owner@example.com with MLDSA44-ED25519' in verified.stderr
    before_each()
    assert output(computer.decrypt("files", pin=pin)) == LETTER


def assert_all_fail(computer, pin=None):
    """Return what age said."""
    login, commit = computer.log_in("work"), computer.commit("work")
    assert (login.returncode, login.stdout) == (255, "") and "Permission denied" in login.stderr
    assert commit.returncode != 0 and "failed to write commit object" in commit.stderr
    decrypted = computer.decrypt("files", pin=pin)
    assert (decrypted.returncode, decrypted.stdout) == (1, "")
    return decrypted.stderr


def test_each_works_and_again_after_a_replug(qey, computer):
    prepare(computer)
    assert_all_work(computer)
    qey.unplug()
    assert "No key answers" in assert_all_fail(computer)
    qey.plug_in()
    assert_all_work(computer)

    assert computer.read("agent.log").count("Touch the Qey to ") == 4
    assert output(computer.decrypt("spare")) == LETTER
    computer.software_key("stranger", "mldsa44-ed25519")
    assert computer.verify_commit("stranger").returncode != 0


def test_sealed_keys_take_one_pin_a_plug_in(qey, computer):
    set_pin(qey)
    prepare(computer, pin=PIN)
    assert_all_work(computer)
    assert len(computer.questions()) == 0
    assert_all_work(computer, before_each=qey.replug)
    assert len(computer.questions()) == 3


def test_keys_from_before_the_pin_need_none_and_are_marked(qey, computer):
    prepare(computer)
    set_pin(qey)
    assert_all_work(computer, before_each=qey.replug)
    assert len(computer.questions()) == 0

    computer.new("age", "sealed", pin=PIN)
    qey.replug()
    assert output(computer.decrypt("files")) == LETTER and len(computer.questions()) == 0
    marked = computer.run("qey", "age", "list", typed=PIN).stderr
    assert marked == "Not sealed under the PIN, so readable from a card: files.\n"
    listing = output(computer.run("qey", "passkeys", "list", typed=PIN))
    assert (listing.count("not sealed"), len(re.findall(" sealed\n", listing))) == (2, 3)


def test_verify_required_needs_the_pin_each_time(qey, computer):
    set_pin(qey)
    prepare(computer, "--verify-required", pin=PIN)
    assert output(computer.run("ssh-add", "-L")) == computer.read("work.pub")
    assert len(computer.questions()) == 0
    assert_all_work(computer, PIN)
    assert len(computer.questions()) == 2

    computer.write("pin", "")
    assert "No PIN was given" in assert_all_fail(computer)
    computer.write("pin", "not the PIN")
    assert "three times in a row" in assert_all_fail(computer, "not the PIN")
    assert "Wrong PIN; 7 tries left" in computer.read("agent.log")


@pin_mode
@pytest.mark.parametrize("flags", [[], ["--verify-required"]])
def test_each_works_on_a_locked_key_with_its_pin_typed_once(qey, computer, flags):
    set_pin(qey)
    prepare(computer, *flags, pin=PIN)
    assert_all_work(computer, PIN, before_each=qey.replug)
    assert len(computer.questions()) == 2

    qey.replug()
    computer.write("pin", "")
    assert "No PIN was given" in assert_all_fail(computer)


@pytest.mark.parametrize(("qey", "pin"), [("file", None), ("pin", PIN)], indirect=["qey"])
def test_each_works_on_another_key_after_a_restore(qey, computer, tmp_path, pin):
    if pin:
        set_pin(qey)
    prepare(computer, pin=pin or "")
    qey.unplug()
    output(computer.run("qey", "backup", "saved", "--state", qey.state, typed=PASSPHRASE))
    output(computer.run("qey", "restore", "saved", "--state", tmp_path / "new", typed=PASSPHRASE))
    swap(qey, tmp_path / "new")
    assert_all_work(computer, pin)


@pin_mode
def test_each_works_with_a_new_pin_after_a_restore_over_the_cable(qey, computer, tmp_path):
    code = output(computer.run("qey", "recovery", "new", "card"))
    qey.flags += ["--recovery", str(computer.home / "card")]
    qey.replug()
    set_pin(qey)
    prepare(computer, "--verify-required", pin=PIN)
    output(computer.run("qey", "backup", "saved", "--udp", qey.port, typed=PIN))

    swap(qey, tmp_path / "new")
    output(computer.run("qey", "restore", "saved", "--udp", qey.port, typed=code + NEW_PIN))
    computer.write("pin", NEW_PIN)
    assert_all_work(computer, NEW_PIN, before_each=qey.replug)


def test_each_fails_without_the_touch(qey, computer):
    prepare(computer)
    qey.flags += ["--config", str(computer.write("qey.toml", "touch_timeout = 1\n"))]
    use_the_button(qey)
    assert "not touched in time" in assert_all_fail(computer)
    assert blinks(qey) == 3
    assert computer.read("agent.log").count("not touched in time") == 2


def test_each_fails_with_another_qey_whose_keys_have_the_same_names(qey, computer, tmp_path):
    prepare(computer)
    assert_all_work(computer)
    swap(qey, tmp_path / "other")
    output(computer.run("qey", "ssh", "new", "work", "--allow-weaker"))
    output(computer.run("qey", "age", "new", "files", "--allow-weaker"))
    use_the_button(qey)
    assert "does not hold age1pq1" in assert_all_fail(computer)
    assert blinks(qey) == 0
