"""authenticatorGetAssertion and authenticatorGetNextAssertion: §§ 6.2 and 6.3."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from qey.ctap import ceremony
from qey.ctap.ceremony import Options, PinAuth
from qey.ctap.extensions import AssertionInputs
from qey.ctap.hmac_secret import Salts
from qey.ctap.key import Key
from qey.ctap.params import (
    Params,
    Reply,
    client_data_hash,
    descriptor,
    hash_rp_id,
    parse_descriptors,
    user_entity,
)
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission
from qey.storage.credential import CredProtect, Found

# So many of a site's passkeys are opened at once, which keeps damaged ones out of the count that
# the platform is promised. The rest are opened as it asks for them.
_OPENED_AT_ONCE = 16
_NO_INPUTS, _NO_OPTIONS = AssertionInputs(), Options()


class Request(NamedTuple):
    rp_id_hash: bytes
    client_data_hash: bytes
    allow_list: list[bytes] | None
    extensions: AssertionInputs
    options: Options
    auth: PinAuth

    @classmethod
    def parse(cls, params: Params) -> "Request":
        return cls(
            rp_id_hash=hash_rp_id(params.required(0x01, str)),
            client_data_hash=client_data_hash(params.required(0x02, bytes)),
            allow_list=parse_descriptors(params.optional(0x03, list)),
            extensions=AssertionInputs.parse(params.nested(0x04)) if 0x04 in params else _NO_INPUTS,
            options=Options.parse(params.nested(0x05)) if 0x05 in params else _NO_OPTIONS,
            auth=PinAuth(params.optional(0x06, bytes), params.unsigned(0x07)),
        )


class _Assertions(NamedTuple):
    """A request that has passed its checks, and the credentials still to sign it with."""

    request: Request
    present: bool
    verified: bool
    salts: Salts | None
    credentials: Iterator[Found]


def get_assertion(key: Key, params: Params) -> Reply:
    """§ 6.2.2; the comments give its step numbers."""
    request = Request.parse(params)
    ceremony.check_pin_auth(key, request.auth)  # 1, 2
    present = _process_options(request)  # 4
    if present:
        ceremony.enforce_always_uv(key, request.auth)  # 5
    token = ceremony.verify_user(  # 6
        key, request.auth, request.client_data_hash, request.rp_id_hash, Permission.GET_ASSERTION
    )
    verified = token is not None
    count, credentials = _locate(key, request, verified=verified)  # 7
    if count == 0:
        raise CtapError(Status.NO_CREDENTIALS)
    if present:
        ceremony.collect_user_presence(key)  # 9
    salts = request.extensions.check(key, present=present)  # 10

    assertions = _Assertions(request, present, verified, salts, credentials)
    reply = _sign_next(key, assertions)  # 11, 13
    if count > 1:  # 12
        reply[0x05] = count
        key.remember(assertions, token)
    return reply


def get_next_assertion(key: Key) -> Reply:
    """§ 6.3"""
    assertions = key.resume(_Assertions)
    if assertions is None:
        raise CtapError(Status.NOT_ALLOWED)
    return _sign_next(key, assertions)


def _process_options(request: Request) -> bool:
    """Return whether a touch is wanted."""
    ceremony.refuse_built_in_uv(request.options, request.auth)
    if request.options.rk is not None:
        raise CtapError(Status.UNSUPPORTED_OPTION)
    return request.options.up is not False


def _locate(key: Key, request: Request, *, verified: bool) -> tuple[int, Iterator[Found]]:
    """The applicable credentials and their number: one from the list, or all, newest first."""
    if request.allow_list is not None:
        found = ceremony.first_listed(
            key, request.allow_list, request.rp_id_hash, verified=verified
        )
        return (1, iter([found])) if found else (0, iter(()))

    vault = key.store.vault()
    if vault is None:
        return 0, iter(())
    visible = CredProtect.REQUIRED if verified else CredProtect.OPTIONAL
    positions = iter(vault.positions(request.rp_id_hash, visible))
    first = list(itertools.islice(vault.passkeys_at(positions), _OPENED_AT_ONCE))
    rest = list(positions)
    return len(first) + len(rest), itertools.chain(first, vault.passkeys_at(rest))


def _sign_next(key: Key, assertions: _Assertions) -> Reply:
    request, verified = assertions.request, assertions.verified
    found = next(assertions.credentials, None)
    if found is None:
        raise CtapError(Status.NOT_ALLOWED)
    auth_data = ceremony.authenticator_data(
        request.rp_id_hash,
        present=assertions.present,
        verified=verified,
        count=key.store.next_count(),
        extensions=request.extensions.outputs(found, assertions.salts, verified=verified),
    )
    signature = key.key_pair(found.credential).sign(auth_data + request.client_data_hash)
    reply: Reply = {0x01: descriptor(found.id), 0x02: auth_data, 0x03: signature}
    if found.passkey:
        with_names = verified and request.allow_list is None
        reply[0x04] = user_entity(found.passkey.user, with_names=with_names)
    if request.extensions.large_blob_key and (blob_key := found.credential.large_blob_key()):
        reply[0x07] = blob_key
    return reply
