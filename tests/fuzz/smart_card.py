"""Targets for the reader's protocol and the card's commands."""

import contextlib
import shutil
import struct
from unittest import mock

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from qey.ccid.protocol import MAX_MESSAGE, Ccid
from qey.crypto.symmetric import KdfParameters
from qey.smartcard import tlv as parser
from qey.smartcard.apdu import Apdu, Refusal
from tests.fuzz.targets import Choices
from tests.support import card as by_hand
from tests.support.card import InReader, apdu, tlv
from tests.support.rig import HASH, PIN, CoreRig

_CHEAP_PINS = mock.patch.object(KdfParameters, "new", lambda: KdfParameters(bytes(16), 8, 1, 1))
_SECRET = bytes(range(100, 132))
_NAME, _POINT = tlv(0x71, b"a"), tlv(0xA6, tlv(0x7F49, tlv(0x86, b"\x09" + bytes(31))))
_ITS_POINT = Ed25519PrivateKey.from_private_bytes(HASH).public_key().public_bytes_raw()
_KEY = by_hand.key_import(by_hand.SIGN, HASH, _ITS_POINT)
_COMMANDS = {
    by_hand.OATH: [
        (0x01, 0, _NAME + tlv(0x73, b"\x11\x06secret") + b"\x78\x02" + tlv(0x7A, bytes(4))),
        (0x02, 0, _NAME),
        (0x03, 0, tlv(0x73, b"\x21key") + tlv(0x74, bytes(8)) + tlv(0x75, bytes(20))),
        (0x05, 0, _NAME + tlv(0x71, b"60/b")),
        (0xA1, 0, b""),
        *((ins, 1, _NAME + tlv(0x74, bytes(8)) + tlv(0x75)) for ins in (0xA2, 0xA3, 0xA4)),
    ],
    by_hand.CHALLENGE: [(0x01, 0x3800, bytes(range(64))), (0x03, 0, b"")],
    by_hand.OPENPGP: [
        *((0x20, reference, PIN.encode()) for reference in (0x81, 0x82, 0x83, 0x83)),
        *[(0x2A, 0x9E9A, HASH), (0x2A, 0x8086, _POINT), (0x88, 0, HASH), (0xDB, 0x3FFF, _KEY)],
        *[(0x47, 0x8000, tlv(0xA4)), (0x47, 0x8100, tlv(0xB6)), (0x24, 0x81, PIN.encode() * 2)],
        *((0xCA, tag, b"") for tag in (0x6E, 0x65, 0x7A, 0xFA)),
        (0xDA, 0xC3, bytes.fromhex("132a8648ce3d030107")),
        *[(0xDA, 0x5B, b"name"), (0xDA, 0xC7, bytes(20)), (0xDA, 0xC4, b"\0")],
    ],
}


def spoilt(choices, data):
    data = bytearray(data)
    for _ in range(choices.pick([0, 0, 0, 1, 1, 3])):
        at = choices.below(len(data) or 1)
        data[at : at + choices.below(3)] = choices.take(choices.below(3))
    return bytes(data)


def ccid(data):
    """Any packets get well-formed replies, and leave the reader able to serve."""
    choices, reader, now = Choices(data), Ccid(), 0.0
    while choices:
        size = choices.pick([0, 4, 54, 300, MAX_MESSAGE - 10, MAX_MESSAGE])
        kind = choices.pick([0x62, 0x6F, 0x6F, 0x61, 0x63, 0x65, 0x6B, 0x72])
        whole = spoilt(choices, struct.pack("<BI5x", kind, size)) + bytes(size)
        packets = [whole[at : at + 64] for at in range(0, len(whole), 64)]
        packets = packets[: choices.pick([None, None, None, 1])]
        replies = [reader.receive(each, len(each) == 64, now) for each in packets]
        now += choices.below(3)
        if reader.exchange:
            assert len(reader.exchange.apdu) <= MAX_MESSAGE
            replies += [reader.ask_for_time(), reader.finish(reader.exchange, b"\x90\0")]
        for reply in filter(None, replies):
            assert 0x80 <= reply[0] <= 0x83
            assert len(reply) == 10 + int.from_bytes(reply[1:5], "little")
    assert reader.receive(struct.pack("<BI5x", 0x62, 0), False, now + 3)[7] == 0


def parsers(data):
    """APDUs and TLV are taken whole or refused."""
    with contextlib.suppress(Refusal):
        assert Apdu.parse(data).data in data
    with contextlib.suppress(Refusal):
        members = list(parser.parse(data))
        assert sum(len(value) + 2 for _, value in members) <= len(data)
    value = data * (len(data) % 5)
    assert list(parser.parse(parser.encode(0x7F49, value))) == [(0x7F49, value)]


class Commands:
    """Every answer has a specific status word, no secret, and no result without its touch."""

    @_CHEAP_PINS
    def __init__(self, directory):
        self._pristine, self._working = directory / "pristine", directory / "working"
        with contextlib.closing(CoreRig(self._pristine)) as core:
            core.pin.set_pin(PIN)
            card = InReader(core)
            card.put("a", _SECRET, touch=True)
            for key in (by_hand.SIGN, by_hand.DECRYPT, by_hand.AUTHENTICATE):
                card.verify(by_hand.PW3).put_key(key, _SECRET)

    @_CHEAP_PINS
    def __call__(self, data):
        choices = Choices(data)
        shutil.rmtree(self._working, ignore_errors=True)
        shutil.copytree(self._pristine, self._working)
        with contextlib.closing(CoreRig(self._working)) as core:
            card, aid = InReader(core), None
            if choices.below(4):
                core.token()
            while choices:
                if aid is None or choices.below(16) == 0:
                    card.select(aid := choices.pick([*_COMMANDS, by_hand.OPENPGP]))
                ins, parameters, body = choices.pick(_COMMANDS[aid])
                command = apdu(ins, parameters, spoilt(choices, body))
                command = command if choices.below(8) else spoilt(choices, command)
                core.person.touches = choices.below(8) > 0
                reply = card.raw(command)
                assert core.faults == [] and reply[-2:] != b"\x6f\0" and _SECRET[4:20] not in reply
                if command[1:2] in (b"\x2a", b"\x88") and len(reply) > 2:
                    assert core.person.touches


TARGETS = {"ccid": lambda _: ccid, "apdu-tlv": lambda _: parsers, "card": Commands}
