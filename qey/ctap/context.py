"""Gives a command the device, the application's state and its caller."""

from collections.abc import Iterable
from typing import TypeVar

from qey.crypto import selftest
from qey.crypto.algorithms import ALGORITHMS, KeyPair
from qey.ctap import cbor
from qey.ctap.params import PinAuth, Reply
from qey.ctap.pin_protocols import PinProtocol
from qey.ctap.state import STATE_TIMEOUT, Cursor, State
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import Permission, Token
from qey.device.device import Device
from qey.device.owner import Approval, Caller, Declined
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential, CredProtect, Found
from qey.storage.contents.vault import Vault
from qey.storage.errors import StoreDamaged

T = TypeVar("T")


class Context:
    """Joins one request's caller to the device and to the application's state.

    It also gives the device's answers the status codes of CTAP.
    """

    def __init__(self, device: Device, state: State, caller: Caller) -> None:
        self.device = device
        self.store = device.store
        self.state = state
        self.caller = caller
        state.expire()
        self._last_cursor = state.take_cursor(caller.channel)  # gone, unless it is resumed

    @property
    def protected(self) -> bool:
        """Tell whether the key is "protected by some form of user verification" (§ 5)."""
        return self.store.pin.is_set

    @property
    def has_built_in_uv(self) -> bool:
        """Tell whether the key has its own entry for a PIN that is set."""
        return self.caller.display is not None and self.store.pin.is_set

    def vault(self) -> Vault:
        return self.store.credentials.vault()

    def first_listed(
        self,
        ids: Iterable[bytes],
        rp_id_hash: bytes,
        purpose: Purpose,
        *,
        verified: bool,
        held_only: bool = False,
    ) -> Found | None:
        """Find this key's first id for this RP and purpose that credProtect does not hide.

        An id that the store cannot look up does not stop the others, but is never called absent.
        A passkey that has no row comes after all others, and with ``held_only`` it does not count.
        """
        vault, damage, without_row = self.vault(), None, None
        for credential_id in ids:
            try:
                found = vault.find(credential_id, rp_id_hash)
            except StoreDamaged as error:
                damage = error
                continue
            if found is None or found.credential.purpose != purpose:
                continue
            if verified or found.credential.cred_protect < CredProtect.REQUIRED:
                if found.passkey or not found.credential.discoverable:
                    return found
                without_row = without_row or found
        if damage:
            raise damage
        return None if held_only else without_row

    def key_pair(self, credential: Credential) -> KeyPair:
        algorithm = ALGORITHMS[credential.algorithm]
        selftest.require(algorithm, self.device.engine)
        return algorithm.expand(self.device.engine, credential.seed)

    def encode(self, reply: Reply) -> bytes:
        """Encode a reply as a message, and refuse if it is too long.

        A command that stores something tries this first.
        """
        message = bytes([Status.OK]) + (cbor.encode(reply) if reply else b"")
        if len(message) > self.state.max_message_size:
            self.forget()  # a listing must not go on with a gap in it
            raise CtapError(
                Status.REQUEST_TOO_LARGE, "the reply would not fit one message", Step("11.2.4")
            )
        return message

    # Evidence of user interaction

    def require_touch(self, approval: Approval, timeout_status: Status, step: Step) -> None:
        self.answered(self.caller.wait_for_touch(approval), timeout_status, step)
        self.state.last_touch.note(approval.action)

    def require_consent_to_pin(self, approval: Approval, step: Step, *, at_stake: bool) -> None:
        """Ask for a touch before taking a PIN from the platform.

        A key with no display asks only if much is at stake.
        """
        if self.caller.display or at_stake:
            self.require_touch(approval._replace(for_pin=True), Status.OPERATION_DENIED, step)

    def confirm_on_screen(self, approval: Approval, step: Step) -> None:
        """Ask for a press, if the key has a screen.

        What destroys has a page and a press of its own, whatever the token allows.
        """
        if self.caller.display:
            self.require_touch(approval, Status.USER_ACTION_TIMEOUT, step)

    def answered(self, answer: T | Declined, timeout_status: Status, step: Step) -> T:
        """Return the owner's answer, or refuse if they declined or the host has cancelled."""
        if self.caller.cancelled:
            raise CtapError(
                Status.KEEPALIVE_CANCEL, "the host cancelled the request", Step("11.2.9.1.5")
            )
        if answer is Declined.TIMED_OUT:
            raise CtapError(timeout_status, "the key was not touched in time", step)
        if answer is Declined.ON_THE_COMPUTER:
            raise CtapError(Status.UV_BLOCKED, "the owner would rather use the computer", step)
        if answer is Declined.NO_TRY_LEFT:
            raise CtapError(Status.UV_BLOCKED, "the PIN was wrong too often", step)
        if isinstance(answer, Declined):
            raise CtapError(Status.OPERATION_DENIED, "the owner declined", step)
        return answer

    # PIN/UV auth

    def protocol(self, number: int | None, step: Step) -> PinProtocol:
        if number is None:
            raise CtapError(Status.MISSING_PARAMETER, "pinUvAuthProtocol is missing", step)
        if number not in self.state.protocols:
            raise CtapError(Status.INVALID_PARAMETER, "pinUvAuthProtocol is neither 1 nor 2", step)
        return self.state.protocols[number]

    def authorize(self, auth: PinAuth, message: bytes, any_of: Permission, step: Step) -> Token:
        """Check a pinUvAuthParam against the token in use, and the token's permissions."""
        signature = auth.required(step)
        protocol = self.protocol(auth.protocol, step)
        if self.state.token is None:
            raise CtapError(Status.PIN_AUTH_INVALID, "no token is in use, or it has expired", step)
        self.state.token.authorize(protocol, message, signature, any_of, step)
        return self.state.token

    def has_persistent_token(self, auth: PinAuth, message: bytes, step: Step) -> bool:
        """Tell whether a pinUvAuthParam was made with CTAP 2.3's token for reading passkeys."""
        signature = auth.required(step)
        protocol = self.protocol(auth.protocol, step)
        store = self.store
        if store.pin.locked:
            raise CtapError(Status.PUAT_REQUIRED, "the key is locked until it gets its PIN", step)
        token = store.credentials.persistent_token() if store.pin.retries > 0 else None
        return token is not None and protocol.verify(token, message, signature)

    # Stateful commands

    def remember(self, state: object, token: Token | None = None) -> None:
        """Keep state for the next command, for no longer than the token that allowed it lasts."""
        self._last_cursor = None  # the state may hold this context, and so every earlier one
        deadline, changes = self.device.clock() + STATE_TIMEOUT, self.device.changes
        self.state.keep_cursor(self.caller.channel, Cursor(state, deadline, token, changes))

    def forget(self) -> None:
        self.state.take_cursor(self.caller.channel)

    def resume(self, kind: type[T]) -> T | None:
        cursor = self._last_cursor
        if cursor is None or not isinstance(cursor.state, kind):
            return None
        if cursor.changes != self.device.changes or cursor.token not in (None, self.state.token):
            return None
        self.remember(cursor.state, cursor.token)
        return cursor.state
