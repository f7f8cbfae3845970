"""Answers the messages of CTAP1, which is U2F.

Section numbers are those of FIDO U2F Raw Message Formats 1.2.
"""

import os
from enum import IntEnum

from qey.crypto.algorithms import ES256, ESP256, P256, SEED_SIZE
from qey.ctap import purposes, workarounds
from qey.ctap.context import Context
from qey.ctap.status import Refusal, Step
from qey.device.owner import Action, Approval
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential, Origin
from qey.storage.contents.ids import ID_SIZE

_FRAMING, STATUS_CODES = Step("3.1 of U2F"), Step("3.3 of U2F")
_UNCOMPRESSED_POINT, _RESERVED_IN_REGISTRATION = b"\x04", b"\x05"


class Instruction(IntEnum):
    U2F_REGISTER = 0x01
    U2F_AUTHENTICATE = 0x02
    U2F_VERSION = 0x03


class Control(IntEnum):
    """Names the values of an authentication's control byte (§ 5.1)."""

    ENFORCE_USER_PRESENCE_AND_SIGN = 0x03
    CHECK_ONLY = 0x07
    DONT_ENFORCE_USER_PRESENCE_AND_SIGN = 0x08


class StatusWord(IntEnum):
    """Names the status words of § 3.3, and three more from ISO 7816-4."""

    NO_ERROR = 0x9000
    WRONG_LENGTH = 0x6700
    CONDITIONS_NOT_SATISFIED = 0x6985
    COMMAND_NOT_ALLOWED = 0x6986
    WRONG_DATA = 0x6A80
    INCORRECT_P1_P2 = 0x6A86
    INS_NOT_SUPPORTED = 0x6D00
    CLA_NOT_SUPPORTED = 0x6E00
    NO_PRECISE_DIAGNOSIS = 0x6F00


class ApduError(Refusal):
    """Refuses a request of U2F, with a ``StatusWord``."""


def process(context: Context, apdu: bytes) -> bytes:
    """Return the response data of a command APDU."""
    if len(apdu) < 4:
        raise ApduError(StatusWord.WRONG_LENGTH, "the header is cut short", _FRAMING)
    cla, instruction, control = apdu[:3]
    if cla != 0:
        raise ApduError(StatusWord.CLA_NOT_SUPPORTED, "the class byte is not 0", STATUS_CODES)
    if instruction not in list(Instruction):
        raise ApduError(StatusWord.INS_NOT_SUPPORTED, "the instruction is unknown", STATUS_CODES)
    if instruction != Instruction.U2F_VERSION and context.store.policy.always_uv:
        raise ApduError(StatusWord.COMMAND_NOT_ALLOWED, "alwaysUv turns U2F off", Step("7.2.4")(2))
    data = _request_data(apdu[4:])
    if instruction == Instruction.U2F_REGISTER:
        return _register(context, data)
    if instruction == Instruction.U2F_AUTHENTICATE:
        return _authenticate(context, control, data)
    return _version(data)


def _request_data(body: bytes) -> bytes:
    """Return the data of an APDU with short or extended lengths, with or without Le (§ 3.1).

    Some clients spell out an Lc of 0.
    """
    extended = len(body) > 2 and body[0] == 0
    lc_size, le_size = (3, 2) if extended else (1, 1)
    if len(body) in (0, lc_size):  # nothing, or Le alone
        return b""
    end = lc_size + int.from_bytes(body[:lc_size])
    if len(body) not in (end, end + le_size):
        raise ApduError(StatusWord.WRONG_LENGTH, "the data is not as long as Lc says", _FRAMING)
    return body[lc_size:end]


def _register(context: Context, data: bytes) -> bytes:
    from qey.crypto.attestation import attest_once  # X.509 would slow every start

    step = Step("4.1 of U2F")
    if len(data) != 64:
        raise ApduError(StatusWord.WRONG_LENGTH, "the data is not 64 bytes long", step)
    challenge, application = data[:32], data[32:]
    if purposes.of_rp(application) != Purpose.SIGN_IN:
        raise ApduError(StatusWord.WRONG_DATA, "the RP id is for another purpose", purposes.step)
    selects = workarounds.only_collects_a_touch(application)
    approval = Approval(Action.SELECT) if selects else Approval(Action.REGISTER, application)
    _require_touch(context, approval, data, Step("4.2 of U2F"))

    credential = Credential(os.urandom(SEED_SIZE), ES256, origin=Origin.U2F)
    if selects:
        handle = os.urandom(ID_SIZE)
    else:
        handle = context.store.credentials.vault_to_write().wrap(credential, application).id
        context.store.counter.note_counting_id()
    point = P256.private_key(credential.seed).public_key().public_numbers()
    public_key = _UNCOMPRESSED_POINT + point.x.to_bytes(32) + point.y.to_bytes(32)
    certificate, signature = attest_once(b"\0" + application + challenge + handle + public_key)
    sized_handle = bytes([len(handle)]) + handle
    return _RESERVED_IN_REGISTRATION + public_key + sized_handle + certificate + signature


def _authenticate(context: Context, control: int, data: bytes) -> bytes:
    """Sign with a key handle, or only say whether it is this key's (§ 5.1).

    U2F verifies no user, so credProtect hides from it what it hides from CTAP2.
    """
    step = Step("5.1 of U2F")
    if len(data) < 65 or len(data) != 65 + data[64]:
        raise ApduError(StatusWord.WRONG_LENGTH, "the key handle's length is wrong", step)
    if control not in list(Control):
        raise ApduError(StatusWord.INCORRECT_P1_P2, "the control byte is unknown", step)
    challenge, application, handle = data[:32], data[32:64], data[65:]
    found = context.first_listed([handle], application, Purpose.SIGN_IN, verified=False)
    if found is None and context.vault().recognize([handle], application):
        raise ApduError(StatusWord.COMMAND_NOT_ALLOWED, "the key is locked", step)
    if found is None or found.credential.algorithm not in (ES256, ESP256):
        raise ApduError(StatusWord.WRONG_DATA, "the key handle is not one that U2F may use", step)
    if control == Control.CHECK_ONLY:
        raise ApduError(
            StatusWord.CONDITIONS_NOT_SATISFIED, "this is how check-only says yes", step
        )
    present = control == Control.ENFORCE_USER_PRESENCE_AND_SIGN
    if present:
        _require_touch(context, Approval(Action.SIGN_IN, application), data, step)

    state = bytes([present]) + context.store.counter.for_signature(found.credential).to_bytes(4)
    return state + context.key_pair(found.credential).sign(application + state + challenge)


def _version(data: bytes) -> bytes:
    if data:
        raise ApduError(StatusWord.WRONG_LENGTH, "U2F_VERSION takes no data", Step("6.1 of U2F"))
    return b"U2F_V2"


def _require_touch(context: Context, approval: Approval, data: bytes, step: Step) -> None:
    """Refuse until the key has been touched for this request.

    U2F never waits: the client repeats its request until the touch has come.
    """
    if not context.caller.poll_touch(approval, data):
        raise ApduError(StatusWord.CONDITIONS_NOT_SATISFIED, "the key is not touched yet", step)
    context.state.last_touch.note(approval.action)
