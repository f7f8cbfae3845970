"""``qey ssh`` and ``qey age``, and their keys among the owner's other commands."""

import contextlib
import json

import pytest
from fido2.ctap2 import Ctap2

from qey.host.client import connection, keys, vendor
from qey.host.client.emulator import Emulator
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.shared import wire
from qey.shared.kinds import SSH
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from tests.support.commands import refusal
from tests.support.computer import KEY_TYPE, LETTER, output
from tests.support.owner import PIN, set_pin, use_the_button

both_kinds = pytest.mark.parametrize("kind", ["ssh", "age"])


def test_the_public_key_line_is_openssh_s(computer):
    line = computer.new("ssh", "my läptop")
    assert line.split(" ", 2)[::2] == [KEY_TYPE, "my läptop\n"]
    assert "(MLDSA44-ED25519)" in output(computer.run("ssh-keygen", "-l", "-f", "my läptop.pub"))


@both_kinds
def test_list_prints_the_same_again_with_no_touch_and_one_pin_a_plug_in(qey, computer, kind):
    set_pin(qey)
    assert "holds no" in computer.run("qey", kind, "list").stderr
    made = computer.new(kind, "b", pin=PIN) + computer.new(kind, "a", "--verify-required", pin=PIN)
    computer.new({"ssh": "age", "age": "ssh"}[kind], "a", pin=PIN)
    use_the_button(qey)
    assert "No PIN" in refusal(computer.run("qey", kind, "list"))
    assert output(computer.run("qey", kind, "list", typed=PIN)) == made
    assert output(computer.run("qey", kind, "list")) == made


@both_kinds
@pytest.mark.parametrize("qey", ["pin"], indirect=True)
def test_a_sealed_key_needs_a_pin_to_be_set_and_then_given(qey, computer, kind):
    assert "qey pin set" in computer.run("qey", kind, "new", "a", "--allow-weaker").stderr
    set_pin(qey)
    made = computer.new(kind, "a", pin=PIN)
    qey.replug()
    assert refusal(computer.run("qey", kind, "list")) == "qey: No PIN was given."
    assert output(computer.run("qey", kind, "list", typed=PIN)) == made


@both_kinds
def test_a_second_key_of_the_same_name_is_refused(qey, computer, kind):
    set_pin(qey)
    first = computer.new(kind, "é", "--verify-required", pin=PIN)
    assert "already has" in refusal(computer.run("qey", kind, "new", "e\u0301", typed=PIN))
    assert output(computer.run("qey", kind, "list")) == first


def test_a_listing_that_another_program_interrupts_starts_over(qey, computer, monkeypatch):
    for name in "ab":
        computer.new("ssh", name)
    others, send = [Ctap2(qey.connect())], Ctap2.send_cbor

    def interrupted(ctap, command, frame=None, **more):
        if others and command == wire.COMMAND and wire.Member.readFrom in frame:
            vendor.exchange(others.pop(), table.LOCK, Nothing())
        return send(ctap, command, frame, **more)

    monkeypatch.setattr(Ctap2, "send_cbor", interrupted)
    assert [key.name for key in keys.Keys(SSH, qey.port, Person()).held()] == ["a", "b"]
    assert not others


@both_kinds
def test_a_name_that_no_key_can_have_is_not_found(computer, kind):
    computer.new(kind, "a")
    for name in ("a" * 5000, "a\udcff"):
        assert "holds no" in refusal(computer.run("qey", kind, "list", name))


def test_each_of_two_qeys_serves_its_own_keys(qey, tmp_path, monkeypatch):
    @contextlib.contextmanager
    def both(udp_port, person):
        yield [qey.connect(), second.connect()]

    with Emulator(tmp_path / "second") as second:
        for port in (qey.port, second.port):
            with Session(port, Person()) as session:
                keys.Keys(SSH, port, Person()).new(session, str(port), verify_required=False)
        monkeypatch.setattr(connection, "all_qeys", both)
        plugged_in = keys.Keys(SSH, None, Person())
        held = list(plugged_in.held())
        assert {key.name for key in held} == {str(qey.port), str(second.port)}
        assert [len(plugged_in.sign(key, "sign", bytes(64))) for key in held] == [2484, 2484]


def test_bad_requests_make_nothing(computer):
    for words, cause in [
        ([" "], "visible text"),
        (["two\nlines"], "one line"),
        (["é" * 33], "64 bytes"),
        (["a", "--verify-required", "--allow-weaker"], "qey pin set"),
    ]:
        assert cause in refusal(computer.run("qey", "ssh", "new", *words))
    assert output(computer.run("qey", "ssh", "list")) == ""


def test_passkeys_shows_both_and_warns_before_deleting_an_age_key(qey, computer):
    def passkeys(*words):
        return computer.run("qey", "passkeys", *words, typed=f"{PIN}\n")

    set_pin(qey)
    computer.new("ssh", "work", pin=PIN)
    computer.new("age", "files", pin=PIN)
    computer.encrypt("files")
    rows = output(passkeys("list")).splitlines()
    assert any("SSH key" in row and "work" in row and "ML-DSA-44" in row for row in rows)
    assert any("age key" in row and "files" in row and "ML-KEM-768" in row for row in rows)
    ids = {each["name"]: each["id"] for each in json.loads(output(passkeys("list", "--json")))}

    output(passkeys("rename", ids["files"], "--name", "old\nAGE-SECRET-KEY-1"))
    assert output(computer.run("qey", "age", "list")).count("\n") == 3
    assert output(computer.decrypt("files")) == LETTER

    deleted = passkeys("delete", ids["work"], "--yes")
    assert deleted.returncode == 0 and "lost" not in deleted.stderr
    assert output(computer.run("qey", "ssh", "list")) == ""
    deleted = passkeys("delete", ids["files"], "--yes")
    assert deleted.returncode == 0 and "lost" in deleted.stderr
    assert "does not hold" in computer.decrypt("files").stderr


@both_kinds
def test_a_file_is_written_once_and_never_overwritten(qey, computer, kind):
    def run(*words):
        return computer.run("qey", kind, *words)

    assert "holds no" in refusal(run("list", "-o", "kept"))
    assert output(run("list", "--json")) == "[]\n"
    assert output(run("new", "é", "-o", "kept", "--allow-weaker")) == ""
    second = computer.new(kind, "b")
    for words in (["new", "c"], ["new", "é"], ["list"]):
        assert "exists" in refusal(run(*words, "-o", "kept"))
    assert "no directory" in refusal(run("new", "c", "-o", "absent/file"))
    assert output(run("list")) == computer.read("kept") + second

    assert output(run("list", "e\u0301", "-o", "again")) == ""
    assert computer.read("again") == computer.read("kept")
    assert "named c;" in refusal(run("list", "c"))

    [described] = json.loads(output(run("list", "b", "--json")))
    texts = {"public_key": second.removesuffix(" b\n")}
    if kind == "age":
        texts = {"recipient": computer.recipient("b"), "identity": second.split()[-1]}
    assert described == {
        "name": "b",
        **texts,
        "verify_required": False,
        "touch_lasts": 0,
        "sealed": False,
    }


def test_a_touch_lasts_for_whole_seconds_up_to_300(computer):
    for bad in ("301", "-1", "1.5", "9" * 5000):
        refused = computer.run("qey", "ssh", "new", "a", f"--touch-lasts={bad}")
        assert refused.returncode == 2 and "up to 300" in refused.stderr


def test_a_new_age_key_comes_with_what_could_lose_its_files(qey, computer):
    bare = computer.run("qey", "age", "new", "a", "--allow-weaker").stderr
    assert "until you make a backup" in bare and "qey setup" in bare and "qey pin set" in bare

    output(computer.run("qey", "recovery", "new", "card"))
    qey.flags += ["--recovery", str(computer.home / "card")]
    qey.replug()
    set_pin(qey)
    prepared = computer.run("qey", "age", "new", "b", typed=PIN).stderr
    assert "A new backup" in prepared and "Warning" not in prepared
