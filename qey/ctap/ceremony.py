"""Holds the steps that makeCredential (§ 6.1.2) and getAssertion (§ 6.2.2) have in common."""

from enum import IntFlag
from typing import Any, NamedTuple

from qey.ctap import cbor, verification
from qey.ctap.context import Context
from qey.ctap.params import Params, PinAuth
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import Permission, Token
from qey.device.owner import Action, Approval
from qey.storage.contents.credential import Found, Origin


class Flag(IntFlag):
    """Names the bits in the flags of authenticator data (WebAuthn § 6.1)."""

    USER_PRESENT = 0x01
    USER_VERIFIED = 0x04
    BACKUP_ELIGIBLE = 0x08
    BACKED_UP = 0x10
    ATTESTED_CREDENTIAL_DATA = 0x40
    EXTENSION_DATA = 0x80


class Options(NamedTuple):
    rk: bool | None
    up: bool | None
    uv: bool | None

    @classmethod
    def parse(cls, options: Params) -> "Options":
        return cls(
            rk=options.optional("rk", bool),
            up=options.optional("up", bool),
            uv=options.optional("uv", bool),
        )


def answer_empty_pin_auth(context: Context, auth: PinAuth, step: Step) -> None:
    """Collect a touch and end the request, if its pinUvAuthParam is empty.

    That is how a platform asks for a mere touch.
    """
    if auth.param == b"":
        context.require_touch(Approval(Action.SELECT), Status.OPERATION_DENIED, step(2))
        status = Status.PIN_INVALID if context.store.pin.is_set else Status.PIN_NOT_SET
        raise CtapError(status, "an empty pinUvAuthParam asks only for a touch", step(3))


def check_pin_protocol(context: Context, auth: PinAuth, step: Step) -> None:
    if auth.param is not None:
        context.protocol(auth.protocol, step)


def wants_built_in_uv(context: Context, options: Options, auth: PinAuth, step: Step) -> bool:
    """Return the "uv" option, which a pinUvAuthParam overrides."""
    wanted = bool(options.uv) and auth.param is None
    if wanted and not context.has_built_in_uv:
        raise CtapError(Status.INVALID_OPTION, "the key has no built-in user verification", step)
    return wanted


def enforce_always_uv(context: Context, auth: PinAuth, step: Step) -> bool:
    """Return whether the "uv" option is to be treated as true."""
    if not context.store.policy.always_uv:
        return False
    if not context.protected:
        raise CtapError(Status.PUAT_REQUIRED, "alwaysUv is on, and no PIN is set", step)
    if auth.param is None and not context.has_built_in_uv:
        raise CtapError(Status.PUAT_REQUIRED, "alwaysUv is on, so this needs the PIN", step)
    return auth.param is None


def verify_token(
    context: Context,
    auth: PinAuth,
    client_data_hash: bytes,
    rp_id_hash: bytes,
    permission: Permission,
    step: Step,
) -> Token | None:
    """Check the request's token, tie it to this RP, and return it.

    None leaves the "uv" bit false.
    """
    if auth.param is None or not context.protected:
        return None
    token = context.authorize(auth, client_data_hash, permission, step)
    token.require_scope(rp_id_hash, step)
    token.rp_id_hash = rp_id_hash
    return token


def verify_on_the_key(context: Context, approval: Approval, step: Step) -> None:
    try:
        verification.perform_built_in_uv(context, approval, step)
    except CtapError as error:
        if error.status != Status.UV_BLOCKED:
            raise
        raise CtapError(Status.PUAT_REQUIRED, "the PIN must come from the computer", step) from None


def unlock(context: Context, step: Step) -> None:
    """Get the PIN on the screen to open what is sealed, or refuse if there is no screen.

    This verifies nobody, so the request's flags and hmac-secret stay.
    """
    if not context.has_built_in_uv:
        raise CtapError(Status.PUAT_REQUIRED, "the key is locked until it gets its PIN", step)
    verify_on_the_key(context, Approval(Action.UNLOCK), step)


def collect_user_presence(context: Context, approval: Approval, step: Step) -> None:
    context.require_touch(approval, Status.OPERATION_DENIED, step)
    spend_token(context)


def spend_token(context: Context) -> None:
    if context.state.token:
        context.state.token.consume()


def backup_flags(context: Context, found: Found) -> int:
    """Return the flags that say if a credential can be and is backed up (WebAuthn § 6.1.3)."""
    if found.credential.origin is not Origin.CTAP2:
        return 0
    return Flag.BACKUP_ELIGIBLE | context.device.is_backed_up(found) * Flag.BACKED_UP


def authenticator_data(
    rp_id_hash: bytes,
    *,
    present: bool,
    verified: bool,
    backup: int = 0,
    count: int = 0,
    attested: bytes = b"",
    extensions: dict[str, Any],
) -> bytes:
    """Assemble the authenticator data, which a signature covers (WebAuthn § 6.1)."""
    flags = (
        present * Flag.USER_PRESENT
        | verified * Flag.USER_VERIFIED
        | backup
        | bool(attested) * Flag.ATTESTED_CREDENTIAL_DATA
        | bool(extensions) * Flag.EXTENSION_DATA
    )
    outputs = cbor.encode(extensions) if extensions else b""
    return rp_id_hash + bytes([flags]) + count.to_bytes(4) + attested + outputs
