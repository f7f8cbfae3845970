"""The three entry points as functions of a string of bytes, for a fuzzer or a seeded test.

Random bytes would seldom get past canonical CBOR and never past a MAC, so the bytes are read as
choices: which valid request to start from, and how to spoil it.
"""

import contextlib
import hashlib
import hmac
import shutil

from fido2 import cbor
from fido2.ctap import CtapError
from fido2.hid import CTAPHID

from qey.hid.protocol import CtapHid
from tests.support import wire
from tests.support.rig import (
    ERR,
    HASH,
    INITIAL_BLOBS,
    PERMISSION,
    PIN,
    RP,
    CoreRig,
    assertion,
    creation,
    descriptor,
    sha256,
)

_EDGES = [0, 1, 2, 3, 4, 9, 16, 17, 23, 24, 32, 63, 64, 255, 7545, 65536, 2**32, 2**63, 2**64 - 1]
_WORDS = ["id", "type", "public-key", "alg", "rk", "up", "uv", "name", "none", RP, "", "é" * 200]
_WORDS += ["credBlob", "credProtect", "hmac-secret", "largeBlobKey", "minPinLength", "transports"]


class Choices:
    def __init__(self, data):
        self._data, self._at = data, 0

    def __bool__(self):
        return self._at < len(self._data)

    def take(self, size):
        self._at += size
        return self._data[self._at - size : self._at].ljust(size, b"\0")

    def below(self, limit):
        return self.take(1)[0] % limit

    def pick(self, options):
        return options[self.below(len(options))]

    def value(self, depth=2):
        kind = self.below(7 if depth else 5)
        if kind == 0:
            return self.pick(_EDGES)
        if kind == 1:
            return -1 - self.pick([*_EDGES, 6, 7, 8, 18, 34, 35, 46, 47, 48, 49])
        if kind == 2:
            return bool(self.below(2))
        if kind == 3:
            return self.take(2) * self.pick([0, 1, 8, 16, 24, 32, 40, 600])
        if kind == 4:
            return self.pick(_WORDS)
        if kind == 5:
            return [self.value(depth - 1) for _ in range(self.below(3))]
        return {self.key(): self.value(depth - 1) for _ in range(self.below(3))}

    def key(self):
        return self.below(13) if self.below(2) else self.pick(_WORDS)

    def spoil(self, value):
        """The value with one member replaced, removed or added, at any depth."""
        if isinstance(value, list) and value and self.below(4):
            return [self.spoil(value[0]), *value[1:]]
        if not isinstance(value, dict) or self.below(16) == 0:
            return self.value()
        action = self.below(8)
        if not value or action == 0:
            return value | {self.key(): self.value()}
        key = self.pick(list(value))
        if action == 1:
            return {other: member for other, member in value.items() if other != key}
        return value | {key: self.spoil(value[key])}


def ctaphid(data):
    """Any sequence of reports gets well-formed answers, and leaves the key able to serve."""
    choices, hid, now = Choices(data), CtapHid(lambda: None), 0.0

    def check(reports):
        if reports:
            assert {len(report) for report in reports} == {64}
            remaining = iter(reports)
            answer = wire.message(remaining)
            assert next(remaining, None) is None and answer[1] != wire.CANCEL
            assert answer[1] != wire.ERROR or answer[2] != b"\x7f"
            return answer
        return None

    def allocate():
        return check(hid.receive(wire.reports(wire.BROADCAST, wire.INIT, bytes(8))[0], now))[2][
            8:12
        ]

    channels = [allocate(), allocate(), wire.BROADCAST, bytes(4)]
    while choices:
        action, channel = choices.below(16), choices.pick(channels)
        if action < 7:
            command = choices.pick([1, 3, 4, 6, 8, 0x10, 0x11, 0x3B, 0x3F, 0x7F])
            length = choices.pick([0, 1, 8, 57, 58, 117, 7609, 7610, 65535])
            check(hid.receive(wire.reports(channel, command, length=length)[0], now))
        elif action < 11:
            for sequence in range(choices.below(2), choices.pick([1, 2, 3, 128])):
                check(hid.receive(channel + bytes([sequence]) + bytes(59), now))
        elif action == 11:
            check(hid.receive(channel + choices.take(60), now))
        elif action == 12:
            now += choices.below(256) / 200
            check(hid.tick(now))
        elif action == 13 and hid.request:
            assert 1 <= len(hid.request.payload) <= 7609
            check(hid.finish(hid.request, bytes(choices.pick([1, 58, 7609]))))
        elif action == 14 and hid.request:
            check(hid.announce(hid.request, bool(choices.below(2)), now))
        elif action == 15:
            hid.disconnect()
            channels[0] = allocate()
    if hid.request:
        hid.finish(hid.request, b"\0")
    hid.tick(now + 1)
    channel = allocate()
    assert check(hid.receive(wire.reports(channel, wire.PING, b"x")[0], now)) == (channel, 1, b"x")


class _KeyTarget:
    """Every input meets the same store, so that a failure can be replayed."""

    def __init__(self, directory):
        self._pristine, self._working = directory / "pristine", directory / "working"
        with contextlib.closing(CoreRig(self._pristine)) as core:
            self.plain = descriptor(core.register())
            self.passkeys = [descriptor(core.passkey(user={"id": b"%d" % n})) for n in range(2)]
            self.protected = descriptor(core.register(extensions={"credProtect": 3}))
            core.pin.set_pin(PIN)

    @contextlib.contextmanager
    def key(self):
        shutil.copytree(self._pristine, self._working, dirs_exist_ok=True)
        with contextlib.closing(CoreRig(self._working)) as core:
            yield core
            assert core.faults == []


class Ctap2(_KeyTarget):
    """Every answer has a specific status and canonical CBOR, and fits one message."""

    def __call__(self, data):
        choices = Choices(data)
        with self.key() as core:
            for _ in range(12):
                if not choices:
                    break
                message = self._message(core, choices)[:7609]
                core.person.touches = choices.below(8) > 0
                core.person.asked.clear()
                reply = core.call(CTAPHID.CBOR, message)
                assert reply[0] != ERR.OTHER and len(reply) <= 7609, core.faults
                assert reply[0] == 0 or len(reply) == 1
                if len(reply) > 1:
                    assert cbor.encode(cbor.decode(reply[1:])) == reply[1:]
                if reply[0] == 0 and message[0] in (0x01, 0x07, 0x0B):
                    assert core.person.asked and core.person.touches

    def _message(self, core, choices):
        if choices.below(8) == 0:
            return choices.take(1 + choices.below(64))
        token = bytes(32)
        if choices.below(4):
            with contextlib.suppress(CtapError):
                permissions = PERMISSION(choices.pick([0x37, 0x34, 0x40]))
                token = core.token(permissions, RP if permissions & 3 else None)
        command, params, sign = self._valid(core, choices, token)
        for _ in range(choices.below(3)):
            params = choices.spoil(params)
        if isinstance(params, dict):
            params = sign(params) | params
        encoded = bytearray(cbor.encode(params))
        if choices.below(8) == 0:
            encoded[int.from_bytes(choices.take(2)) % len(encoded)] = choices.below(256)
        return bytes([command]) + bytes(encoded)

    def _valid(self, core, choices, token):
        """A command, its parameters, and what authenticates them once they are spoilt."""

        def mac(message, key=token):
            return hmac.digest(key[:32], message, "sha256")

        def signed_params(prefix):
            def sign(params):
                subcommand = params.get(1)
                number = bytes([subcommand & 0xFF]) if isinstance(subcommand, int) else b""
                body = cbor.encode(params[2]) if 2 in params else b""
                return {3: 2, 4: mac(prefix + number + body)}

            return sign

        kind = choices.below(7)
        if kind == 0:
            extensions = {"credBlob": b"b", "credProtect": 2, "minPinLength": True}
            extensions |= {"hmac-secret": True, "hmac-secret-mc": core.salts(bytes(32))[0]}
            user = {"id": b"0", "name": "n", "displayName": "d"}
            other = [descriptor(bytes(64))]
            params = creation(p3=user, p5=other, p6=extensions, p7={"rk": True}, p11=["none"])
            return 0x01, params, lambda _: {8: mac(HASH), 9: 2}
        if kind == 1:
            allowed = choices.pick([None, [self.plain], [self.protected, *self.passkeys]])
            extensions = {"credBlob": True, "hmac-secret": core.salts(bytes(64))[0]}
            auth = choices.pick([{}, {6: mac(HASH), 7: 2}])
            return 0x02, assertion(p3=allowed, p4=extensions, p5={"up": True}), lambda _: auth
        if kind == 2:
            agreement, secret = core.protocol.encapsulate(core.ctap.client_pin(2, 2)[1])
            new = core.protocol.encrypt(
                secret, choices.take(choices.below(70)).ljust(80, b"\0")[:64]
            )
            old = core.protocol.encrypt(secret, sha256(PIN)[:16])
            subcommand = choices.pick([1, 2, 3, 4, 5, 9])
            auth = mac(new if subcommand == 3 else new + old, secret)
            params = {1: 2, 2: subcommand, 3: agreement, 4: auth, 5: new, 6: old}
            return 0x06, params | ({9: 3, 10: RP} if subcommand == 9 else {}), lambda _: {}
        if kind == 3:
            subcommand = 1 + choices.below(7)
            more = {1: sha256(RP), 2: self.passkeys[0], 3: {"id": b"0", "name": "new"}}
            params = {1: subcommand} | ({2: more} if subcommand in (4, 6, 7) else {})
            return choices.pick([0x0A, 0x41]), params, signed_params(b"")
        if kind == 4:
            offset, end = choices.pick([(0, 17), (0, 9), (9, 17)])
            fragment = INITIAL_BLOBS[offset:end]
            digest = hashlib.sha256(fragment).digest()
            auth = mac(b"\xff" * 32 + b"\x0c\0" + offset.to_bytes(4, "little") + digest)
            write = {2: fragment, 3: offset, 5: auth, 6: 2} | ({} if offset else {4: 17})
            return 0x0C, choices.pick([{1: 10, 3: 0}, write]), lambda _: {}
        if kind == 5:
            params = {1: 2 + choices.below(3), 2: {1: 6, 2: [RP], 3: False}}
            return 0x0D, params, signed_params(b"\xff" * 32 + b"\x0d")
        return choices.pick([0x04, 0x07, 0x08, 0x0B]), {}, lambda _: {}


class U2f(_KeyTarget):
    """Every answer has a specific status word, and claims no touch that it did not get."""

    def __call__(self, data):
        choices = Choices(data)
        handles = [each["id"] for each in (self.plain, self.protected, *self.passkeys)]
        with self.key() as core:
            while choices:
                apdu = self._apdu(choices, choices.pick([*handles, b"", bytes(255)]))
                core.person.touches = bool(choices.below(2))
                reply = core.call(CTAPHID.MSG, apdu)
                assert 2 <= len(reply) <= 7609 and reply[-2:] != b"\x6f\x00"
                if reply[-2:] == b"\x90\x00" and apdu[1] != 3:
                    assert core.person.touches or (apdu[1:3], reply[0]) == (b"\2\x08", 0)
                    assert apdu[1] == 1 or self.protected["id"] not in apdu

    def _apdu(self, choices, handle):
        if choices.below(8) == 0:
            return choices.take(1 + choices.below(80))
        instruction = 1 + choices.below(3)
        body = [HASH + sha256(RP), HASH + sha256(RP) + bytes([len(handle)]) + handle, b""]
        data = body[instruction - 1]
        length = choices.pick([b"\0" + len(data).to_bytes(2), bytes([len(data) % 256])])
        header = bytes([0, instruction, choices.pick([0, 3, 7, 8]), 0])
        apdu = bytearray(header + length + data + bytes(choices.below(3)))
        for _ in range(choices.below(3)):
            apdu[choices.below(len(apdu))] = choices.below(256)
        return bytes(apdu)


TARGETS = {"ctaphid": lambda directory: ctaphid, "ctap2": Ctap2, "u2f": U2f}
