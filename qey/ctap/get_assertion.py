"""Answers authenticatorGetAssertion (§ 6.2) and authenticatorGetNextAssertion (§ 6.3)."""

import itertools
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from qey.crypto.algorithms import ALGORITHMS
from qey.ctap import ceremony, purposes, verification, workarounds
from qey.ctap.ceremony import Options
from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.extensions import Inputs
from qey.ctap.extensions.base import Assertion, Intent
from qey.ctap.params import (
    Params,
    PinAuth,
    Reply,
    client_data_hash,
    descriptor,
    hash_rp_id,
    parse_descriptors,
    user_entity,
)
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import Permission, Token
from qey.device.allowances import Allowance
from qey.device.owner import USING, Action, Approval, account_name
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import CredProtect, Found, is_login
from qey.storage.errors import Locked

# So many of a site's passkeys are opened at once, which keeps damaged ones out of the count that
# the platform is promised. The rest are opened as it asks for them.
_OPENED_AT_ONCE = 16

step = Step("6.2.2")


class Member(IntEnum):
    rpId = 0x01
    clientDataHash = 0x02
    allowList = 0x03
    extensions = 0x04
    options = 0x05
    pinUvAuthParam = 0x06
    pinUvAuthProtocol = 0x07


class Response(IntEnum):
    credential = 0x01
    authData = 0x02
    signature = 0x03
    user = 0x04
    numberOfCredentials = 0x05
    largeBlobKey = 0x07


class Request(NamedTuple):
    rp_id: str
    rp_id_hash: bytes
    client_data_hash: bytes
    allow_list: list[bytes] | None
    extensions: Inputs
    options: Options
    auth: PinAuth

    @classmethod
    def parse(cls, params: Params) -> "Request":
        rp_id = params.required(Member.rpId, str)
        return cls(
            rp_id=rp_id,
            rp_id_hash=hash_rp_id(rp_id),
            client_data_hash=client_data_hash(params.required(Member.clientDataHash, bytes)),
            allow_list=parse_descriptors(params.optional(Member.allowList, list)),
            extensions=Inputs.of_sign_in(params.nested(Member.extensions)),
            options=Options.parse(params.nested(Member.options)),
            auth=PinAuth.parse(params, Member.pinUvAuthParam, Member.pinUvAuthProtocol),
        )


class _Accepted(NamedTuple):
    """Holds a request that has passed its checks, and the credentials still to answer it."""

    request: Request
    present: bool
    verified: bool
    credentials: Iterator[Found]


def get_assertion(context: Context, params: Params) -> Reply:
    """Sign in with one of this key's credentials, by the steps of § 6.2.2."""
    request = Request.parse(params)
    rp_id, allow_list, auth = request.rp_id, request.allow_list, request.auth
    ceremony.answer_empty_pin_auth(context, auth, step(1))
    ceremony.check_pin_protocol(context, auth, step(2))
    uv = ceremony.wants_built_in_uv(context, request.options, auth, step(4, 3))
    present = _process_options(request, step(4))
    uv |= present and workarounds.verifies_unasked(context, rp_id, allow_list, auth)
    allowance = _allowance(context, request)
    verified = allowance is not None and allowance.verified
    if present and not verified:
        uv = _enforce_always_uv(context, request, step(5), uv=uv)
    token = _verify_user(context, request, step(6), uv=uv)
    verified |= uv or token is not None

    count, credentials = _locate(context, request, verified=verified)  # step 7
    if count == 0 and not present and (reply := _answer_probe(context, request)):
        return reply
    if context.store.pin.locked and _is_sealed_away(context, request, found=count > 0):
        _unlock(context, request, step(7), present=present)
        count, credentials = _locate(context, request, verified=verified)
    if count == 0:
        raise CtapError(
            Status.NO_CREDENTIALS, "the key has no credential that this request may use", step(7, 6)
        )
    first, named = next(credentials), allow_list is not None
    intent = Intent(first.credential, request.client_data_hash, named, present, verified)
    request.extensions.admit(intent)
    accepted = _Accepted(request, present, verified, itertools.chain([first], credentials))

    signing_in = request.extensions.purpose == Purpose.SIGN_IN
    if count > 1 and signing_in and (present or uv) and context.caller.display:
        return _sign_next(context, _choose_account(context, accepted, step(12, 2, 3)))
    if present and not allowance:
        ceremony.collect_user_presence(context, _approval(request, first), step(9))
        context.device.allowances.grant(first, verified=verified)
    reply = _sign_next(context, accepted)  # steps 10, 11 and 13
    if count > 1:  # step 12.2.2
        reply[Response.numberOfCredentials] = count
        context.remember(accepted, token)
    return reply


def get_next_assertion(context: Context, params: Params) -> Reply:
    """Sign with the next credential that the last getAssertion found (§ 6.3)."""
    accepted = context.resume(_Accepted)
    if accepted is None:
        raise CtapError(Status.NOT_ALLOWED, "no getAssertion is under way", Step("6.3")(1))
    return _sign_next(context, accepted)


HANDLER = Handler(get_assertion, Member)
NEXT_HANDLER = Handler(get_next_assertion)


def _process_options(request: Request, step: Step) -> bool:
    """Return whether a touch is wanted."""
    if request.options.rk is not None:
        raise CtapError(Status.UNSUPPORTED_OPTION, "the rk option is for registration", step(4))
    return request.options.up is not False


def _allowance(context: Context, request: Request) -> Allowance | None:
    """Find an earlier touch that still serves this SSH or age key. WebAuthn never has one."""
    signing_in = request.extensions.purpose == Purpose.SIGN_IN
    return None if signing_in else context.device.allowances.covering(request.allow_list)


def _enforce_always_uv(context: Context, request: Request, step: Step, *, uv: bool) -> bool:
    """Apply alwaysUv, and return the "uv" option as it then stands.

    Where the PIN is needed only to unlock, the request goes on as on an unlocked key. To verify its
    user would change its hmac-secret, and a disk that opens with a touch alone would stay shut.
    """
    if not ceremony.enforce_always_uv(context, request.auth, step) or uv:
        return uv
    if context.store.policy.always_uv_once_unlocked:
        return True
    ceremony.unlock(context, step)
    return False


def _verify_user(context: Context, request: Request, step: Step, *, uv: bool) -> Token | None:
    """Verify the user by a token, which is returned, or on the key if "uv" is true."""
    token = ceremony.verify_token(
        context,
        request.auth,
        request.client_data_hash,
        request.rp_id_hash,
        Permission.GET_ASSERTION,
        step(1),
    )
    if uv:
        ceremony.verify_on_the_key(context, _approval(request), step(2))
    return token


def _approval(request: Request, found: Found | None = None) -> Approval:
    purpose = request.extensions.purpose
    approval = Approval(
        USING[purpose],
        request.rp_id if purpose == Purpose.SIGN_IN else None,
        account_name(found) if found else None,
        lasts=found.credential.touch_lasts if found else 0,
    )
    return request.extensions.explain(approval) if found else approval


def _choose_account(context: Context, accepted: _Accepted, step: Step) -> _Accepted:
    """Let the owner pick an account on the screen. The choice is the touch of step 9 too."""
    offered = list(accepted.credentials)
    users = [each.passkey.user for each in offered if each.passkey]
    choice = verification.display(context, step).choose_account(_approval(accepted.request), users)
    chosen = offered[context.answered(choice, Status.OPERATION_DENIED, step)]
    context.state.last_touch.note(Action.SIGN_IN)
    ceremony.spend_token(context)
    return accepted._replace(credentials=iter([chosen]))


def _answer_probe(context: Context, request: Request) -> Reply | None:
    """Answer a silent request for an id that it may not use, where its client needs an answer.

    The signature never verifies, as § 7.2.3 allows.
    """
    recognized = workarounds.owned_up_to_in_a_probe(
        context, request.rp_id, request.allow_list, request.extensions.purpose
    )
    if recognized is None:
        return None
    return {
        Response.credential: descriptor(recognized.id),
        Response.authData: ceremony.authenticator_data(
            request.rp_id_hash, present=False, verified=False, extensions={}
        ),
        Response.signature: ALGORITHMS[recognized.algorithm].void_signature,
    }


def _is_sealed_away(context: Context, request: Request, *, found: bool) -> bool:
    """Tell whether the PIN would give this request what a locked key has not found for it."""
    vault, ids = context.vault(), request.allow_list
    if request.extensions.purpose != Purpose.SIGN_IN:
        if request.extensions.open_only or (found and ids is not None):
            return False
        return purposes.lock_hides_keys(context.store, request.rp_id_hash)
    if found:
        return False
    if ids is not None:
        return vault.recognize(ids, request.rp_id_hash) is not None
    may_hide = not is_login(request.rp_id) and vault.may_hide_passkeys()
    return context.store.protection.mode.seals_all or may_hide


def _unlock(context: Context, request: Request, step: Step, *, present: bool) -> None:
    """Get the PIN on the screen, or else refuse. A silent request never prompts for it."""
    if not present:
        raise Locked
    try:
        ceremony.unlock(context, step)
    except CtapError as refusal:
        as_second_factor = request.allow_list and request.extensions.purpose == Purpose.SIGN_IN
        if refusal.status == Status.PUAT_REQUIRED and as_second_factor:
            workarounds.note_locked_second_factor(context)
        raise


def _locate(context: Context, request: Request, *, verified: bool) -> tuple[int, Iterator[Found]]:
    """Count and return the applicable credentials (step 7).

    That is one from the allowList, or else all the site's passkeys, newest first.
    """
    purpose = request.extensions.purpose
    # credProtect hides no SSH or age key. Its extension asks for the PIN when the key is used.
    sees_all = verified or purpose != Purpose.SIGN_IN
    if request.allow_list is not None:
        found = context.first_listed(
            request.allow_list, request.rp_id_hash, purpose, verified=sees_all
        )
        return (1, iter([found])) if found else (0, iter(()))

    vault = context.vault()

    def opened(positions: Iterable[int]) -> Iterator[Found]:
        return (each for each in vault.passkeys_at(positions) if each.credential.purpose == purpose)

    visible = CredProtect.REQUIRED if sees_all else CredProtect.OPTIONAL
    positions = iter(vault.positions(request.rp_id_hash, visible))
    first = list(itertools.islice(opened(positions), _OPENED_AT_ONCE))
    rest = list(positions)
    return len(first) + len(rest), itertools.chain(first, opened(rest))


def _sign_next(context: Context, accepted: _Accepted) -> Reply:
    request, present, verified, credentials = accepted
    found = next(credentials, None)
    if found is None:
        raise CtapError(Status.NOT_ALLOWED, "every credential has answered", Step("6.3")(2))
    assertion = Assertion(context, found, present=present, verified=verified)
    request.extensions.sign_in(assertion)
    signing_in = found.credential.purpose == Purpose.SIGN_IN
    auth_data = ceremony.authenticator_data(
        request.rp_id_hash,
        present=present,
        verified=verified,
        backup=ceremony.backup_flags(context, found),
        count=context.store.counter.for_signature(found.credential) if signing_in else 0,
        extensions=assertion.outputs,
    )
    signature = assertion.signature
    if signing_in:
        signature = context.key_pair(found.credential).sign(auth_data + request.client_data_hash)
    reply: Reply = {
        Response.credential: descriptor(found.id),
        Response.authData: auth_data,
        Response.signature: signature,
    }
    if found.passkey and not workarounds.omits_user(found.passkey.user, request.allow_list):
        with_names = verified and request.allow_list is None
        reply[Response.user] = user_entity(found.passkey.user, with_names=with_names)
    if assertion.large_blob_key:
        reply[Response.largeBlobKey] = assertion.large_blob_key
    if assertion.large_blob_key and present:  # or it would borrow some earlier touch
        context.state.last_touch.gave(assertion.large_blob_key)
    return reply
