"""authenticatorMakeCredential: § 6.1."""

import os
from typing import Any, NamedTuple

from qey import AAGUID
from qey.crypto.algorithms import ALGORITHMS, ES256, SEED_SIZE, KeyPair, cose_key
from qey.ctap import cbor, ceremony
from qey.ctap.ceremony import Options, PinAuth
from qey.ctap.extensions import CreationInputs
from qey.ctap.key import Key
from qey.ctap.params import (
    PUBLIC_KEY,
    Params,
    Reply,
    client_data_hash,
    hash_rp_id,
    parse_descriptors,
    parse_user,
    structure,
)
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission
from qey.storage.credential import Credential, Passkey, User
from qey.storage.vault import ID_SIZE

_NO_INPUTS, _NO_OPTIONS = CreationInputs(), Options()
_MAX_USER_ID_SIZE = 64
_MAX_STORED_RP_ID_SIZE = 255


class Request(NamedTuple):
    client_data_hash: bytes
    rp_id: str
    rp_id_hash: bytes
    user: User
    pub_key_cred_params: list[Any]
    exclude_list: list[bytes] | None
    extensions: CreationInputs
    options: Options
    auth: PinAuth
    enterprise_attestation: int | None
    attestation_formats: list[str]

    @classmethod
    def parse(cls, params: Params) -> "Request":
        digest = client_data_hash(params.required(0x01, bytes))
        rp = structure(params.required(0x02, dict))
        rp_id = rp.required("id", str)
        rp.optional("name", str)
        return cls(
            client_data_hash=digest,
            rp_id=rp_id,
            rp_id_hash=hash_rp_id(rp_id),
            user=parse_user(params.required(0x03, dict)),
            pub_key_cred_params=params.required(0x04, list),
            exclude_list=parse_descriptors(params.optional(0x05, list)),
            extensions=CreationInputs.parse(params.nested(0x06)) if 0x06 in params else _NO_INPUTS,
            options=Options.parse(params.nested(0x07)) if 0x07 in params else _NO_OPTIONS,
            auth=PinAuth(params.optional(0x08, bytes), params.unsigned(0x09)),
            enterprise_attestation=params.unsigned(0x0A),
            attestation_formats=params.strings(0x0B),
        )


def make_credential(key: Key, params: Params) -> Reply:
    """§ 6.1.2; the comments give its step numbers."""
    request = Request.parse(params)
    ceremony.check_pin_auth(key, request.auth)  # 1, 2
    algorithm = _choose_algorithm(request.pub_key_cred_params)  # 3
    discoverable = _process_options(request)  # 5
    ceremony.enforce_always_uv(key, request.auth)  # 6
    if discoverable and key.store.record.has_pin and request.auth.param is None:  # 7
        raise CtapError(Status.PUAT_REQUIRED)
    if request.enterprise_attestation is not None:  # 9
        raise CtapError(Status.INVALID_PARAMETER)
    verified = _verify_user(key, request)  # 10, 11
    _check_exclude_list(key, request, verified=verified)  # 12
    ceremony.collect_user_presence(key)  # 14

    seed = os.urandom(SEED_SIZE)
    credential = request.extensions.new_credential(seed, algorithm, discoverable=discoverable)  # 15
    outputs = request.extensions.outputs(key, credential, request.rp_id_hash, verified=verified)
    pair = key.key_pair(credential)  # 16
    credential_id = _keep(key, request, credential)  # 17, 18

    auth_data = ceremony.authenticator_data(
        request.rp_id_hash,
        present=True,
        verified=verified,
        count=key.store.count,
        attested=_attested_credential_data(credential_id, algorithm, pair),
        extensions=outputs,
    )
    attestation_format, statement = _attest(request, algorithm, pair, auth_data)  # 19
    reply: Reply = {0x01: attestation_format, 0x02: auth_data, 0x03: statement}
    if large_blob_key := credential.large_blob_key():
        reply[0x05] = large_blob_key
    return reply


def _choose_algorithm(pub_key_cred_params: list[Any]) -> int:
    """The first that is supported, in the relying party's order. Every element is validated."""
    offered = []
    for element in pub_key_cred_params:
        fields = Params(element, missing=Status.INVALID_CBOR)
        if fields.required("type", str) == PUBLIC_KEY:
            offered.append(fields.required("alg", int))
    for algorithm in offered:
        if algorithm in ALGORITHMS:
            return algorithm
    raise CtapError(Status.UNSUPPORTED_ALGORITHM)


def _process_options(request: Request) -> bool:
    """Return whether the credential is to be discoverable."""
    ceremony.refuse_built_in_uv(request.options, request.auth)
    if request.options.up is False:
        raise CtapError(Status.INVALID_OPTION)
    if request.options.rk and len(request.user.id) > _MAX_USER_ID_SIZE:
        raise CtapError(Status.INVALID_LENGTH)
    return bool(request.options.rk)


def _verify_user(key: Key, request: Request) -> bool:
    token = ceremony.verify_user(
        key, request.auth, request.client_data_hash, request.rp_id_hash, Permission.MAKE_CREDENTIAL
    )
    return token is not None


def _check_exclude_list(key: Key, request: Request, *, verified: bool) -> None:
    ids = request.exclude_list
    if ids and ceremony.first_listed(key, ids, request.rp_id_hash, verified=verified):
        key.require_touch(timeout_status=Status.CREDENTIAL_EXCLUDED)
        raise CtapError(Status.CREDENTIAL_EXCLUDED)


def _keep(key: Key, request: Request, credential: Credential) -> bytes:
    """Return the credential's id, and store it if it is discoverable."""
    if request.rp_id_hash in ceremony.TOUCH_ONLY_RPS:
        return os.urandom(ID_SIZE)
    vault = key.store.ensure_vault()
    credential_id = vault.wrap(credential, request.rp_id_hash)
    if credential.discoverable:
        rp_id = _truncate_rp_id(request.rp_id)
        blob = request.extensions.stored_blob(credential) or b""
        passkey = Passkey(credential_id, request.rp_id_hash, rp_id, request.user, blob)
        vault.add(passkey, credential.cred_protect)
    return credential_id


def _truncate_rp_id(rp_id: str) -> str:
    """§ 6.8.7: keep the protocol and the end. Any domain name fits whole."""
    whole = rp_id.encode()
    if len(whole) <= _MAX_STORED_RP_ID_SIZE:
        return rp_id
    kept = whole[: whole.find(b":") + 1][:_MAX_STORED_RP_ID_SIZE]
    ellipsis = "…".encode()
    if (room := _MAX_STORED_RP_ID_SIZE - len(kept) - len(ellipsis)) >= 0:
        kept += ellipsis + whole[len(whole) - room :]
    return kept.decode(errors="ignore")


def _attested_credential_data(credential_id: bytes, algorithm: int, pair: KeyPair) -> bytes:
    """WebAuthn § 6.5.1"""
    public_key = cbor.encode(cose_key(algorithm, pair))
    return AAGUID + len(credential_id).to_bytes(2) + credential_id + public_key


def _attest(
    request: Request, algorithm: int, pair: KeyPair, auth_data: bytes
) -> tuple[str, dict[str, Any]]:
    """Packed self-attestation, unless CTAP 2.3's attestationFormatsPreference puts none first."""
    for name in request.attestation_formats:
        if name == "packed":
            break
        if name == "none":
            return "none", {}
    signed = auth_data + request.client_data_hash
    if request.rp_id.startswith("pam://"):  # pamu2fcfg 1.1.0 refuses self-attestation
        from qey.crypto.attestation import attest_once  # X.509 would slow every start

        certificate, signature = attest_once(signed)
        return "packed", {"alg": ES256, "sig": signature, "x5c": [certificate]}
    return "packed", {"alg": algorithm, "sig": pair.sign(signed)}
