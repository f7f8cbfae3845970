"""Connects to the chip, keeps its sessions, and turns its errors into sentences."""

import contextlib
from collections.abc import Iterator

from tpm2_pytss import (
    ESAPI,
    ESYS_TR,
    TPM2_ALG,
    TPM2_CAP,
    TPM2_RC,
    TPM2_SE,
    TPM2_SU,
    TPMA_SESSION,
    TPMT_SYM_DEF,
    TCTILdr,
    TSS2_Exception,
)

from qey.process import SUPERVISOR
from qey.storage.errors import TpmError

# Which way a command's first parameter is encrypted.
IN_THE_CLEAR, TO_THE_CHIP, FROM_THE_CHIP = 0, TPMA_SESSION.DECRYPT, TPMA_SESSION.ENCRYPT

_LAYER, _TCTI_LAYER = 0xFF0000, 0x0A0000
_HANDLES_AT_ONCE = 64


@contextlib.contextmanager
def connect(tcti: str) -> Iterator["Bus"]:
    try:
        with TCTILdr.parse(tcti) as transport, ESAPI(transport) as tpm:
            tpm.startup(TPM2_SU.CLEAR)  # which does nothing if the kernel has done it
            with contextlib.closing(Bus(tpm)) as bus:
                yield bus
    except TSS2_Exception as error:
        if error.rc & _LAYER == _TCTI_LAYER:
            raise TpmError.silent(tcti) from None
        raise TpmError(f"The TPM has failed ({error}); replug the key.") from None


def is_refusal(error: TSS2_Exception) -> bool:
    """Tell whether the chip itself said no for good. A warning, as of no room, is not that."""
    is_warning = error.rc & (TPM2_RC.FMT1 | TPM2_RC.WARN) == TPM2_RC.WARN
    return not (error.rc & _LAYER or is_warning)


class Bus:
    def __init__(self, tpm: ESAPI) -> None:
        self.tpm = tpm
        self._loaded: list[ESYS_TR] = []

    def flush_later(self, handle: ESYS_TR) -> ESYS_TR:
        self._loaded.append(handle)
        return handle

    def flush(self, handle: ESYS_TR) -> None:
        """Release a handle now, since a chip may have room for only three sessions."""
        self._loaded.remove(handle)
        self.tpm.flush_context(handle)

    def close(self) -> None:
        with contextlib.suppress(TSS2_Exception):
            while self._loaded:
                self.flush(self._loaded[-1])

    def session(
        self, kind: TPM2_SE, salted_to: ESYS_TR, bound_to: ESYS_TR = ESYS_TR.NONE
    ) -> ESYS_TR:
        """Start a session. If it is salted, only the chip with that key can join or read it."""
        cipher = TPMT_SYM_DEF.parse("aes128cfb")
        started = self.tpm.start_auth_session(salted_to, bound_to, kind, cipher, TPM2_ALG.SHA256)
        return self.flush_later(started)

    def using(self, session: ESYS_TR, encrypted: int = IN_THE_CLEAR) -> ESYS_TR:
        SUPERVISOR.alive()  # set-up on a slow chip outlasts the watchdog
        self.tpm.trsess_set_attributes(session, TPMA_SESSION.CONTINUESESSION | encrypted)
        return session

    def handles(self, first: int) -> list[int]:
        """List the handles in use that are of the same type as ``first``."""
        found: list[int] = []
        more = True
        while more:
            start = found[-1] + 1 if found else first
            more, answer = self.tpm.get_capability(TPM2_CAP.HANDLES, start, _HANDLES_AT_ONCE)
            found += map(int, answer.data.handles)
        return found

    def fact(self, tag: int) -> int:
        """Read one of the chip's TPM properties."""
        SUPERVISOR.alive()
        _, answer = self.tpm.get_capability(TPM2_CAP.TPM_PROPERTIES, tag)
        return int(answer.data.tpmProperties[0].value)
