"""The authenticator's two entry points, and the one place where an exception becomes a status."""

import importlib
from collections.abc import Callable

from qey.ctap import u2f
from qey.ctap.commands import Command, Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, Reply
from qey.ctap.state import State
from qey.ctap.status import COMMAND_CODES, MESSAGE_ENCODING, STATUS_CODES, CtapError, Status
from qey.ctap.trace import Trace
from qey.ctap.u2f import ApduError, StatusWord
from qey.device.device import Device
from qey.device.owner import Caller
from qey.shared.wire import Refused
from qey.storage.errors import Locked, RingFull, StoreFull

# Each is a module of this package and a name in it. A module loads at its first command, so that
# the boot waits only for those of a sign-in.
HANDLERS = {
    Command.authenticatorMakeCredential: ("make_credential", "HANDLER"),
    Command.authenticatorGetAssertion: ("get_assertion", "HANDLER"),
    Command.authenticatorGetInfo: ("get_info", "HANDLER"),
    Command.authenticatorClientPIN: ("client_pin", "HANDLER"),
    Command.authenticatorReset: ("reset", "HANDLER"),
    Command.authenticatorGetNextAssertion: ("get_assertion", "NEXT_HANDLER"),
    Command.authenticatorCredentialManagement: ("credential_management", "HANDLER"),
    Command.authenticatorSelection: ("selection", "HANDLER"),
    Command.authenticatorLargeBlobs: ("large_blobs", "HANDLER"),
    Command.authenticatorConfig: ("authenticator_config", "HANDLER"),
    Command.prototypeCredentialManagement: ("credential_management", "PROTOTYPE_HANDLER"),
    Command.qeyVendor: ("vendor", "HANDLER"),
}


class Authenticator:
    """The FIDO application. A message becomes a ``Context`` and its ``Params``, and goes to its
    command's handler, which returns a reply or raises.
    """

    def __init__(
        self,
        device: Device,
        max_message_size: int,
        *,
        list_ml_dsa: bool = True,
        trace: Callable[[str], None] | None = None,  # takes one line at a time
    ) -> None:
        self._device = device
        self._state = State(device.clock, max_message_size, list_ml_dsa=list_ml_dsa)
        self._trace = Trace(trace)
        device.on_withdrawal.append(self._state.withdraw_permissions)

    def ctap2(self, message: bytes, caller: Caller) -> bytes:
        """Answer a command byte and its CBOR with a status byte and its CBOR."""
        context = Context(self._device, self._state, caller)
        try:
            reply = self._dispatch(context, message)
            encoded = context.encode(reply)
        except Exception as error:
            refusal = self._refusal(error)
            self._trace.refusal(refusal)
            return bytes([refusal.status])
        self._trace.reply(reply)
        return encoded

    def u2f(self, apdu: bytes, caller: Caller) -> bytes:
        """Answer a command APDU with a response APDU."""
        context = Context(self._device, self._state, caller)
        self._trace.u2f_request(apdu)
        try:
            if self._device.condition.fault:
                from qey.ctap import out_of_order

                raise out_of_order.u2f_refusal()
            data = u2f.process(context, apdu)
        except Exception as error:
            refusal = self._u2f_refusal(error)
            self._trace.refusal(refusal)
            return refusal.status.to_bytes(2)
        self._trace.u2f_reply(data)
        return data + StatusWord.NO_ERROR.to_bytes(2)

    def _dispatch(self, context: Context, message: bytes) -> Reply:
        if not message:
            raise CtapError(Status.INVALID_LENGTH, "the message is empty", MESSAGE_ENCODING)
        if message[0] not in HANDLERS:
            self._trace.unknown_request(message[0])
            raise CtapError(Status.INVALID_COMMAND, "the command is not supported", COMMAND_CODES)
        command = Command(message[0])
        module, name = HANDLERS[command]
        handler: Handler = getattr(importlib.import_module(f"qey.ctap.{module}"), name)
        try:
            params = Params.decode(message[1:] if handler.members else b"")
        except CtapError:
            self._trace.request(command, handler, {})
            raise
        self._trace.request(command, handler, params.map)
        if self._device.condition.fault:
            from qey.ctap import out_of_order

            out_of_order.require_rescue(command, params)
        return handler.run(context, params)

    def _refusal(self, error: Exception) -> CtapError:
        if isinstance(error, CtapError):
            return error
        if isinstance(error, Locked):
            return CtapError(
                Status.PUAT_REQUIRED, "the key is locked until it gets its PIN", STATUS_CODES
            )
        if isinstance(error, RingFull):
            return CtapError(Refused.NO_MORE_SECRETS, "the ring is full", STATUS_CODES)
        self._device.report_failure(error)
        if isinstance(error, StoreFull):
            return CtapError(Status.KEY_STORE_FULL, "the store is full", STATUS_CODES)
        return CtapError(Status.OTHER, "the key has a fault, which its log names", STATUS_CODES)

    def _u2f_refusal(self, error: Exception) -> ApduError:
        if isinstance(error, ApduError):
            return error
        self._device.report_failure(error)
        return ApduError(
            StatusWord.NO_PRECISE_DIAGNOSIS,
            "the key has a fault, which its log names",
            u2f.STATUS_CODES,
        )
