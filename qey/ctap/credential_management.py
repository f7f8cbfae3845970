"""Answers authenticatorCredentialManagement (§ 6.8) and its prototype (§ 6.13)."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

from qey.crypto.algorithms import cose_key
from qey.ctap import purposes, subcommands
from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.params import (
    Params,
    PinAuth,
    Reply,
    descriptor,
    parse_descriptor,
    parse_user,
    user_entity,
)
from qey.ctap.status import COMMAND_CODES, CtapError, Status, Step
from qey.ctap.subcommands import Member
from qey.ctap.token import Permission, Token
from qey.device.owner import Action, Approval, account_name
from qey.shared import wire
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Found


class Subcommand(IntEnum):
    getCredsMetadata = 0x01
    enumerateRPsBegin = 0x02
    enumerateRPsGetNextRP = 0x03
    enumerateCredentialsBegin = 0x04
    enumerateCredentialsGetNextCredential = 0x05
    deleteCredential = 0x06
    updateUserInformation = 0x07


class SubcommandMember(IntEnum):
    rpIDHash = 0x01
    credentialID = 0x02
    user = 0x03
    qeySealed = wire.SEALED


class Response(IntEnum):
    existingResidentCredentialsCount = 0x01
    maxPossibleRemainingResidentCredentialsCount = 0x02
    rp = 0x03
    rpIDHash = 0x04
    totalRPs = 0x05
    user = 0x06
    credentialID = 0x07
    publicKey = 0x08
    totalCredentials = 0x09
    credProtect = 0x0A
    largeBlobKey = 0x0B
    thirdPartyPayment = 0x0C
    qeySealed = wire.SEALED  # only if it was asked for


class Request(NamedTuple):
    subcommand: int
    params: Params
    params_as_sent: bytes
    auth: PinAuth
    permission: Permission  # any one of these will do

    @classmethod
    def parse(cls, params: Params, permission: Permission) -> "Request":
        return cls(*subcommands.Request.parse(params), permission)

    def authenticated_params(self, step: Step) -> Params:
        """Return the subcommand's parameters, if a pinUvAuthParam comes with them.

        A missing pinUvAuthParam is reported before any other missing parameter.
        """
        self.auth.required(step)
        return self.params

    def message(self, *, with_params: bool) -> bytes:
        return bytes([self.subcommand]) + (self.params_as_sent if with_params else b"")


class _Sites(NamedTuple):
    replies: Iterator[Reply]


class _Credentials(NamedTuple):
    replies: Iterator[Reply]


def credential_management(context: Context, params: Params) -> Reply:
    return _dispatch(context, Request.parse(params, Permission.CREDENTIAL_MANAGEMENT))


def prototype_credential_management(context: Context, params: Params) -> Reply:
    """Answer the preview of the command, which older clients send (§ 6.13).

    It also takes getPinToken's token, but not one that was asked for another purpose.
    """
    either = Permission.CREDENTIAL_MANAGEMENT | Permission.CREDENTIAL_MANAGEMENT_PREVIEW
    return _dispatch(context, Request.parse(params, either))


HANDLER = Handler(credential_management, Member, Subcommand, SubcommandMember)
PROTOTYPE_HANDLER = HANDLER._replace(run=prototype_credential_management)


def _dispatch(context: Context, request: Request) -> Reply:
    if request.subcommand not in _SUBCOMMANDS:
        raise CtapError(Status.INVALID_SUBCOMMAND, "subCommand is not supported", COMMAND_CODES)
    return _SUBCOMMANDS[request.subcommand](context, request)


def _get_creds_metadata(context: Context, request: Request) -> Reply:
    _authorize_reading(context, request, Step("6.8.2"))
    return {
        Response.existingResidentCredentialsCount: context.store.credentials.count(),
        Response.maxPossibleRemainingResidentCredentialsCount: context.store.credentials.room(),
    }


def _enumerate_rps_begin(context: Context, request: Request) -> Reply:
    step = Step("6.8.3")
    token = _authorize_reading(context, request, step)
    sites: list[Reply] = [
        {Response.rp: {"id": each.rp_id}, Response.rpIDHash: each.rp_id_hash}
        for each in context.vault().sites()
    ]
    if not sites:
        raise CtapError(Status.NO_CREDENTIALS, "the key holds no passkey", step)
    listing = _Sites(iter(sites))
    context.remember(listing, token)
    return _next(listing, step) | {Response.totalRPs: len(sites)}


def _enumerate_rps_get_next(context: Context, request: Request) -> Reply:
    return _next(context.resume(_Sites), Step("6.8.3"))


def _enumerate_credentials_begin(context: Context, request: Request) -> Reply:
    step = Step("6.8.4")
    rp_id_hash = request.authenticated_params(step).required(SubcommandMember.rpIDHash, bytes)
    token = _authorize_reading(context, request, step, rp_id_hash)
    marked = bool(request.params.optional(SubcommandMember.qeySealed, bool))
    passkeys = list(context.vault().passkeys_of(rp_id_hash))
    if not passkeys:
        raise CtapError(Status.NO_CREDENTIALS, "the key holds no passkey for this RP", step)
    listing = _Credentials(_describe(context, found, marked=marked) for found in passkeys)
    context.remember(listing, token)
    return _next(listing, step) | {Response.totalCredentials: len(passkeys)}


def _enumerate_credentials_get_next(context: Context, request: Request) -> Reply:
    return _next(context.resume(_Credentials), Step("6.8.4"))


def _delete_credential(context: Context, request: Request) -> Reply:
    """Delete a credential (§ 6.8.5), with a touch if it is an SSH or age key.

    A site has other ways in, but an age key's files and an SSH key's servers may have none.
    """
    step = Step("6.8.5")
    found = _authorize_changing(context, request, step)
    if (purpose := found.credential.purpose) != Purpose.SIGN_IN:
        approval = Approval(Action.DELETE, user=account_name(found), notes=(purpose.noun,))
        context.require_touch(approval, Status.USER_ACTION_TIMEOUT, step)
    elif found.passkey:
        approval = Approval(Action.DELETE, found.passkey.rp_id, account_name(found))
        context.confirm_on_screen(approval, step)
    context.store.credentials.vault_to_write().delete(found)
    return {}


def _update_user_information(context: Context, request: Request) -> Reply:
    step = Step("6.8.6")
    user = parse_user(request.authenticated_params(step).required(SubcommandMember.user, dict))
    found = _authorize_changing(context, request, step)
    assert found.passkey is not None
    if user.id != found.passkey.user.id:
        raise CtapError(Status.INVALID_PARAMETER, "the user id is not the passkey's", step)
    context.store.credentials.vault_to_write().update(found, found.passkey._replace(user=user))
    return {}


_SUBCOMMANDS: dict[int, Callable[[Context, Request], Reply]] = {
    Subcommand.getCredsMetadata: _get_creds_metadata,
    Subcommand.enumerateRPsBegin: _enumerate_rps_begin,
    Subcommand.enumerateRPsGetNextRP: _enumerate_rps_get_next,
    Subcommand.enumerateCredentialsBegin: _enumerate_credentials_begin,
    Subcommand.enumerateCredentialsGetNextCredential: _enumerate_credentials_get_next,
    Subcommand.deleteCredential: _delete_credential,
    Subcommand.updateUserInformation: _update_user_information,
}


def _next(listing: _Sites | _Credentials | None, step: Step) -> Reply:
    if listing is None:
        raise CtapError(Status.NOT_ALLOWED, "no such listing is under way", step)
    reply = next(listing.replies, None)
    if reply is None:
        raise CtapError(Status.NOT_ALLOWED, "the listing is at its end", step)
    return reply


def _describe(context: Context, found: Found, *, marked: bool) -> Reply:
    assert found.passkey is not None
    credential = found.credential
    if credential.purpose == Purpose.SIGN_IN:
        public_key = cose_key(credential.algorithm, context.key_pair(credential))
    else:
        public_key = purposes.cose_key(credential)
    reply: Reply = {
        Response.user: user_entity(found.passkey.user, with_names=True),
        Response.credentialID: descriptor(found.id),
        Response.publicKey: public_key,
        Response.credProtect: credential.cred_protect,
    }
    if large_blob_key := credential.large_blob_key():
        reply[Response.largeBlobKey] = large_blob_key
    if credential.third_party_payment:
        reply[Response.thirdPartyPayment] = True
    if marked:
        reply[Response.qeySealed] = context.vault().is_sealed(found)
    return reply


def _authorize_reading(
    context: Context, request: Request, step: Step, rp_id_hash: bytes | None = None
) -> Token | None:
    """Return the token that allows it, or None for CTAP 2.3's persistent one, which has no end."""
    message = request.message(with_params=rp_id_hash is not None)
    if context.has_persistent_token(request.auth, message, step):
        return None
    token = context.authorize(request.auth, message, request.permission, step)
    token.require_scope(rp_id_hash, step)
    return token


def _authorize_changing(context: Context, request: Request, step: Step) -> Found:
    """Return the passkey that the request names and may change."""
    params = request.authenticated_params(step)
    credential_id = parse_descriptor(params.required(SubcommandMember.credentialID, dict))
    message = request.message(with_params=True)
    token = context.authorize(request.auth, message, request.permission, step)
    found = context.vault().passkey_by_id(credential_id) if credential_id else None
    passkey = found.passkey if found else None
    # A token for one RP learns nothing of ids that are not that RP's, not even that they are gone.
    token.require_scope(passkey.rp_id_hash if passkey else None, step)
    if found is None:
        raise CtapError(Status.NO_CREDENTIALS, "no passkey has this id", step)
    return found
