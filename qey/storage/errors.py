"""How the store refuses."""

from qey.errors import QeyError, too_new

RESCUE = "save what is intact with qey backup, and restore that to a new card or directory"
START_ANEW = "restore a backup to a newly flashed card, or a new directory."


class StoreError(QeyError):
    """The store cannot be read or written. Nothing that depends on it may be reported done."""


class StoreFull(StoreError):
    """There is no room, on the card or under the limit on passkeys."""


class StoreBusy(StoreError):
    """Another process holds it."""


class WrongProtection(StoreError):
    """The settings give a device key to a store that is in use without one."""


class RingFull(StoreError):
    """The key has as many secrets as it can have."""


class StoreDamaged(StoreError):
    """What was read is not what was written."""


class TpmError(StoreError):
    """The chip is missing, has failed, or is not the key's."""

    @classmethod
    def silent(cls, tcti: str) -> "TpmError":
        return TpmSilent(f"The TPM does not answer at {tcti}; check that it is fitted, and replug.")


class TpmSilent(TpmError):
    """No chip answers."""


class TpmUnfit(TpmError):
    """The chip answers, but cannot guard a PIN."""


class TpmInUse(TpmError):
    """The chip holds something else, which only the owner may have destroyed."""


class Locked(Exception):
    """The credential secret is sealed, and the PIN has not been given since the key started."""


def require_known_format(version: int, newest: int, what: object) -> None:
    if version > newest:
        raise StoreError(too_new(what, version, newest))
