"""authenticatorGetAssertion and authenticatorGetNextAssertion: §§ 6.2 and 6.3."""

import itertools
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from qey.crypto.algorithms import ALGORITHMS, ES256
from qey.ctap import ceremony, verification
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
from qey.ctap.token import Permission
from qey.device.allowances import Allowance
from qey.device.owner import USING, Action, Approval, account_name
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import CredProtect, Found, is_login
from qey.storage.contents.vault import Recognized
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
    """A request that has passed its checks, and the credentials still to answer it."""

    request: Request
    present: bool
    verified: bool
    credentials: Iterator[Found]


def get_assertion(context: Context, params: Params) -> Reply:
    """§ 6.2.2"""
    request = Request.parse(params)
    ceremony.answer_empty_pin_auth(context, request.auth, step(1))
    ceremony.check_pin_protocol(context, request.auth, step(2))
    uv = ceremony.wants_built_in_uv(context, request.options, request.auth, step(4, 3))
    present = _process_options(request, step(4))
    uv |= present and _lost_its_flag(context, request)
    allowance = _allowance(context, request)
    verified = allowance is not None and allowance.verified
    if present and not verified:
        uv = _enforce_always_uv(context, request, step(5), uv=uv)
    token = ceremony.verify_token(
        context,
        request.auth,
        request.client_data_hash,
        request.rp_id_hash,
        Permission.GET_ASSERTION,
        step(6, 1),
    )
    if uv:
        ceremony.verify_on_the_key(context, _approval(request), step(6, 2))
    verified |= uv or token is not None
    signing_in = request.extensions.purpose == Purpose.SIGN_IN
    count, credentials = _locate(context, request, verified=verified)
    if count == 0 and not present and (disk := _hidden_disk(context, request)):
        return _answer_probe(disk, request.rp_id_hash)
    if context.store.pin.locked and _is_sealed_away(context, request, found=count > 0):
        if signing_in and not present and request.allow_list is not None:
            recognized = context.vault().recognize(request.allow_list, request.rp_id_hash)
            assert recognized is not None
            return _answer_probe(recognized, request.rp_id_hash)
        _unlock(context, request, present=present)
        count, credentials = _locate(context, request, verified=verified)
    if count == 0:
        raise _no_credentials()
    first, named = next(credentials), request.allow_list is not None
    intent = Intent(first.credential, request.client_data_hash, named, present, verified)
    request.extensions.admit(intent)

    accepted = _Accepted(request, present, verified, itertools.chain([first], credentials))
    if count > 1 and signing_in and (present or uv) and context.caller.display:
        # Without the optional userSelected, for which Firefox would refuse the reply.
        return _sign_next(context, _choose_account(context, accepted))
    if present and not allowance:
        ceremony.collect_user_presence(context, _approval(request, first), step(9))
        context.device.allowances.grant(first, verified=verified)
    reply = _sign_next(context, accepted)  # steps 10, 11 and 13
    if count > 1:  # step 12
        reply[Response.numberOfCredentials] = count
        context.remember(accepted, token)
    return reply


def get_next_assertion(context: Context, params: Params) -> Reply:
    """§ 6.3"""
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
    """An earlier touch that still serves this SSH or age key. WebAuthn never has one."""
    signing_in = request.extensions.purpose == Purpose.SIGN_IN
    return None if signing_in else context.device.allowances.covering(request.allow_list)


def _enforce_always_uv(context: Context, request: Request, step: Step, *, uv: bool) -> bool:
    """Return the "uv" option.

    Where the PIN is needed only to unlock, the request goes on as on an unlocked key. To verify its
    user would change its hmac-secret, and a disk that opens with a touch alone would stay shut.
    """
    if not ceremony.enforce_always_uv(context, request.auth, step) or uv:
        return uv
    if context.store.policy.always_uv_once_unlocked:
        return True
    ceremony.unlock(context, step)
    return False


def _lost_its_flag(context: Context, request: Request) -> bool:
    """Whether to verify unasked. "ssh-keygen -K" drops verify-required for a key that has "uv"."""
    ids, site = request.allow_list or [], request.rp_id_hash
    if not (ids and request.rp_id.startswith("ssh:") and request.auth.param is None):
        return False
    if not verification.is_built_in(context):
        return False
    if found := ceremony.first_listed(context, ids, site, Purpose.SIGN_IN, verified=True):
        return found.credential.cred_protect == CredProtect.REQUIRED
    return context.vault().first_hidden(ids, site) is not None


def _approval(request: Request, found: Found | None = None) -> Approval:
    purpose = request.extensions.purpose
    approval = Approval(
        USING[purpose],
        request.rp_id if purpose == Purpose.SIGN_IN else None,
        account_name(found) if found else None,
        lasts=found.credential.touch_lasts if found else 0,
    )
    return request.extensions.explain(approval) if found else approval


def _choose_account(context: Context, accepted: _Accepted) -> _Accepted:
    """Step 12.2.3. The choice is the touch of step 9 too."""
    choosing, offered = step(12, 2, 3), list(accepted.credentials)
    users = [each.passkey.user for each in offered if each.passkey]
    choice = verification.display(context, choosing).choose_account(
        _approval(accepted.request), users
    )
    chosen = offered[context.answered(choice, Status.OPERATION_DENIED, choosing)]
    context.state.last_touch.note(Action.SIGN_IN)
    ceremony.spend_token(context)
    return accepted._replace(credentials=iter([chosen]))


def _answer_probe(recognized: Recognized, rp_id_hash: bytes) -> Reply:
    """§ 7.2.3: a locked key owns up to an id, with a signature that never verifies.

    OpenSSH, pam-u2f and systemd probe before they ask for the PIN, and give up at an error.
    """
    return {
        Response.credential: descriptor(recognized.id),
        Response.authData: ceremony.authenticator_data(
            rp_id_hash, present=False, verified=False, extensions={}
        ),
        Response.signature: ALGORITHMS[recognized.algorithm].void_signature,
    }


def _hidden_disk(context: Context, request: Request) -> Recognized | None:
    """systemd 257 enrols with credProtect 3 for a screen, and would not find a bare key."""
    if request.rp_id not in verification.SYSTEMD_RPS:
        return None
    hidden = context.vault().first_hidden(request.allow_list or [], request.rp_id_hash)
    return Recognized(hidden, ES256) if hidden else None


def _is_sealed_away(context: Context, request: Request, *, found: bool) -> bool:
    """Whether the PIN would give this request what a locked key has not found for it."""
    vault, ids = context.vault(), request.allow_list
    if request.extensions.purpose != Purpose.SIGN_IN:
        if request.extensions.open_only or (found and ids is not None):
            return False
        return context.store.protection.mode.seals_all or vault.hides_keys(request.rp_id_hash)
    if found:
        return False
    if ids is not None:
        return vault.recognize(ids, request.rp_id_hash) is not None
    may_hide = not is_login(request.rp_id) and vault.may_hide_passkeys()
    return context.store.protection.mode.seals_all or may_hide


def _unlock(context: Context, request: Request, *, present: bool) -> None:
    """Browsers give up at this refusal. So from now on a locked key says so in getInfo."""
    if not present:
        raise Locked
    try:
        ceremony.unlock(context, step(7))
    except CtapError as refusal:
        as_second_factor = request.allow_list and request.extensions.purpose == Purpose.SIGN_IN
        if refusal.status == Status.PUAT_REQUIRED and as_second_factor:
            context.store.policy.announce_lock()
        raise


def _locate(context: Context, request: Request, *, verified: bool) -> tuple[int, Iterator[Found]]:
    """Step 7: the applicable credentials, counted. One from the list, or all, newest first."""
    purpose = request.extensions.purpose
    # credProtect hides no SSH or age key. Its extension asks for the PIN when the key is used.
    sees_all = verified or purpose != Purpose.SIGN_IN
    if request.allow_list is not None:
        found = ceremony.first_listed(
            context, request.allow_list, request.rp_id_hash, purpose, verified=sees_all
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


def _no_credentials() -> CtapError:
    return CtapError(
        Status.NO_CREDENTIALS, "the key has no credential that this request may use", step(7, 6)
    )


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
    # Windows is reported to fail on an empty user id, and with an allowList it can be left out.
    if found.passkey and (found.passkey.user.id or request.allow_list is None):
        with_names = verified and request.allow_list is None
        reply[Response.user] = user_entity(found.passkey.user, with_names=with_names)
    if assertion.large_blob_key:
        reply[Response.largeBlobKey] = assertion.large_blob_key
    if assertion.large_blob_key and present:  # or it would borrow some earlier touch
        context.state.last_touch.gave(assertion.large_blob_key)
    return reply
