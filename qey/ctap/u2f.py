"""CTAP1/U2F. Section numbers are those of FIDO U2F Raw Message Formats 1.2."""

import os
from enum import IntEnum

from qey.crypto.algorithms import ES256, P256, SEED_SIZE
from qey.ctap import ceremony
from qey.ctap.key import Key
from qey.storage.credential import Credential
from qey.storage.vault import ID_SIZE

_REGISTER, _AUTHENTICATE, _VERSION = 0x01, 0x02, 0x03
_ENFORCE_PRESENCE, _CHECK_ONLY, _SKIP_PRESENCE = 0x03, 0x07, 0x08
_P256_ALGORITHMS = (ES256, -9)


class StatusWord(IntEnum):
    """§ 3.3, and three more from ISO 7816-4."""

    NO_ERROR = 0x9000
    WRONG_LENGTH = 0x6700
    CONDITIONS_NOT_SATISFIED = 0x6985
    COMMAND_NOT_ALLOWED = 0x6986
    WRONG_DATA = 0x6A80
    INCORRECT_P1_P2 = 0x6A86
    INS_NOT_SUPPORTED = 0x6D00
    CLA_NOT_SUPPORTED = 0x6E00
    NO_PRECISE_DIAGNOSIS = 0x6F00


class ApduError(Exception):
    def __init__(self, status: StatusWord) -> None:
        super().__init__(status)
        self.status = status


def process(key: Key, apdu: bytes) -> bytes:
    """Return the response data of a command APDU."""
    if len(apdu) < 4:
        raise ApduError(StatusWord.WRONG_LENGTH)
    cla, instruction, control = apdu[:3]
    if cla != 0:
        raise ApduError(StatusWord.CLA_NOT_SUPPORTED)
    if instruction not in (_REGISTER, _AUTHENTICATE, _VERSION):
        raise ApduError(StatusWord.INS_NOT_SUPPORTED)
    if instruction != _VERSION and key.store.always_uv:  # CTAP 2.1 § 7.2.4
        raise ApduError(StatusWord.COMMAND_NOT_ALLOWED)
    data = _request_data(apdu[4:])
    if instruction == _REGISTER:
        return _register(key, data)
    if instruction == _AUTHENTICATE:
        return _authenticate(key, control, data)
    return _version(data)


def _request_data(body: bytes) -> bytes:
    """§ 3.1: short or extended lengths, with or without Le. Some clients spell out an Lc of 0."""
    extended = len(body) > 2 and body[0] == 0
    lc_size, le_size = (3, 2) if extended else (1, 1)
    if len(body) in (0, lc_size):  # nothing, or Le alone
        return b""
    end = lc_size + int.from_bytes(body[:lc_size])
    if len(body) not in (end, end + le_size):
        raise ApduError(StatusWord.WRONG_LENGTH)
    return body[lc_size:end]


def _register(key: Key, data: bytes) -> bytes:
    """§ 4"""
    from qey.crypto.attestation import attest_once  # X.509 would slow every start

    if len(data) != 64:
        raise ApduError(StatusWord.WRONG_LENGTH)
    challenge, application = data[:32], data[32:]
    _require_touch(key, _REGISTER, data)

    credential = Credential(os.urandom(SEED_SIZE), ES256)
    if application in ceremony.TOUCH_ONLY_RPS:
        handle = os.urandom(ID_SIZE)
    else:
        handle = key.store.ensure_vault().wrap(credential, application)
    point = P256.private_key(credential.seed).public_key().public_numbers()
    public_key = b"\x04" + point.x.to_bytes(32) + point.y.to_bytes(32)
    certificate, signature = attest_once(b"\0" + application + challenge + handle + public_key)
    return b"\x05" + public_key + bytes([len(handle)]) + handle + certificate + signature


def _authenticate(key: Key, control: int, data: bytes) -> bytes:
    """§ 5. U2F verifies no user, so credProtect hides from it what it hides from CTAP2."""
    if len(data) < 65 or len(data) != 65 + data[64]:
        raise ApduError(StatusWord.WRONG_LENGTH)
    if control not in (_ENFORCE_PRESENCE, _CHECK_ONLY, _SKIP_PRESENCE):
        raise ApduError(StatusWord.INCORRECT_P1_P2)
    challenge, application, handle = data[:32], data[32:64], data[65:]
    found = ceremony.first_listed(key, [handle], application, verified=False)
    if found is None or found.credential.algorithm not in _P256_ALGORITHMS:
        raise ApduError(StatusWord.WRONG_DATA)
    if control == _CHECK_ONLY:
        raise ApduError(StatusWord.CONDITIONS_NOT_SATISFIED)
    present = control == _ENFORCE_PRESENCE
    if present:
        _require_touch(key, _AUTHENTICATE, challenge + application)

    state = bytes([present]) + key.store.next_count().to_bytes(4)
    return state + key.key_pair(found.credential).sign(application + state + challenge)


def _version(data: bytes) -> bytes:
    """§ 6.1"""
    if data:
        raise ApduError(StatusWord.WRONG_LENGTH)
    return b"U2F_V2"


def _require_touch(key: Key, instruction: int, parameters: bytes) -> None:
    """U2F never waits: the client repeats its request until the touch has come."""
    if not key.caller.poll_touch(bytes([instruction]) + parameters):
        raise ApduError(StatusWord.CONDITIONS_NOT_SATISFIED)
