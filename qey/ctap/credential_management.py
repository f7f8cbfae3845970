"""authenticatorCredentialManagement (§ 6.8) and its prototype (§ 6.13)."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qey.crypto.algorithms import cose_key
from qey.ctap import cbor
from qey.ctap.key import Key
from qey.ctap.params import Params, Reply, descriptor, parse_descriptor, parse_user, user_entity
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission, Token
from qey.storage.credential import CredProtect, Found, Passkey

_RP_ID_HASH, _CREDENTIAL_ID, _USER = 0x01, 0x02, 0x03


class Request(NamedTuple):
    subcommand: int
    params: Params
    protocol: int | None
    auth_param: bytes | None
    permission: Permission  # any one of these will do

    def authenticated_params(self) -> Params:
        """A missing pinUvAuthParam is reported before any other missing parameter."""
        if self.auth_param is None:
            raise CtapError(Status.PUAT_REQUIRED)
        return self.params

    def message(self, *, with_params: bool) -> bytes:
        return bytes([self.subcommand]) + (cbor.encode(self.params.map) if with_params else b"")


class _Sites(NamedTuple):
    replies: Iterator[Reply]


class _Credentials(NamedTuple):
    replies: Iterator[Reply]


def credential_management(key: Key, params: Params) -> Reply:
    return _dispatch(key, params, Permission.CREDENTIAL_MANAGEMENT)


def credential_management_preview(key: Key, params: Params) -> Reply:
    """It also takes getPinToken's token, but not one that was asked for another purpose."""
    either = Permission.CREDENTIAL_MANAGEMENT | Permission.CREDENTIAL_MANAGEMENT_PREVIEW
    return _dispatch(key, params, either)


def _dispatch(key: Key, params: Params, permission: Permission) -> Reply:
    request = Request(
        subcommand=params.required_unsigned(0x01),
        params=params.nested(0x02),
        protocol=params.unsigned(0x03),
        auth_param=params.optional(0x04, bytes),
        permission=permission,
    )
    if request.subcommand not in _SUBCOMMANDS:
        raise CtapError(Status.INVALID_SUBCOMMAND)
    return _SUBCOMMANDS[request.subcommand](key, request)


def _get_creds_metadata(key: Key, request: Request) -> Reply:
    """§ 6.8.2"""
    _authorize_reading(key, request, rp_id_hash=None)
    return {0x01: key.store.passkey_count(), 0x02: key.store.passkey_room()}


def _enumerate_rps_begin(key: Key, request: Request) -> Reply:
    """§ 6.8.3"""
    token = _authorize_reading(key, request, rp_id_hash=None)
    vault = key.store.ensure_vault()
    sites = [
        (found.passkey.rp_id, found.passkey.rp_id_hash)
        for positions in vault.positions_by_site()
        for found in itertools.islice(vault.passkeys_at(positions), 1)
        if found.passkey
    ]
    if not sites:
        raise CtapError(Status.NO_CREDENTIALS)
    listing = _Sites({0x03: {"id": rp_id}, 0x04: rp_id_hash} for rp_id, rp_id_hash in sites)
    key.remember(listing, token)
    return _next(listing) | {0x05: len(sites)}


def _enumerate_credentials_begin(key: Key, request: Request) -> Reply:
    """§ 6.8.4"""
    rp_id_hash = request.authenticated_params().required(_RP_ID_HASH, bytes)
    token = _authorize_reading(key, request, rp_id_hash)
    vault = key.store.ensure_vault()
    passkeys = list(vault.passkeys_at(vault.positions(rp_id_hash, CredProtect.REQUIRED)))
    if not passkeys:
        raise CtapError(Status.NO_CREDENTIALS)
    listing = _Credentials(_describe(key, found) for found in passkeys)
    key.remember(listing, token)
    return _next(listing) | {0x09: len(passkeys)}


def _delete_credential(key: Key, request: Request) -> Reply:
    """§ 6.8.5"""
    passkey = _authorize_changing(key, request)
    key.store.ensure_vault().delete(passkey.credential_id)
    return {}


def _update_user_information(key: Key, request: Request) -> Reply:
    """§ 6.8.6"""
    user = parse_user(request.authenticated_params().required(_USER, dict))
    passkey = _authorize_changing(key, request)
    if user.id != passkey.user.id:
        raise CtapError(Status.INVALID_PARAMETER)
    key.store.ensure_vault().update(passkey._replace(user=user))
    return {}


_SUBCOMMANDS: dict[int, Callable[[Key, Request], Reply]] = {
    0x01: _get_creds_metadata,
    0x02: _enumerate_rps_begin,
    0x03: lambda key, _: _next(key.resume(_Sites)),
    0x04: _enumerate_credentials_begin,
    0x05: lambda key, _: _next(key.resume(_Credentials)),
    0x06: _delete_credential,
    0x07: _update_user_information,
}


def _next(listing: _Sites | _Credentials | None) -> Reply:
    reply = next(listing.replies, None) if listing else None
    if reply is None:
        raise CtapError(Status.NOT_ALLOWED)
    return reply


def _describe(key: Key, found: Found) -> Reply:
    assert found.passkey is not None
    credential = found.credential
    reply: Reply = {
        0x06: user_entity(found.passkey.user, with_names=True),
        0x07: descriptor(found.id),
        0x08: cose_key(credential.algorithm, key.key_pair(credential)),
        0x0A: credential.cred_protect,
    }
    if large_blob_key := credential.large_blob_key():
        reply[0x0B] = large_blob_key
    if credential.third_party_payment:
        reply[0x0C] = True
    return reply


def _authorize_reading(key: Key, request: Request, rp_id_hash: bytes | None) -> Token | None:
    """Return the token that allows it, or None for CTAP 2.3's persistent one, which has no end."""
    message = request.message(with_params=rp_id_hash is not None)
    if request.auth_param is None:
        raise CtapError(Status.PUAT_REQUIRED)
    protocol = key.protocol(request.protocol)
    vault, record = key.store.vault(), key.store.record
    if vault and record.has_pin and record.pin_retries > 0:
        persistent_token = vault.persistent_token(record.token_nonce)
        if protocol.verify(persistent_token, message, request.auth_param):
            return None
    token = key.authorize(request.protocol, message, request.auth_param, request.permission)
    token.require_scope(rp_id_hash)
    return token


def _authorize_changing(key: Key, request: Request) -> Passkey:
    """Return the passkey that the request names and may change."""
    credential_id = parse_descriptor(request.authenticated_params().required(_CREDENTIAL_ID, dict))
    message = request.message(with_params=True)
    token = key.authorize(request.protocol, message, request.auth_param, request.permission)
    found = key.store.ensure_vault().passkey_by_id(credential_id) if credential_id else None
    passkey = found.passkey if found else None
    # A token for one RP learns nothing of ids that are not that RP's, not even that they are gone.
    token.require_scope(passkey.rp_id_hash if passkey else None)
    if passkey is None:
        raise CtapError(Status.NO_CREDENTIALS)
    return passkey
