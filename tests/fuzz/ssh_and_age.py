"""Targets for the requests that use SSH and age keys, and for the agent's and plugin's parsers."""

import contextlib
import hashlib
import hmac
import io
import os
import shutil
from unittest import mock

from fido2 import cbor
from fido2.hid import CTAPHID

from qey.crypto import age_key
from qey.host.age import plugin, stanzas, user
from qey.host.age.identity import identity
from qey.host.client import connection
from qey.host.client.failures import NoKey
from qey.host.ssh import agent, wire
from qey.host.ssh.route import Route
from qey.shared.kinds import AGE, SSH
from tests.fuzz.targets import Choices
from tests.support.rig import ERR, PERMISSION, PIN, RP, CoreRig, assertion, creation, descriptor

_PUBLIC_KEY = age_key.AgeKey(bytes(32)).public_bytes()


class Requests:
    """A result comes only from a key of that purpose, after a touch and any PIN that it needs."""

    def __init__(self, directory):
        self._pristine, self._working = directory / "pristine", directory / "working"
        self._made = []  # of each: its kind, whether it needs the PIN, its descriptor, its input
        with contextlib.closing(CoreRig(self._pristine)) as core:
            self._made.append((None, False, descriptor(core.passkey()), {1: bytes(64)}))
            for kind, level in [(SSH, 1), (SSH, 3), (AGE, 1), (AGE, 3)]:
                extensions = {kind.extension: True, "credProtect": level}
                user = {"id": bytes([level])}
                made = core.passkey(
                    alg=kind.algorithm, rp=kind.rp_id, user=user, extensions=extensions
                )
                inputs = {1: bytes(64)}
                if kind is AGE:
                    public_key = made.auth_data.credential_data.public_key[-1]
                    inputs[1] = age_key.wrap(bytes(16), public_key, age_key.IN_FILE)
                self._made.append((kind, level == 3, descriptor(made), inputs))
            core.pin.set_pin(PIN)

    def __call__(self, data):
        choices = Choices(data)
        shutil.copytree(self._pristine, self._working, dirs_exist_ok=True)
        with contextlib.closing(CoreRig(self._working)) as core:
            for _ in range(12):
                if not choices:
                    break
                command, params = self._request(core, choices)
                core.person.touches = choices.below(8) > 0
                core.person.asked.clear()
                reply = core.call(CTAPHID.CBOR, (bytes([command]) + cbor.encode(params))[:7609])
                assert reply[0] != ERR.OTHER and len(reply) <= 7609, core.faults
                if reply[0] == 0 and command != 0x01:
                    self._check(core, params, cbor.decode(reply[1:]))
            vault = core.store.credentials.vault()
            assert all(vault.passkey_by_id(made[2]["id"]) for made in self._made[1:])

    def _check(self, core, params, answer):
        for kind, needs_pin, named, _ in self._made[1:]:
            if named == answer[1] and answer[3]:
                assert core.person.asked and core.person.touches
                assert params[1] == kind.rp_id and 1 in params[4][kind.extension]
                assert 6 in params or not needs_pin
        if answer[1] == self._made[0][2] and params:
            assert not {SSH.extension, AGE.extension} & set(params.get(4, ()))

    def _request(self, core, choices):
        action = choices.below(8)
        if action == 0:
            return 0x08, {}
        own_kind, _, named, inputs = choices.pick(self._made)
        kind = choices.pick([own_kind or SSH] * 6 + [SSH, AGE])
        rp_id = choices.pick([kind.rp_id] * 6 + [RP, SSH.rp_id])
        touch = action > 3
        if action == 2:
            inputs, named = {}, None
        elif touch and kind is AGE:
            inputs = inputs | {2: _PUBLIC_KEY}
        inputs = {number: _damaged(choices, value, 8) for number, value in inputs.items()}
        digest = hashlib.sha256(b"".join(inputs.values())).digest()
        if action == 1:
            command, members = 0x01, (8, 9)
            params = creation(p1=digest, p2={"id": rp_id}, p3={"id": choices.take(1)})
            params[4] = [{"alg": kind.algorithm, "type": "public-key"}]
            params |= {6: {kind.extension: True, "credProtect": 3}, 7: {"rk": True}}
        else:
            command, members = 0x02, (6, 7)
            params = assertion(p1=rp_id, p2=digest, p3=named and [named], p5={"up": touch})
            params[4] = {kind.extension: inputs}
        if choices.below(2):
            token = core.token(PERMISSION.MAKE_CREDENTIAL | PERMISSION.GET_ASSERTION, rp_id)
            params |= zip(members, (hmac.digest(token, digest, "sha256"), 2), strict=True)
        for _ in range(choices.pick([0, 0, 1, 2])):
            params = choices.spoil(params)
        return command, params


def _damaged(choices, data, one_in):
    """Now and then with a few bytes put in the place of a few others."""
    if not data or choices.below(one_in) != 1:
        return data
    at = int.from_bytes(choices.take(2)) % len(data)
    return data[:at] + choices.take(choices.below(5)) + data[at + choices.below(5) :]


@contextlib.contextmanager
def _unplugged():
    """Neither parser may reach a key of the computer that the fuzzer runs on."""
    with (
        mock.patch.object(connection, "all_qeys", side_effect=NoKey("None.")),
        mock.patch.dict(os.environ, QEY_UDP="", SSH_ASKPASS=""),
        mock.patch.object(user, "_lock_file", side_effect=OSError),
        mock.patch.object(user, "_to_terminal", return_value=False),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        yield


class _Stream(io.BytesIO):
    recv = io.BytesIO.read


_LOGIN = b"".join(map(wire.string, [b"me", b"ssh-connection", b"publickey"]))
_SIGNED = [b"SSHSIG" + wire.string(b"git"), bytes(4) + b"\x32" + _LOGIN + bytes(9)]


def ssh_agent(data):
    """Whatever a client and the other agent send, each message gets one sound answer."""
    choices = Choices(data)
    key = wire.Identity(wire.blob(bytes(8)), b"comment")
    sign = b"\x0d" + wire.string(key.blob) + wire.string(b"data") + bytes(4)
    bind = wire.SESSION_BIND + wire.string(b"key") * 3 + b"\1"
    replies = [wire.identities_answer([key, key]), wire.FAILURE, wire.SUCCESS]

    def other_agent(message):
        return _damaged(choices, choices.pick(replies), 2) or wire.FAILURE

    session = agent.Connection(agent.Agent(None), agent.Reporter(), other_agent)
    with _unplugged():
        while choices:
            sent = _damaged(
                choices, choices.pick([b"\x0b", sign, bind, b"\x16", b"\x17", b"\x1b"]), 2
            )
            try:
                message = wire.receive(_Stream(_damaged(choices, wire.string(sent), 4)))
            except wire.Malformed:
                continue
            reply = session.answer(message)
            assert Route().purpose(_damaged(choices, choices.pick(_SIGNED), 2)).isprintable()
            assert reply
            if message[0] == wire.Message.REQUEST_IDENTITIES:
                assert wire.identities_answer(wire.parse_identities(reply)) == reply


_COMMANDS = [
    f"-> add-identity {identity(_PUBLIC_KEY)}\n\n",
    f"-> recipient-stanza 0 mlkem768x25519 {stanzas.encode(bytes(1120))}\n{'A' * 43}\n",
    f"-> recipient-stanza 1 X25519 a\n{'A' * 64}\n\n",
    f"-> wrap-file-key\n{'A' * 22}\n",
    "-> extension-labels\n\n",
    "-> add-recipient age1qey1\n\n",
]


def age_plugin(data):
    """It ends with a verdict on the input or with "done", and with no Qey gives no file key."""
    choices, said = Choices(data), io.BytesIO()
    state_machine = choices.pick([plugin.unwrap, plugin.wrap])
    commands = [choices.pick(_COMMANDS) for _ in range(choices.below(6))]
    answers = [choices.pick(["-> ok\n\n", "-> fail\n\n"]) for _ in range(12)]
    sent = [_damaged(choices, each.encode(), 6) for each in [*commands, "-> done\n\n", *answers]]
    with _unplugged(), contextlib.suppress(stanzas.BrokenConversation):
        plugin.converse(state_machine, stanzas.Client(io.BytesIO(b"".join(sent)), said))
        assert said.getvalue().endswith(b"-> done\n\n")
    lines = stanzas.Client(io.BytesIO(said.getvalue() + b"-> done\n\n"), None).commands()
    assert all(stanza.words[0] != "file-key" for stanza in lines)


TARGETS = {"ssh-age": Requests, "agent": lambda _: ssh_agent, "plugin": lambda _: age_plugin}
