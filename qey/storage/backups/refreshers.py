"""Remembers the computers that may refresh their backup with neither the PIN nor a touch.

Each has a random secret, of which the key keeps a hash. That hash also covers the recovery code's
name and the size of the ring, so a new code, a first PIN or a stronger protection ends the right.
"""

import hashlib
import hmac

from qey.storage.medium.vital import VitalFiles, VitalRecord
from qey.storage.secrets.recovery_codes import RecoveryCodes

_MOST = 8
_TERMS_SIZE = 8


class Refreshers:
    def __init__(self, vital: VitalFiles, recovery_codes: RecoveryCodes) -> None:
        self._vital = vital
        self._recovery_codes = recovery_codes

    def __len__(self) -> int:
        return len(self._valid())

    def hashes(self) -> list[bytes]:
        return [each[_TERMS_SIZE:] for each in self._valid()]

    def admits(self, secret: bytes) -> bool:
        offered = self._terms() + hashlib.sha256(secret).digest()
        return any(hmac.compare_digest(offered, each) for each in self._valid())

    def added_to(self, record: VitalRecord, secret_hash: bytes) -> VitalRecord:
        """Give a computer the right, in place of the one that has had it longest if need be."""
        new = self._terms() + secret_hash
        others = [each for each in self._valid() if each != new]
        return record._replace(refreshers=(*others, new)[-_MOST:])

    def end_all(self) -> None:
        self._vital.save(self._vital.record._replace(refreshers=()))

    def _valid(self) -> list[bytes]:
        return [each for each in self._vital.record.refreshers if each.startswith(self._terms())]

    def _terms(self) -> bytes:
        secrets = len(self._vital.record.ring).to_bytes(2)
        return hashlib.sha256(secrets + (self._recovery_codes.name or b"")).digest()[:_TERMS_SIZE]
