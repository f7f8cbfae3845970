"""A key whose store or settings are bad. It says why, lets a backup out, and signs nothing."""

import contextlib
from enum import IntEnum

from qey import AAGUID
from qey.ctap import cbor, client_pin, get_info, u2f
from qey.ctap.commands import Command
from qey.ctap.params import Params, Reply
from qey.ctap.status import STATUS_CODES, CtapError, Status
from qey.ctap.u2f import ApduError, StatusWord
from qey.ctap.vendor import status
from qey.device.device import Condition
from qey.device.owner import Caller
from qey.shared import wire

_PIN, _VENDOR = client_pin.Subcommand, wire.Subcommand
_ALWAYS = {Command.authenticatorGetInfo, Command.authenticatorSelection}
_QUESTIONS = {_VENDOR.getStatus, _VENDOR.diagnose}
_BACKUP = {_VENDOR.backupBegin, _VENDOR.backupRead, _VENDOR.backupSaved}
# By command: the member that names the subcommand, and the subcommands that a rescue needs.
_FOR_A_RESCUE: dict[Command, tuple[IntEnum, set[int]]] = {
    Command.authenticatorClientPIN: (
        client_pin.Member.subCommand,
        {*_PIN} - {_PIN.setPIN},  # a PIN that must be changed gives no token until it has been
    ),
    Command.qeyVendor: (
        wire.Member.subCommand,
        {*_QUESTIONS, *_BACKUP, _VENDOR.lock, _VENDOR.eraseTpm},
    ),
}


def require_rescue(command: Command, params: Params) -> None:
    if command in _ALWAYS:
        return
    if command in _FOR_A_RESCUE:
        member, allowed = _FOR_A_RESCUE[command]
        if params.unsigned(member) in allowed:
            return
    raise CtapError(Status.OTHER, "the key is out of order", STATUS_CODES)


def u2f_refusal() -> ApduError:
    return ApduError(StatusWord.NO_PRECISE_DIAGNOSIS, "the key is out of order", u2f.STATUS_CODES)


class WithoutStore:
    """In place of the authenticator, when not even the vital record can be read."""

    def __init__(self, condition: Condition) -> None:
        self._condition = condition

    def ctap2(self, message: bytes, caller: Caller) -> bytes:
        with contextlib.suppress(CtapError):
            if reply := self._answer(message[0], Params.decode(message[1:])):
                return bytes([Status.OK]) + cbor.encode(reply)
        return bytes([Status.OTHER])

    def u2f(self, apdu: bytes, caller: Caller) -> bytes:
        return u2f_refusal().status.to_bytes(2)

    def _answer(self, command: int, params: Params) -> Reply | None:
        if command == Command.authenticatorGetInfo:
            return {get_info.Response.versions: ["FIDO_2_0"], get_info.Response.aaguid: AAGUID}
        if command == Command.qeyVendor and params.unsigned(wire.Member.subCommand) in _QUESTIONS:
            return status.condition(self._condition)
        return None
