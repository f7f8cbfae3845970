"""Runs ``age-plugin-qey``, by the state machines of c2sp.org/age-plugin."""

import argparse
import contextlib
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence

from qey.crypto import age_key
from qey.crypto.age_key import AgeKey
from qey.crypto.algorithms import SEED_SIZE
from qey.errors import QeyError
from qey.host.age import stanzas
from qey.host.age.identity import public_key_of, recipient
from qey.host.age.stanzas import BrokenConversation, Client, Stanza
from qey.host.age.user import AgeUser, Hangup
from qey.host.client.connection import port_from_environment
from qey.host.client.failures import NoKey, NoPin, OutOfOrder
from qey.host.client.keys import Held, Keys
from qey.host.terminal.wording import in_words
from qey.process import guard_memory
from qey.shared.kinds import AGE

_STANZA_TYPE = "mlkem768x25519"


class _Refusal(Exception):
    """Carries an ``error`` command, which says what is to blame, and why."""

    def __init__(self, why: str, *blamed: object) -> None:
        self.why = why
        self.blamed = [str(word) for word in blamed]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="age-plugin-qey",
        description="age starts this program by itself. Make an identity with: qey age new NAME",
        allow_abbrev=False,
    )
    parser.add_argument("--age-plugin", choices=STATE_MACHINES, help="the state machine to run")
    chosen = parser.parse_args(argv).age_plugin
    if chosen is None:
        parser.error(str(parser.description))
    guard_memory()
    _end_as_on_interrupt()
    client = Client(sys.stdin.buffer, sys.stdout.buffer, Hangup(sys.stdout.fileno()))
    try:
        converse(STATE_MACHINES[chosen], client)
    except (BrokenConversation, OSError) as error:
        print(f"age-plugin-qey: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _end_as_on_interrupt() -> None:
    """Make SIGTERM and SIGHUP raise KeyboardInterrupt.

    python-fido2 then cancels a request, which would otherwise go on blocking the Qey.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def converse(state_machine: Callable[[list[Stanza], Client], None], client: Client) -> None:
    try:
        state_machine(list(client.commands()), client)
    except _Refusal as refusal:
        client.ask("error", *refusal.blamed, body=refusal.why.encode())
    except BrokenConversation:
        raise
    except QeyError as error:
        client.ask("error", "internal", body=in_words(error).encode())
    client.done()


def wrap(commands: list[Stanza], client: Client) -> None:
    """Wrap file keys for each identity, as recipient-v1 does for ``age -e -i FILE``.

    It needs no Qey.
    """
    if _named("add-recipient", commands):
        raise _Refusal("A Qey's recipient starts with age1pq1; see: qey age list", "recipient", 0)
    public_keys = _identities(commands)
    file_keys = [command.body for command in _named("wrap-file-key", commands)]
    if any(len(file_key) != age_key.FILE_KEY_SIZE for file_key in file_keys):
        raise BrokenConversation
    results: list[tuple[int, bytes]] = []
    for index, public_key in enumerate(public_keys):
        if not age_key.is_public_key(public_key):
            raise _Refusal("The identity holds no valid public key.", "identity", index)
        results += enumerate(age_key.wrap(each, public_key, age_key.IN_FILE) for each in file_keys)
    if _named("extension-labels", commands):
        client.ask("labels", "postquantum")
    for file, wrapped in results:
        share, body = wrapped[: age_key.ENCAPSULATED_SIZE], wrapped[age_key.ENCAPSULATED_SIZE :]
        client.ask("recipient-stanza", str(file), _STANZA_TYPE, stanzas.encode(share), body=body)


def unwrap(commands: list[Stanza], client: Client) -> None:
    """Unwrap the file keys that a Qey can open, as identity-v1 does."""
    public_keys, files = _identities(commands), _files(commands)
    if not files:
        return
    with contextlib.closing(AgeUser(client)) as user:
        keys = Keys(AGE, port_from_environment(), user)
        user.wait_for_turn()
        for public_key in public_keys:
            try:
                if files:
                    _open_files(keys, _find(keys, public_key), files, client)
            except (NoKey, NoPin, OutOfOrder) as error:
                # An error would stop age from trying the owner's other identities.
                if not user.say(in_words(error)):
                    raise


STATE_MACHINES = {"identity-v1": unwrap, "recipient-v1": wrap}


def _named(name: str, commands: list[Stanza]) -> list[Stanza]:
    return [Stanza(words[1:], body) for words, body in commands if words[0] == name]


def _identities(commands: list[Stanza]) -> list[bytes]:
    public_keys = []
    for index, command in enumerate(_named("add-identity", commands)):
        try:
            [text] = command.words
            public_keys.append(public_key_of(text))
        except ValueError:
            why = "The identity is damaged, or from a newer Qey; print it again with: qey age list"
            raise _Refusal(why, "identity", index) from None
    return public_keys


def _files(commands: list[Stanza]) -> dict[str, list[bytes]]:
    """Collect the wrapped file keys that could be for a Qey, by the index of their file."""
    headers: dict[str, list[Stanza]] = defaultdict(list)
    for words, body in _named("recipient-stanza", commands):
        if len(words) < 2 or not words[0].isdigit():
            raise BrokenConversation
        headers[words[0]].append(Stanza(words[1:], body))

    files: dict[str, list[bytes]] = defaultdict(list)
    for file, header in headers.items():
        for index, ((stanza_type, *arguments), body) in enumerate(header):
            if stanza_type != _STANZA_TYPE:
                continue
            share = (stanzas.decode(arguments[0]) if len(arguments) == 1 else None) or b""
            if (len(share), len(share + body)) != (age_key.ENCAPSULATED_SIZE, age_key.WRAPPED_SIZE):
                raise _Refusal("The file's header is damaged.", "stanza", file, index)
            files[file].append(share + body)
    return files


def _find(keys: Keys, public_key: bytes) -> Held:
    for key in keys.held(public_key=public_key):
        return key
    raise NoKey(f"The Qey that is plugged in does not hold {recipient(public_key)[:20]}...")


def _open_files(keys: Keys, key: Held, files: dict[str, list[bytes]], client: Client) -> None:
    """Give age the file key of each file that is for this key, and take it out of ``files``."""
    for file, candidates in list(files.items()):
        if wrapped := keys.first_usable(key, candidates):
            client.ask("file-key", file, body=_decrypt(keys, key, wrapped))
            del files[file]


def _decrypt(keys: Keys, key: Held, wrapped: bytes) -> bytes:
    """Have the Qey decrypt a file key.

    The Qey wraps the file key again, for a key that lives no longer than this call.
    """
    reply_key = AgeKey(os.urandom(SEED_SIZE))
    reply = keys.decrypt(key, wrapped, reply_key.public_bytes())
    file_key = reply_key.unwrap(reply, age_key.IN_REPLY)
    if file_key is None:
        raise QeyError("The Qey's reply was garbled; try again.")
    return file_key
