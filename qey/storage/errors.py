"""Defines the exceptions by which the store refuses."""

from qey.errors import QeyError, too_new

RESCUE = "save what is intact in a backup, and then restore to a new card or directory"
START_ANEW = "restore a backup to a newly flashed card, or a new directory."


class StoreError(QeyError):
    """Reports that the store cannot be read or written.

    Nothing that depends on it may be reported as done.
    """


class StoreFull(StoreError):
    """Reports that there is no room, on the card or under the limit on passkeys."""


class StoreBusy(StoreError):
    """Reports that another process holds the store."""


class WrongProtection(StoreError):
    """Reports that the settings give a device key to a store that is in use without one."""


class RingFull(StoreError):
    """Reports that the key has as many secrets as it can have."""


class StoreDamaged(StoreError):
    """Reports that what was read is not what was written."""


class TpmError(StoreError):
    """Reports that the TPM is missing, has failed, or is not the key's."""

    @classmethod
    def silent(cls, tcti: str) -> "TpmError":
        return TpmSilent(f"The TPM does not answer at {tcti}; check that it is fitted, and replug.")


class TpmSilent(TpmError):
    """Reports that no TPM answers."""


class TpmUnfit(TpmError):
    """Reports that the TPM answers, but cannot guard a PIN."""


class TpmInUse(TpmError):
    """Reports that the TPM holds something else, which only the owner may have destroyed."""


class Locked(Exception):
    """Reports that a secret is sealed, and the PIN has not been given since the key started."""


def require_known_format(version: int, newest: int, what: object) -> None:
    if version > newest:
        raise StoreError(too_new(what, version, newest))
