import base64
import io

import pytest

from qey.crypto.age_key import AgeKey
from qey.host.age import bech32, plugin
from qey.host.age.identity import identity
from qey.host.age.stanzas import BrokenConversation, Client
from tests.support.computer import LETTER, finish, output
from tests.support.owner import PIN, blinks, set_pin, touch, use_the_button

IDENTITY = identity(AgeKey(bytes(32)).public_bytes())


def unpadded(data):
    return base64.b64encode(data).decode().rstrip("=")


SHARE, BODY = unpadded(bytes(1120)), unpadded(bytes(32))


def answers(state_machine, commands):
    """The first lines of what the plugin says to a client that answers "ok" to everything."""
    sent, said = f"{commands}-> done\n\n" + "-> ok\n\n" * 4, io.BytesIO()
    plugin.converse(state_machine, Client(io.BytesIO(sent.encode()), said))
    return [line[3:] for line in said.getvalue().decode().splitlines() if line.startswith("->")]


def test_a_touch_is_asked_for_once_and_only_for_a_file_of_this_key(qey, computer):
    set_pin(qey)
    computer.new("age", "guarded", "--verify-required", pin=PIN)
    computer.new("age", "files", pin=PIN)
    computer.software_identity("friend")
    computer.write("all.txt", output(computer.run("qey", "age", "list")))
    use_the_button(qey)
    output(computer.run("qey", "unlock", typed=PIN))

    computer.encrypt("friend")
    refused = computer.decrypt("all")
    assert "no identity matched" in refused.stderr and "PIN" not in refused.stderr
    assert blinks(qey) == 0

    computer.encrypt(*["friend"] * 8, "files", "files")
    age = computer.start("age", "-d", "-i", "all.txt", "letter.age")
    touch(qey, 1)
    done = finish(age)
    assert output(done) == LETTER and done.stderr.count("Touch the Qey to decrypt with files") == 1


def test_a_missing_key_is_named_and_the_next_identity_is_tried(qey, computer):
    computer.new("age", "files")
    computer.software_identity("spare")
    computer.encrypt("files", "spare")
    qey.unplug()
    assert "No key answers" in computer.decrypt("files").stderr
    assert output(computer.decrypt("files", "spare")) == LETTER


def test_encrypting_to_the_identity_needs_no_key_and_counts_as_post_quantum(qey, computer):
    computer.new("age", "files")
    computer.software_identity("friend")
    output(computer.run("age-keygen", "-o", "classical.txt"))
    qey.unplug()
    encrypt = ["age", "-e", "-a", "-i", "files.txt", "-o", "letter.age", "-r"]
    assert computer.run(*encrypt, computer.recipient("classical"), "letter").returncode == 1
    output(computer.run(*encrypt, computer.recipient("friend"), "letter"))
    qey.plug_in()
    assert output(computer.decrypt("files")) == output(computer.decrypt("friend")) == LETTER


def test_a_bad_port_and_a_start_by_hand_are_explained(computer):
    computer.new("age", "files")
    computer.encrypt("files")
    refused = computer.run("age", "-d", "-i", "files.txt", "letter.age", env={"QEY_UDP": "x"})
    assert "QEY_UDP" in refused.stderr
    for words in ([], ["--age-plugin=identity-v2"], ["--age-plugin=identity-v1"]):
        done = computer.run("age-plugin-qey", *words)
        assert done.returncode != 0 and done.stdout == "" and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "stanza",
    [
        f"\n{BODY}",
        f" {SHARE} more\n{BODY}",
        f" {SHARE}==\n{BODY}",
        f" {SHARE[:-1]}B\n{BODY}",
        f" {unpadded(bytes(1121))}\n{unpadded(bytes(31))}",
        f" {SHARE}\n{unpadded(bytes(33))}",
    ],
    ids=["no share", "two", "padded", "not canonical", "shifted", "long body"],
)
def test_a_malformed_stanza_is_blamed(stanza):
    commands = f"-> add-identity {IDENTITY}\n\n-> recipient-stanza 0 X25519 a\n\n"
    commands += f"-> recipient-stanza 0 mlkem768x25519{stanza}\n"
    assert answers(plugin.unwrap, commands) == ["error stanza 0 1", "done"]


@pytest.mark.parametrize("state_machine", [plugin.wrap, plugin.unwrap])
def test_a_bad_identity_is_blamed(state_machine):
    newer = bech32.encode("age-plugin-qey-", b"\2" + bytes(1216)).upper()
    for bad in (IDENTITY[:-1], IDENTITY.capitalize(), newer, "AGE-PLUGIN-QEY-1", "a b"):
        commands = f"-> add-identity {IDENTITY}\n\n-> add-identity {bad}\n\n"
        assert answers(state_machine, commands) == ["error identity 1", "done"]


def test_unknown_commands_and_stanzas_are_ignored():
    commands = f"-> grease x\n{'A' * 64}\n\n-> add-identity {IDENTITY}\n\n"
    assert answers(plugin.unwrap, commands + "-> recipient-stanza 0 other\nAA\n") == ["done"]


@pytest.mark.parametrize("text", ["->\n\n", "-> a  b\n\n", "-> a\nAB\n", f"-> a\n{'A' * 68}\n"])
def test_what_is_no_stanza_ends_the_conversation(text):
    with pytest.raises(BrokenConversation):
        answers(plugin.unwrap, text)


def test_bech32_agrees_with_the_example_in_ages_specification():
    example = "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"
    assert bech32.encode("age-secret-key-", b"B" * 32).upper() == example
    assert bech32.decode("age-secret-key-", example) == b"B" * 32
