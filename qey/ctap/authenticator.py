"""The authenticator's two entry points, and the one place where an exception becomes a status."""

from collections.abc import Callable

from qey.ctap import cbor, u2f
from qey.ctap.authenticator_config import authenticator_config
from qey.ctap.client_pin import client_pin
from qey.ctap.credential_management import credential_management, credential_management_preview
from qey.ctap.get_assertion import get_assertion, get_next_assertion
from qey.ctap.get_info import get_info
from qey.ctap.key import Caller, Environment, Key
from qey.ctap.large_blobs import large_blobs
from qey.ctap.make_credential import make_credential
from qey.ctap.params import Params, Reply
from qey.ctap.reset import reset
from qey.ctap.selection import selection
from qey.ctap.status import CtapError, Status
from qey.ctap.u2f import ApduError, StatusWord
from qey.storage.errors import Locked, StoreError, StoreFull

_WITH_PARAMETERS: dict[int, Callable[[Key, Params], Reply]] = {
    0x01: make_credential,
    0x02: get_assertion,
    0x06: client_pin,
    0x0A: credential_management,
    0x0C: large_blobs,
    0x0D: authenticator_config,
    0x41: credential_management_preview,
}
_WITHOUT_PARAMETERS: dict[int, Callable[[Key], Reply]] = {
    0x04: get_info,
    0x07: reset,
    0x08: get_next_assertion,
    0x0B: selection,
}


class Authenticator:
    def __init__(self, env: Environment) -> None:
        self._key = Key(env)

    def ctap2(self, message: bytes, caller: Caller) -> bytes:
        """Answer a command byte and its CBOR with a status byte and its CBOR."""
        self._key.begin(caller)
        try:
            reply = self._dispatch(message)
            return b"\0" + cbor.encode(reply) if reply else b"\0"
        except CtapError as error:
            status = error.status
        except Locked:
            status = Status.PUAT_REQUIRED
        except Exception as error:
            self._key.forget()  # a listing must not go on with a gap in it
            self._report(error)
            status = Status.KEY_STORE_FULL if isinstance(error, StoreFull) else Status.OTHER
        return bytes([status])

    def u2f(self, apdu: bytes, caller: Caller) -> bytes:
        """Answer a command APDU with a response APDU."""
        self._key.begin(caller)
        try:
            return u2f.process(self._key, apdu) + StatusWord.NO_ERROR.to_bytes(2)
        except ApduError as error:
            return error.status.to_bytes(2)
        except Exception as error:
            self._report(error)
            return StatusWord.NO_PRECISE_DIAGNOSIS.to_bytes(2)

    def _dispatch(self, message: bytes) -> Reply:
        if not message:
            raise CtapError(Status.INVALID_LENGTH)
        command, data = message[0], message[1:]
        if command in _WITH_PARAMETERS:
            return _WITH_PARAMETERS[command](self._key, Params(cbor.decode(data) if data else {}))
        if command in _WITHOUT_PARAMETERS:
            return _WITHOUT_PARAMETERS[command](self._key)
        raise CtapError(Status.INVALID_COMMAND)

    def _report(self, error: Exception) -> None:
        """Only the store's messages are known to hold no secret and no name."""
        if isinstance(error, StoreError):
            self._key.env.report_fault(str(error))
            return
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.filename}, line {frame.lineno}"
        self._key.env.report_fault(f"A request failed with {type(error).__name__} in {where}.")
