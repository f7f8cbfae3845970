"""Answers the commands of the OpenPGP card (§ 7.2). None gives out a private key."""

import contextlib
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial

from qey.crypto import openpgp
from qey.device.openpgp import OpenPgp
from qey.shared.openpgp import Slot
from qey.smartcard import tlv
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.context import Context, Later
from qey.smartcard.openpgp.objects import AID, Objects
from qey.smartcard.openpgp.passwords import (
    FOR_ADMIN,
    FOR_SIGNING,
    FOR_THE_REST,
    Passwords,
    refuse_new_pin,
)

_TEMPLATES = {0xB6: Slot.SIGN, 0xB8: Slot.DECRYPT, 0xA4: Slot.AUTHENTICATE}
_SIGNATURE, _DECIPHER, _GENERATE, _READ, _KEY_IMPORT = 0x9E9A, 0x8086, 0x8000, 0x8100, 0x3FFF
_HEADER_LIST, _KEY_TEMPLATE, _KEY_DATA, _PUBLIC_KEY, _CIPHER = 0x4D, 0x7F48, 0x5F48, 0x7F49, 0xA6
# ykman chooses its commands by this. At 4.3.0 it sets touches, and leaves out what the card lacks:
# a count of tries that can be set, and attestation.
_COMMANDS_VERSION = bytes([4, 3, 0])


class Instruction(IntEnum):
    VERIFY = 0x20
    CHANGE_REFERENCE_DATA = 0x24
    PERFORM_SECURITY_OPERATION = 0x2A
    RESET_RETRY_COUNTER = 0x2C
    ACTIVATE_FILE = 0x44
    GENERATE_ASYMMETRIC_KEY_PAIR = 0x47
    INTERNAL_AUTHENTICATE = 0x88
    SELECT_DATA = 0xA5
    GET_DATA = 0xCA
    PUT_DATA = 0xDA
    PUT_KEY = 0xDB
    TERMINATE_DF = 0xE6
    GET_VERSION = 0xF1  # not in the specification: ykman does nothing without it


class OpenPgpCard:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._passwords = Passwords(clock)
        self._next_attributes: dict[Slot, bytes] = {}

    def has_aid(self, aid: bytes) -> bool:
        return aid.startswith(AID)

    def has_instruction(self, ins: int) -> bool:
        return ins in list(Instruction)

    def select(self, context: Context) -> bytes:
        return b""

    def forget(self) -> bool:
        return self._passwords.forget()

    @property
    def admin_has_expired(self) -> bool:
        return self._passwords.admin_has_expired

    def run(self, context: Context, apdu: Apdu) -> bytes | Later:
        passwords = self._passwords
        command = _Command(context, passwords, self._next_attributes)
        handlers: dict[int, Callable[[Apdu], bytes | Later]] = {
            Instruction.VERIFY: partial(passwords.verify, context),
            Instruction.CHANGE_REFERENCE_DATA: partial(refuse_new_pin, context),
            Instruction.RESET_RETRY_COUNTER: partial(refuse_new_pin, context),
            Instruction.SELECT_DATA: _select_data,
            Instruction.GET_DATA: command.get_data,
            Instruction.PUT_DATA: command.put_data,
            Instruction.PUT_KEY: command.put_key,
            Instruction.GENERATE_ASYMMETRIC_KEY_PAIR: command.generate,
            Instruction.PERFORM_SECURITY_OPERATION: command.sign_or_decipher,
            Instruction.INTERNAL_AUTHENTICATE: command.authenticate,
            Instruction.TERMINATE_DF: command.terminate,
            Instruction.ACTIVATE_FILE: lambda apdu: b"",
            Instruction.GET_VERSION: lambda apdu: _COMMANDS_VERSION,
        }
        if apdu.ins not in handlers:
            raise Refusal(Sw.INSTRUCTION_NOT_SUPPORTED)
        return handlers[apdu.ins](apdu)


class _Command:
    def __init__(
        self, context: Context, passwords: Passwords, next_attributes: dict[Slot, bytes]
    ) -> None:
        self._pin = context.store.pin
        self._passwords = passwords
        self._next_attributes = next_attributes
        self._card = OpenPgp(context.device, partial(context.approve, status=Sw.NOT_TOUCHED))
        self._objects = Objects(context, self._card, next_attributes)

    def get_data(self, apdu: Apdu) -> bytes:
        return self._objects.get(apdu.parameters)

    def put_data(self, apdu: Apdu) -> bytes:
        self._passwords.require(FOR_ADMIN)
        self._objects.put(apdu.parameters, apdu.data)
        return b""

    def terminate(self, apdu: Apdu) -> bytes:
        """Erase and activate in one write (§§ 7.2.16, 7.2.17), so no cut leaves it terminated."""
        _require(apdu, 0)
        self._card.erase()
        self._passwords.forget()
        self._next_attributes.clear()
        return b""

    # New keys

    def generate(self, apdu: Apdu) -> bytes | Later:
        """Make a key, or read the public half of one: § 7.2.14."""
        _require(apdu, _GENERATE, _READ)
        slot = _slot(tlv.Members(apdu.data))
        if apdu.parameters == _READ:
            return _public_key(self._objects.usable(slot).parts)
        return self._new_key(slot, lambda algorithm: algorithm.generate(), imported=False)

    def put_key(self, apdu: Apdu) -> Later:
        """Import a key: § 4.4.3.9. A list of tags and lengths says how the data is cut up."""
        _require(apdu, _KEY_IMPORT)
        self._passwords.require(FOR_ADMIN)
        members = tlv.Members(tlv.Members(apdu.data)[_HEADER_LIST])
        template, data, at, components = members[_KEY_TEMPLATE], members[_KEY_DATA], 0, {}
        while at < len(template):
            tag, length, at = tlv.header(template, at)
            if len(data) < length:
                raise Refusal(Sw.WRONG_DATA)
            components[tag], data = data[:length], data[length:]
        return self._new_key(_slot(members), lambda it: it.take(components), imported=True)

    def _new_key(
        self, slot: Slot, make: Callable[[openpgp.Algorithm], openpgp.Pair], *, imported: bool
    ) -> Later:
        """Store the key that ``make`` gives, for PW3, and for a touch if it replaces another.

        RSA takes a Pi many seconds to make or to check, in which the key goes on serving.
        """
        self._passwords.require(FOR_ADMIN)
        if not self._pin.suits_openpgp:
            raise Refusal(Sw.CONDITIONS_NOT_SATISFIED)
        self._card.approve_new_key(slot)
        attributes = self._objects.attributes(slot)

        def work() -> openpgp.Pair:
            with _as_wrong_data():
                return make(openpgp.algorithm(attributes))

        def then(pair: openpgp.Pair) -> bytes:
            self._passwords.require(FOR_ADMIN)  # it may have expired, or been withdrawn, meanwhile
            self._card.put_key(slot, attributes, pair, imported=imported)
            self._next_attributes.pop(slot, None)
            return b"" if imported else _public_key(pair.parts)

        return Later(work, then)

    # Their use

    def sign_or_decipher(self, apdu: Apdu) -> bytes:
        _require(apdu, _SIGNATURE, _DECIPHER)
        return self._sign(apdu.data) if apdu.parameters == _SIGNATURE else self._decipher(apdu.data)

    def _sign(self, data: bytes) -> bytes:
        """Sign with the signature key, and count the signature: § 7.2.10."""
        self._passwords.require(FOR_SIGNING)
        public = self._objects.usable(Slot.SIGN)
        pair = self._card.use_key(Slot.SIGN, public)
        if self._objects.pin_serves_once:
            self._passwords.end(FOR_SIGNING)
        with _as_wrong_data():
            signature = openpgp.algorithm(public.attributes).sign(pair, data)
        self._card.count_signature(public)
        return signature

    def _decipher(self, data: bytes) -> bytes:
        """Decrypt RSA's cryptogram, after a zero byte, or do ECDH with a point: § 7.2.11."""
        self._passwords.require(FOR_THE_REST)
        public = self._objects.usable(Slot.DECRYPT)
        if not openpgp.is_rsa(public.attributes):
            data = tlv.Members(tlv.Members(tlv.Members(data)[_CIPHER])[_PUBLIC_KEY])[openpgp.POINT]
        elif data[:1] != b"\0":
            raise Refusal(Sw.WRONG_DATA)
        pair = self._card.use_key(Slot.DECRYPT, public)
        with _as_wrong_data():
            return openpgp.algorithm(public.attributes).decipher(pair, data)

    def authenticate(self, apdu: Apdu) -> bytes:
        """Sign with the authentication key: § 7.2.13."""
        _require(apdu, 0)
        self._passwords.require(FOR_THE_REST)
        public = self._objects.usable(Slot.AUTHENTICATE)
        pair = self._card.use_key(Slot.AUTHENTICATE, public)
        with _as_wrong_data():
            return openpgp.algorithm(public.attributes).sign(pair, apdu.data)


def _select_data(apdu: Apdu) -> bytes:
    """Choose one of the three certificates, which are all empty: § 7.2.5."""
    _require(apdu, 0x0004, 0x0104, 0x0204)
    if apdu.data != tlv.encode(0x60, tlv.encode(0x5C, b"\x7f\x21")):
        raise Refusal(Sw.WRONG_DATA)
    return b""


def _require(apdu: Apdu, *parameters: int) -> None:
    if apdu.parameters not in parameters:
        raise Refusal(Sw.WRONG_PARAMETERS)


def _slot(members: tlv.Members) -> Slot:
    named = [slot for tag, slot in _TEMPLATES.items() if tag in members]
    if len(named) != 1:
        raise Refusal(Sw.WRONG_DATA)
    return named[0]


def _public_key(parts: openpgp.Parts) -> bytes:
    return tlv.encode(_PUBLIC_KEY, b"".join(tlv.encode(*each) for each in sorted(parts.items())))


@contextlib.contextmanager
def _as_wrong_data() -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise Refusal(Sw.WRONG_DATA) from None
