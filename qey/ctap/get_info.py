"""Answers authenticatorGetInfo (§ 6.4), which tells a platform what the key can do."""

import contextlib
import os
from enum import IntEnum

from qey import AAGUID, VERSION
from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.symmetric import hkdf
from qey.ctap import authenticator_config, extensions, large_blobs, verification, workarounds
from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.extensions.cred_blob import MAX_CRED_BLOB_SIZE
from qey.ctap.params import PUBLIC_KEY, Params, Reply
from qey.ctap.pin_protocols import BLOCK_SIZE, cbc_encrypt
from qey.storage.errors import StoreError

# Hints to the platform: longer lists and longer ids, which are other keys', are accepted too.
_MAX_CREDENTIALS_IN_LIST = 32
_MAX_CREDENTIAL_ID_SIZE = 128
_PASSCODE_INTERNAL = 0x04  # of FIDO's registry of user verification methods
_FIRMWARE_VERSION = int.from_bytes(bytes(VERSION))


class Response(IntEnum):
    versions = 0x01
    extensions = 0x02
    aaguid = 0x03
    options = 0x04
    maxMsgSize = 0x05
    pinUvAuthProtocols = 0x06
    maxCredentialCountInList = 0x07
    maxCredentialIdLength = 0x08
    transports = 0x09
    algorithms = 0x0A
    maxSerializedLargeBlobArray = 0x0B
    forcePINChange = 0x0C
    minPINLength = 0x0D
    firmwareVersion = 0x0E
    maxCredBlobLength = 0x0F
    maxRPIDsForSetMinPINLength = 0x10
    preferredPlatformUvAttempts = 0x11
    uvModality = 0x12
    remainingDiscoverableCredentials = 0x14
    # CTAP 2.3
    attestationFormats = 0x16
    longTouchForReset = 0x18
    encIdentifier = 0x19
    transportsForReset = 0x1A
    encCredStoreState = 0x1E
    authenticatorConfigCommands = 0x1F


def get_info(context: Context, params: Params) -> Reply:
    """Describe the key and its present state, member by member as § 6.4 lists them."""
    store, policy = context.store, context.store.policy
    u2f = [] if policy.always_uv else ["U2F_V2"]  # § 7.2.4
    info: Reply = {
        Response.versions: [*u2f, "FIDO_2_0", "FIDO_2_1_PRE", "FIDO_2_1", "FIDO_2_3"],
        Response.extensions: extensions.IDENTIFIERS,
        Response.aaguid: AAGUID,
        Response.options: _options(context) | _uv_options(context),
        Response.maxMsgSize: context.state.max_message_size,
        Response.pinUvAuthProtocols: list(context.state.protocols),
        Response.maxCredentialCountInList: _MAX_CREDENTIALS_IN_LIST,
        Response.maxCredentialIdLength: _MAX_CREDENTIAL_ID_SIZE,
        Response.transports: ["usb"],
        Response.algorithms: [
            {"alg": number, "type": PUBLIC_KEY}
            for number, algorithm in ALGORITHMS.items()
            if algorithm.listed and not workarounds.hides_algorithm(context, algorithm)
        ],
        Response.maxSerializedLargeBlobArray: large_blobs.MAX_ARRAY_SIZE,
        Response.forcePINChange: store.pin.must_change,
        Response.minPINLength: policy.min_pin_length,
        Response.firmwareVersion: _FIRMWARE_VERSION,
        Response.maxCredBlobLength: MAX_CRED_BLOB_SIZE,
        Response.maxRPIDsForSetMinPINLength: authenticator_config.MAX_MIN_PIN_LENGTH_RPS,
        Response.attestationFormats: ["packed"],
        Response.longTouchForReset: policy.long_touch_for_reset,
        Response.transportsForReset: ["usb"],
        Response.authenticatorConfigCommands: list(authenticator_config.Subcommand),
    }
    if verification.is_offered(context):
        info[Response.preferredPlatformUvAttempts] = 1  # the key asks again by itself
        info[Response.uvModality] = _PASSCODE_INTERNAL
    # These are optional, and a damaged database must not take down what works without it.
    with contextlib.suppress(StoreError):
        info[Response.remainingDiscoverableCredentials] = store.credentials.room()
    if token := store.credentials.persistent_token():  # which alone can decrypt these two
        vault = store.credentials.vault()
        info |= _encrypted(token, Response.encIdentifier, vault.device_identifier())
        with contextlib.suppress(StoreError):
            info |= _encrypted(token, Response.encCredStoreState, vault.store_state())
    return info


HANDLER = Handler(get_info)


def _options(context: Context) -> dict[str, bool]:
    """List the options that do not depend on a screen.

    perCredMgmtRO promises a token that lists passkeys after a replug, which the default mode lacks.
    """
    store = context.store
    always_uv = store.policy.always_uv or workarounds.announces_lock(context)
    return {
        "alwaysUv": always_uv,
        "authnrCfg": True,
        "clientPin": store.pin.is_set,
        "credMgmt": True,
        "credentialMgmtPreview": True,
        "largeBlobs": True,
        "makeCredUvNotRqd": not always_uv,
        "perCredMgmtRO": store.protection.mode.seals_all,
        "pinUvAuthToken": True,
        "rk": True,
        "setMinPINLength": True,
        "up": True,
    }


def _uv_options(context: Context) -> dict[str, bool]:
    return {"uv": True, "uvAcfg": True} if verification.is_offered(context) else {}


def _encrypted(token: bytes, member: Response, value: bytes) -> Reply:
    iv = os.urandom(BLOCK_SIZE)
    return {member: iv + cbc_encrypt(hkdf(token, member.name.encode(), 16), iv, value)}
