"""A key whose store or settings are bad. It says why, lets a backup out, and signs nothing."""

import contextlib

from qey import AAGUID
from qey.ctap import cbor, client_pin, get_info, u2f
from qey.ctap.commands import Command
from qey.ctap.params import Params, Reply
from qey.ctap.status import STATUS_CODES, CtapError, Status
from qey.ctap.u2f import ApduError, StatusWord
from qey.device.device import Condition
from qey.device.owner import Caller

# The vendor command's own table says which of its subcommands such a key serves.
_ALWAYS = {Command.authenticatorGetInfo, Command.authenticatorSelection, Command.qeyVendor}
# A PIN that must be changed gives no token until it has been, so changePIN is among these.
_PIN_SUBCOMMANDS = {*client_pin.Subcommand} - {client_pin.Subcommand.setPIN}


def require_rescue(command: Command, params: Params) -> None:
    """Refuse every request but those that a diagnosis or a last backup needs."""
    if command in _ALWAYS:
        return
    is_pin = command == Command.authenticatorClientPIN
    if not (is_pin and params.unsigned(client_pin.Member.subCommand) in _PIN_SUBCOMMANDS):
        raise CtapError(Status.OTHER, "the key is out of order", STATUS_CODES)


def u2f_refusal() -> ApduError:
    return ApduError(StatusWord.NO_PRECISE_DIAGNOSIS, "the key is out of order", u2f.STATUS_CODES)


class WithoutStore:
    """Stands in for the authenticator when not even the vital record can be read."""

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
        if command == Command.qeyVendor:
            from qey.ctap.vendor.dispatcher import answer_without_store

            return answer_without_store(self._condition, params)
        return None
