"""Answers authenticatorClientPIN (§ 6.5.5), which sets and checks the PIN and issues tokens."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from qey.ctap import purposes, verification
from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, Reply, hash_rp_id, spec_name
from qey.ctap.pin_protocols import PinProtocol, SharedSecret
from qey.ctap.status import COMMAND_CODES, CtapError, Status, Step
from qey.ctap.token import DEFINED_PERMISSIONS, MAX_USAGE_TIME_PERIOD, Permission, Token
from qey.ctap.verification import require_attempt_left, require_consent_to_try
from qey.device.owner import MAKING, Action, Approval
from qey.shared.kinds import NO_SITE, Purpose
from qey.shared.limits import PIN_HASH_SIZE, pin_flaw

T = TypeVar("T")

_PADDED_PIN_SIZE = 64
_FOR_ONE_RP = Permission.MAKE_CREDENTIAL | Permission.GET_ASSERTION
_LIFETIME = f"for {MAX_USAGE_TIME_PERIOD / 60:.0f} min"
_ACTIONS = {  # the most far-reaching first
    Permission.CREDENTIAL_MANAGEMENT: Action.MANAGE,
    Permission.AUTHENTICATOR_CONFIG: Action.CONFIGURE,
    Permission.PERSISTENT_READ_ONLY: Action.LIST,
    Permission.MAKE_CREDENTIAL: Action.REGISTER,
    Permission.GET_ASSERTION: Action.SIGN_IN,
    Permission.LARGE_BLOB_WRITE: Action.WRITE_BLOBS,
}


class Member(IntEnum):
    pinUvAuthProtocol = 0x01
    subCommand = 0x02
    keyAgreement = 0x03
    pinUvAuthParam = 0x04
    newPinEnc = 0x05
    pinHashEnc = 0x06
    permissions = 0x09
    rpId = 0x0A


class Subcommand(IntEnum):
    getPINRetries = 0x01
    getKeyAgreement = 0x02
    setPIN = 0x03
    changePIN = 0x04
    getPinToken = 0x05
    getPinUvAuthTokenUsingUvWithPermissions = 0x06
    getUVRetries = 0x07
    getPinUvAuthTokenUsingPinWithPermissions = 0x09


class Response(IntEnum):
    keyAgreement = 0x01
    pinUvAuthToken = 0x02
    pinRetries = 0x03
    powerCycleState = 0x04
    uvRetries = 0x05


class Request(NamedTuple):
    subcommand: int
    protocol: int | None
    key_agreement: dict[Any, Any] | None
    auth_param: bytes | None
    new_pin_enc: bytes | None
    pin_hash_enc: bytes | None
    permissions: int | None
    rp_id: str | None

    @classmethod
    def parse(cls, params: Params) -> "Request":
        return cls(
            subcommand=params.required_unsigned(Member.subCommand),
            protocol=params.unsigned(Member.pinUvAuthProtocol),
            key_agreement=params.optional(Member.keyAgreement, dict),
            auth_param=params.optional(Member.pinUvAuthParam, bytes),
            new_pin_enc=params.optional(Member.newPinEnc, bytes),
            pin_hash_enc=params.optional(Member.pinHashEnc, bytes),
            permissions=params.unsigned(Member.permissions),
            rp_id=params.optional(Member.rpId, str),
        )


def client_pin(context: Context, params: Params) -> Reply:
    request = Request.parse(params)
    if request.subcommand not in _SUBCOMMANDS:
        raise CtapError(Status.INVALID_SUBCOMMAND, "subCommand is not supported", COMMAND_CODES)
    return _SUBCOMMANDS[request.subcommand](context, request)


HANDLER = Handler(client_pin, Member, Subcommand)


def _get_pin_retries(context: Context, request: Request) -> Reply:
    """Report how many tries of the PIN are left (§ 6.5.5.2)."""
    reply: Reply = {Response.pinRetries: context.store.pin.retries}
    if context.device.pin.needs_replug:
        reply[Response.powerCycleState] = True
    return reply


def _get_uv_retries(context: Context, request: Request) -> Reply:
    """Report how many tries are left on the key's own screen (§ 6.5.5.3)."""
    verification.display(context, COMMAND_CODES)
    return {Response.uvRetries: verification.uv_retries(context)}


def _get_key_agreement(context: Context, request: Request) -> Reply:
    return {Response.keyAgreement: context.protocol(request.protocol, Step("6.5.5.4")).public_key()}


def _set_pin(context: Context, request: Request) -> Reply:
    step = Step("6.5.5.5")(5)
    new_pin_enc = _mandatory(request.new_pin_enc, Member.newPinEnc, step(1))
    auth_param = _mandatory(request.auth_param, Member.pinUvAuthParam, step(1))
    peer = _mandatory(request.key_agreement, Member.keyAgreement, step(1))
    protocol = context.protocol(request.protocol, step(2))
    if context.store.pin.is_set:
        raise CtapError(Status.PIN_AUTH_INVALID, "a PIN is already set", step(3))
    shared_secret = protocol.decapsulate(peer, step(4))
    shared_secret.require_authentic(new_pin_enc, auth_param, step(5))
    pin = _decrypt_new_pin(shared_secret, new_pin_enc, step(6), step(7))
    new_pin = _check_new_pin(context, pin, step(9))
    at_stake = not (context.store.empty or context.state.last_touch.spend_selection())
    context.require_consent_to_pin(Approval(Action.SET_PIN), step, at_stake=at_stake)
    context.device.set_pin(new_pin)
    return {}


def _change_pin(context: Context, request: Request) -> Reply:
    step = Step("6.5.5.6")(5)
    new_pin_enc = _mandatory(request.new_pin_enc, Member.newPinEnc, step(1))
    pin_hash_enc = _mandatory(request.pin_hash_enc, Member.pinHashEnc, step(1))
    auth_param = _mandatory(request.auth_param, Member.pinUvAuthParam, step(1))
    peer = _mandatory(request.key_agreement, Member.keyAgreement, step(1))
    protocol = context.protocol(request.protocol, step(2))
    require_attempt_left(context, step(3))
    shared_secret = protocol.decapsulate(peer, step(4))
    shared_secret.require_authentic(new_pin_enc + pin_hash_enc, auth_param, step(5))
    require_consent_to_try(context, Approval(Action.CHANGE_PIN), step)
    pin_hash = _check_pin(context, shared_secret, pin_hash_enc, step(7))
    pin = _decrypt_new_pin(shared_secret, new_pin_enc, step(9), step(10))
    new_pin = _check_new_pin(context, pin, step(12))
    if not context.device.pin.may_replace(pin_hash, new_pin):
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the new PIN must differ", step(13))
    context.device.set_pin(new_pin)
    return {}


def _get_pin_token(context: Context, request: Request) -> Reply:
    step = Step("6.5.5.7.1")
    pin_hash_enc = _mandatory(request.pin_hash_enc, Member.pinHashEnc, step)
    peer = _mandatory(request.key_agreement, Member.keyAgreement, step)
    protocol = context.protocol(request.protocol, step)
    if request.permissions is not None or request.rp_id is not None:
        raise CtapError(Status.INVALID_PARAMETER, "getPinToken takes no permissions or rpId", step)
    require_attempt_left(context, step)
    shared_secret = protocol.decapsulate(peer, step)
    anything = Approval(Action.USE_ANY_SITE, grants=(Action.USE_ANY_SITE,), grants_last=_LIFETIME)
    require_consent_to_try(context, anything, step)
    _check_pin(context, shared_secret, pin_hash_enc, step)
    if context.store.pin.must_change:
        raise CtapError(Status.PIN_INVALID, "the PIN must be changed first", step)
    permissions = _FOR_ONE_RP | Permission.CREDENTIAL_MANAGEMENT_PREVIEW
    return _issue(context, shared_secret, permissions, rp_id=None)


def _get_token_using_pin(context: Context, request: Request) -> Reply:
    step = Step("6.5.5.7.2")(4)
    pin_hash_enc = _mandatory(request.pin_hash_enc, Member.pinHashEnc, step(1))
    peer, protocol, permissions = _check_token_request(context, request, step)
    require_attempt_left(context, step(5))
    shared_secret = protocol.decapsulate(peer, step(6))
    require_consent_to_try(context, _approval(permissions, request.rp_id), step(7))
    _check_pin(context, shared_secret, pin_hash_enc, step(9))
    if context.store.pin.must_change:
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the PIN must be changed first", step(11))
    return _issue(context, shared_secret, permissions, request.rp_id)


def _get_token_using_uv(context: Context, request: Request) -> Reply:
    """Issue a token for a PIN that is entered on the key (§ 6.5.5.7.3).

    The PIN verifies the user and no more: each signature is still shown, and approved.
    """
    step = Step("6.5.5.7.3")(3)
    verification.display(context, COMMAND_CODES)
    peer, protocol, permissions = _check_token_request(context, request, step)
    if not context.has_built_in_uv:
        raise CtapError(Status.NOT_ALLOWED, "no PIN is set", step(5))
    shared_secret = protocol.decapsulate(peer, step(1))
    verification.perform_built_in_uv(context, _approval(permissions, request.rp_id), step(9))
    return _issue(context, shared_secret, permissions, request.rp_id)


def _check_token_request(
    context: Context, request: Request, step: Step
) -> tuple[dict[Any, Any], PinProtocol, Permission]:
    """Check a request for a token.

    These are steps 1 to 4, which are the same with the PIN and with built-in verification.
    """
    requested = _mandatory(request.permissions, Member.permissions, step(1))
    permissions = Permission(requested & DEFINED_PERMISSIONS)
    if permissions & _FOR_ONE_RP:
        _mandatory(request.rp_id, Member.rpId, step(1))
    peer = _mandatory(request.key_agreement, Member.keyAgreement, step(1))
    protocol = context.protocol(request.protocol, step(2))
    if requested == 0:
        raise CtapError(Status.INVALID_PARAMETER, "permissions is 0", step(3))
    _check_permissions(permissions, step(4))
    return peer, protocol, permissions


_SUBCOMMANDS: dict[int, Callable[[Context, Request], Reply]] = {
    Subcommand.getPINRetries: _get_pin_retries,
    Subcommand.getKeyAgreement: _get_key_agreement,
    Subcommand.setPIN: _set_pin,
    Subcommand.changePIN: _change_pin,
    Subcommand.getPinToken: _get_pin_token,
    Subcommand.getPinUvAuthTokenUsingUvWithPermissions: _get_token_using_uv,
    Subcommand.getUVRetries: _get_uv_retries,
    Subcommand.getPinUvAuthTokenUsingPinWithPermissions: _get_token_using_pin,
}


def _mandatory(value: T | None, member: Member, step: Step) -> T:
    if value is None:
        raise CtapError(Status.MISSING_PARAMETER, f"{spec_name(member)} is missing", step)
    return value


def _check_permissions(permissions: Permission, step: Step) -> None:
    if Permission.BIO_ENROLLMENT in permissions:
        raise CtapError(Status.UNAUTHORIZED_PERMISSION, "the key has no biometrics", step)
    persistent = Permission.PERSISTENT_READ_ONLY
    if persistent in permissions and permissions != persistent:
        raise CtapError(Status.UNAUTHORIZED_PERMISSION, "pcmr must be the only permission", step)


def _check_pin(
    context: Context, shared_secret: SharedSecret, pin_hash_enc: bytes, step: Step
) -> bytes:
    """Return the PIN hash if it is right. One that cannot be decrypted costs a retry too."""
    pin_hash = shared_secret.decrypt(pin_hash_enc)
    if pin_hash is not None and len(pin_hash) != PIN_HASH_SIZE:
        pin_hash = None
    if context.device.pin.attempt(pin_hash) and pin_hash:
        return pin_hash
    shared_secret.protocol.regenerate()
    require_attempt_left(context, step)
    raise CtapError(Status.PIN_INVALID, "the PIN is wrong", step)


def _decrypt_new_pin(
    shared_secret: SharedSecret, new_pin_enc: bytes, decrypting: Step, measuring: Step
) -> bytes:
    padded = shared_secret.decrypt(new_pin_enc)
    if padded is None:
        raise CtapError(Status.PIN_AUTH_INVALID, "newPinEnc cannot be decrypted", decrypting)
    if len(padded) != _PADDED_PIN_SIZE:
        raise CtapError(Status.INVALID_PARAMETER, "the padded PIN is not 64 bytes long", measuring)
    return padded.rstrip(b"\0")


def _check_new_pin(context: Context, encoded: bytes, step: Step) -> str:
    try:
        pin = encoded.decode()
    except UnicodeDecodeError:
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the new PIN is not UTF-8", step) from None
    if pin_flaw(pin, context.store.policy.min_new_pin_length):
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the new PIN has a wrong length or form", step)
    return pin


def _approval(permissions: Permission, rp_id: str | None) -> Approval:
    """Describe for the owner everything that a token will allow."""
    if rp_id == NO_SITE:
        permissions &= ~_FOR_ONE_RP
    grants = [action for each, action in _ACTIONS.items() if each in permissions]
    if not grants:
        return Approval(Action.UNLOCK)
    site, notes = rp_id if permissions & _FOR_ONE_RP else None, []
    if site and (purpose := purposes.of_rp(hash_rp_id(site))) != Purpose.SIGN_IN:
        for_keys = {Action.REGISTER: MAKING[purpose], Action.SIGN_IN: Action.USE_KEYS}
        grants = [for_keys.get(each, each) for each in grants]
        site, notes = None, [f"{purpose.noun}s"]
    lasts = "until a new PIN" if grants == [Action.LIST] else _LIFETIME
    return Approval(grants[0], site, notes=tuple(notes), grants=tuple(grants), grants_last=lasts)


def _issue(
    context: Context, shared_secret: SharedSecret, permissions: Permission, rp_id: str | None
) -> Reply:
    """Make a token, in place of any other; or give CTAP 2.3's persistent one."""
    if permissions == Permission.PERSISTENT_READ_ONLY:
        token = context.store.credentials.persistent_token()
        assert token is not None  # the right PIN has just unlocked the key
        return {Response.pinUvAuthToken: shared_secret.encrypt(token)}
    rp_id_hash = None if rp_id is None else hash_rp_id(rp_id)
    context.state.token = Token(
        shared_secret.protocol, permissions, rp_id_hash, context.device.clock()
    )
    return {Response.pinUvAuthToken: shared_secret.encrypt(context.state.token.value)}
