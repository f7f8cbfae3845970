"""Keeps the pinUvAuthToken and its state (§§ 6.5.2.1 and 6.5.3.2)."""

import os
from enum import IntFlag

from qey.ctap.pin_protocols import PinProtocol
from qey.ctap.status import CtapError, Status, Step

INITIAL_USAGE_TIME_LIMIT = 30.0
MAX_USAGE_TIME_PERIOD = 600.0
# Begins what a token authenticates for largeBlobs and config, to keep it apart: § 6.5.8.
MESSAGE_PREFIX = b"\xff" * 32


class Permission(IntFlag):
    MAKE_CREDENTIAL = 0x01
    GET_ASSERTION = 0x02
    CREDENTIAL_MANAGEMENT = 0x04
    BIO_ENROLLMENT = 0x08
    LARGE_BLOB_WRITE = 0x10
    AUTHENTICATOR_CONFIG = 0x20
    PERSISTENT_READ_ONLY = 0x40
    # Never on the wire: what lets getPinToken's token use the prototype command (§ 6.13).
    CREDENTIAL_MANAGEMENT_PREVIEW = 0x80


DEFINED_PERMISSIONS = 0x7F


class Token:
    """Holds the token that is in use, with its permissions and its time limits.

    A PIN proves no presence, so its userPresent flag is always false.

    Its userVerified flag is cleared only together with the permissions that look at it, so the
    permissions stand for both.
    """

    def __init__(
        self, protocol: PinProtocol, permissions: Permission, rp_id_hash: bytes | None, now: float
    ) -> None:
        self.value = os.urandom(32)
        self.rp_id_hash = rp_id_hash
        self._protocol = protocol
        self._permissions = permissions
        self._issued = now
        self._used = False

    def expired(self, now: float) -> bool:
        limit = MAX_USAGE_TIME_PERIOD if self._used else INITIAL_USAGE_TIME_LIMIT
        return now - self._issued >= limit

    def authorize(
        self,
        protocol: PinProtocol,
        message: bytes,
        signature: bytes,
        any_of: Permission,
        step: Step,
    ) -> None:
        if protocol is not self._protocol or not protocol.verify(self.value, message, signature):
            raise CtapError(
                Status.PIN_AUTH_INVALID, "pinUvAuthParam was not made with the token in use", step
            )
        if not self._permissions & any_of:
            raise CtapError(
                Status.PIN_AUTH_INVALID, "the token lacks the permission, or has spent it", step
            )
        self._used = True

    def require_scope(self, rp_id_hash: bytes | None, step: Step) -> None:
        """Refuse a token that is tied to another RP, or to any if all RPs (None) are at stake."""
        if self.rp_id_hash not in (None, rp_id_hash):
            raise CtapError(Status.PIN_AUTH_INVALID, "the token is tied to another RP", step)

    def consume(self) -> None:
        """Take away every permission but that for large blobs, as a touch does.

        The specification calls this clearUserVerifiedFlag() and
        clearPinUvAuthTokenPermissionsExceptLbw().
        """
        self._permissions &= Permission.LARGE_BLOB_WRITE
