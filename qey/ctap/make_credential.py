"""Answers authenticatorMakeCredential (§ 6.1), which registers a credential with a site."""

import os
from enum import IntEnum
from typing import Any, NamedTuple

from qey import AAGUID
from qey.crypto.algorithms import ES256, SEED_SIZE, CoseKey, KeyPair, cose_key
from qey.ctap import cbor, ceremony, purposes, workarounds
from qey.ctap.ceremony import Options
from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.extensions import Inputs
from qey.ctap.extensions.base import Registration
from qey.ctap.params import (
    PUBLIC_KEY,
    Params,
    PinAuth,
    Reply,
    client_data_hash,
    hash_rp_id,
    parse_descriptors,
    parse_user,
    structure,
)
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import Permission
from qey.device.owner import MAKING, Action, Approval
from qey.shared.kinds import Purpose
from qey.storage.contents.credential import Credential, Found, Passkey, User
from qey.storage.contents.ids import ID_SIZE

_MAX_USER_ID_SIZE = 64
_MAX_STORED_RP_ID_SIZE = 255

step = Step("6.1.2")


class Member(IntEnum):
    clientDataHash = 0x01
    rp = 0x02
    user = 0x03
    pubKeyCredParams = 0x04
    excludeList = 0x05
    extensions = 0x06
    options = 0x07
    pinUvAuthParam = 0x08
    pinUvAuthProtocol = 0x09
    enterpriseAttestation = 0x0A
    attestationFormatsPreference = 0x0B


class Response(IntEnum):
    fmt = 0x01
    authData = 0x02
    attStmt = 0x03
    largeBlobKey = 0x05


class Request(NamedTuple):
    client_data_hash: bytes
    rp_id: str
    rp_id_hash: bytes
    user: User
    pub_key_cred_params: list[Any]
    exclude_list: list[bytes] | None
    extensions: Inputs
    options: Options
    auth: PinAuth
    enterprise_attestation: int | None
    attestation_formats: list[str]

    @classmethod
    def parse(cls, params: Params) -> "Request":
        digest = client_data_hash(params.required(Member.clientDataHash, bytes))
        rp = structure(params.required(Member.rp, dict))
        rp_id = rp.required("id", str)
        rp.optional("name", str)  # never used, but it must be text
        return cls(
            client_data_hash=digest,
            rp_id=rp_id,
            rp_id_hash=hash_rp_id(rp_id),
            user=parse_user(params.required(Member.user, dict)),
            pub_key_cred_params=params.required(Member.pubKeyCredParams, list),
            exclude_list=parse_descriptors(params.optional(Member.excludeList, list)),
            extensions=Inputs.of_registration(params.nested(Member.extensions)),
            options=Options.parse(params.nested(Member.options)),
            auth=PinAuth.parse(params, Member.pinUvAuthParam, Member.pinUvAuthProtocol),
            enterprise_attestation=params.unsigned(Member.enterpriseAttestation),
            attestation_formats=params.strings(Member.attestationFormatsPreference),
        )


def make_credential(context: Context, params: Params) -> Reply:
    """Register a new credential, by the steps of § 6.1.2."""
    request = Request.parse(params)
    auth = workarounds.meant_pin_auth(request.auth, request.rp_id_hash, request.exclude_list)
    request = request._replace(auth=auth)
    ceremony.answer_empty_pin_auth(context, request.auth, step(1))
    ceremony.check_pin_protocol(context, request.auth, step(2))
    purpose = _check_purpose(request)
    algorithm = _choose_algorithm(context, request.pub_key_cred_params, purpose, step(3))
    uv = ceremony.wants_built_in_uv(context, request.options, request.auth, step(5, 3))
    discoverable = _process_options(request, step(5))
    if _goes_unverified(context, request, uv=uv):
        workarounds.require_pin_to_enrol_a_disk(request.rp_id, step(6))
    uv |= ceremony.enforce_always_uv(context, request.auth, step(6))
    if discoverable and _goes_unverified(context, request, uv=uv):
        raise CtapError(Status.PUAT_REQUIRED, "making a passkey needs the PIN", step(7))
    if request.enterprise_attestation is not None:
        raise CtapError(Status.INVALID_PARAMETER, "there is no enterprise attestation", step(9))
    credential = Credential(os.urandom(SEED_SIZE), algorithm, discoverable, purpose=purpose)
    credential = request.extensions.shape(credential)
    approval = _approval(request, credential)
    verified = _verify_user(context, request, approval if uv else None, step(11))
    _check_exclude_list(context, request, step(12), verified=verified)
    if purpose != Purpose.SIGN_IN:
        purposes.check_new(context.store, purpose, request.user.id, discoverable)
    if credential.needs_sealing(request.rp_id) and not context.vault().can_seal():
        ceremony.unlock(context, step(14))
    if context.caller.display and discoverable and _replaces(context, request):
        approval = approval._replace(action=Action.REGISTER_AGAIN)
    ceremony.collect_user_presence(context, approval, step(14))
    return _create(context, request, credential, verified=verified)  # steps 15 to 19


HANDLER = Handler(make_credential, Member)


def _check_purpose(request: Request) -> Purpose:
    if request.extensions.purpose != purposes.of_rp(request.rp_id_hash):
        raise CtapError(Status.INVALID_PARAMETER, "the RP id is for another purpose", purposes.step)
    return request.extensions.purpose


def _choose_algorithm(
    context: Context, pub_key_cred_params: list[Any], purpose: Purpose, step: Step
) -> int:
    """Choose the first algorithm that is supported, in the relying party's order.

    Every element is validated.
    """
    offered = []
    for element in pub_key_cred_params:
        fields = Params(element, missing=Status.INVALID_CBOR)
        if fields.required("type", str) == PUBLIC_KEY:
            offered.append(fields.required("alg", int))
    if purpose == Purpose.SIGN_IN and (usable := workarounds.in_order_of_choice(context, offered)):
        return usable[0]
    if purpose != Purpose.SIGN_IN and purpose.algorithm in offered:
        return purpose.algorithm
    raise CtapError(Status.UNSUPPORTED_ALGORITHM, "no offered algorithm is supported", step(2))


def _process_options(request: Request, step: Step) -> bool:
    """Return whether the credential is to be discoverable."""
    if request.options.up is False:
        raise CtapError(Status.INVALID_OPTION, "a registration always needs a touch", step(6))
    if request.options.rk and len(request.user.id) > _MAX_USER_ID_SIZE:
        raise CtapError(Status.INVALID_LENGTH, "a passkey's user id is above 64 bytes", step)
    return bool(request.options.rk)


def _goes_unverified(context: Context, request: Request, *, uv: bool) -> bool:
    """Tell whether the key has a PIN that this request neither brings nor asks the screen for."""
    return context.protected and request.auth.param is None and not uv


def _approval(request: Request, credential: Credential) -> Approval:
    """Describe the registration for the owner.

    It never shows rp.name, which nothing checks, and shows the user's name only if that is stored.
    """
    if workarounds.only_collects_a_touch(request.rp_id_hash):
        return Approval(Action.SELECT)
    purpose = request.extensions.purpose
    rp_id = request.rp_id if purpose == Purpose.SIGN_IN else None
    name = request.user.name if credential.discoverable else None
    return Approval(MAKING[purpose], rp_id, name, lasts=credential.touch_lasts)


def _replaces(context: Context, request: Request) -> bool:
    held = context.vault().passkeys_of(request.rp_id_hash)
    return any(each.passkey and each.passkey.user.id == request.user.id for each in held)


def _verify_user(
    context: Context, request: Request, on_the_key: Approval | None, step: Step
) -> bool:
    if on_the_key:
        ceremony.verify_on_the_key(context, on_the_key, step(2))
        return True
    token = ceremony.verify_token(
        context,
        request.auth,
        request.client_data_hash,
        request.rp_id_hash,
        Permission.MAKE_CREDENTIAL,
        step(1),
    )
    return token is not None


def _check_exclude_list(context: Context, request: Request, step: Step, *, verified: bool) -> None:
    ids, purpose = request.exclude_list or [], request.extensions.purpose
    found = context.first_listed(
        ids, request.rp_id_hash, purpose, verified=verified, held_only=True
    )
    if found or (ids and context.vault().recognize(ids, request.rp_id_hash, held_only=True)):
        approval = Approval(Action.ALREADY_REGISTERED, request.rp_id)
        context.require_touch(approval, Status.CREDENTIAL_EXCLUDED, step)
        raise CtapError(
            Status.CREDENTIAL_EXCLUDED, "excludeList names a credential of this key", step
        )


def _create(context: Context, request: Request, credential: Credential, *, verified: bool) -> Reply:
    """Make the credential's id and the reply, and store a passkey.

    Nothing is stored until the reply is known to fit, not even an empty key's first secret.
    """
    keeps_nothing = workarounds.only_collects_a_touch(request.rp_id_hash)
    if keeps_nothing or context.store.empty:
        stand_in = Found(os.urandom(ID_SIZE), credential, secret=0)
        reply = _respond(
            request, Registration(context, request.rp_id_hash, stand_in, verified=verified)
        )
        context.encode(reply)
        if keeps_nothing:
            return reply
    vault = context.store.credentials.vault_to_write()
    made = vault.wrap(
        credential, request.rp_id_hash, sealed=credential.needs_sealing(request.rp_id)
    )
    registration = Registration(context, request.rp_id_hash, made, verified=verified)
    reply = _respond(request, registration)
    if credential.discoverable:
        context.encode(reply)
        rp_id, blob = _truncate_rp_id(request.rp_id), registration.cred_blob
        vault.add(made, Passkey(made.id, request.rp_id_hash, rp_id, request.user, blob))
    if credential.purpose != Purpose.SIGN_IN and verified:
        context.state.transfers.allow_backup(context.caller.channel, context.device.clock())
    return reply


def _truncate_rp_id(rp_id: str) -> str:
    """Shorten an RP id to its protocol and its end (§ 6.8.7). Any domain name fits whole."""
    whole = rp_id.encode()
    if len(whole) <= _MAX_STORED_RP_ID_SIZE:
        return rp_id
    kept = whole[: whole.find(b":") + 1][:_MAX_STORED_RP_ID_SIZE]
    ellipsis = "…".encode()
    if (room := _MAX_STORED_RP_ID_SIZE - len(kept) - len(ellipsis)) >= 0:
        kept += ellipsis + whole[len(whole) - room :]
    return kept.decode(errors="ignore")


def _respond(request: Request, registration: Registration) -> Reply:
    request.extensions.register(registration)
    context, made = registration.context, registration.made
    credential, algorithm = made.credential, made.credential.algorithm
    pair = context.key_pair(credential) if credential.purpose == Purpose.SIGN_IN else None
    public_key = cose_key(algorithm, pair) if pair else purposes.cose_key(credential)
    auth_data = ceremony.authenticator_data(
        request.rp_id_hash,
        present=True,
        verified=registration.verified,
        backup=ceremony.backup_flags(context, made),
        attested=_attested_credential_data(made.id, public_key),
        extensions=registration.outputs,
    )
    fmt, statement = _attest(request, algorithm, pair, auth_data) if pair else ("none", {})
    reply: Reply = {Response.fmt: fmt, Response.authData: auth_data, Response.attStmt: statement}
    if registration.large_blob_key:
        reply[Response.largeBlobKey] = registration.large_blob_key
    return reply


def _attested_credential_data(credential_id: bytes, public_key: CoseKey) -> bytes:
    """Encode the AAGUID, the id and the public key as WebAuthn § 6.5.1 lays them out."""
    return AAGUID + len(credential_id).to_bytes(2) + credential_id + cbor.encode(public_key)


def _attest(
    request: Request, algorithm: int, pair: KeyPair, auth_data: bytes
) -> tuple[str, dict[str, Any]]:
    """Return the attestation's format and statement.

    It is packed, unless CTAP 2.3's attestationFormatsPreference puts none first.
    """
    for name in request.attestation_formats:
        if name == "packed":
            break
        if name == "none":
            return "none", {}
    signed = auth_data + request.client_data_hash
    if workarounds.needs_certificate(request.rp_id, algorithm):
        from qey.crypto.attestation import attest_once  # X.509 would slow every start

        certificate, signature = attest_once(signed)
        return "packed", {"alg": ES256, "sig": signature, "x5c": [certificate]}
    return "packed", {"alg": algorithm, "sig": pair.sign(signed)}
