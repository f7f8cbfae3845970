"""authenticatorGetInfo: § 6.4, with the members from 0x16 on that CTAP 2.3 adds."""

import contextlib
import os

from qey import AAGUID, VERSION
from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.symmetric import hkdf
from qey.ctap import authenticator_config, extensions, large_blobs
from qey.ctap.key import Key
from qey.ctap.params import PUBLIC_KEY, Reply
from qey.ctap.pin_protocols import BLOCK_SIZE, cbc_encrypt
from qey.storage.errors import StoreError
from qey.storage.store import Store

# Hints to the platform: longer lists and longer ids, which are other keys', are accepted too.
_MAX_CREDENTIALS_IN_LIST = 32
_MAX_CREDENTIAL_ID_SIZE = 128
_FIRMWARE_VERSION = int.from_bytes(bytes(VERSION))


def get_info(key: Key) -> Reply:
    store, record = key.store, key.store.record
    u2f = [] if store.always_uv else ["U2F_V2"]  # § 7.2.4
    info: Reply = {
        0x01: [*u2f, "FIDO_2_0", "FIDO_2_1_PRE", "FIDO_2_1", "FIDO_2_3"],
        0x02: extensions.SUPPORTED,
        0x03: AAGUID,
        0x04: _options(store),
        0x05: key.env.max_message_size,
        0x06: list(key.protocols),
        0x07: _MAX_CREDENTIALS_IN_LIST,
        0x08: _MAX_CREDENTIAL_ID_SIZE,
        0x09: ["usb"],
        0x0A: [
            {"alg": number, "type": PUBLIC_KEY}
            for number, algorithm in ALGORITHMS.items()
            if algorithm.listed and (key.env.list_ml_dsa or not algorithm.post_quantum)
        ],
        0x0B: large_blobs.MAX_ARRAY_SIZE,
        0x0C: record.force_pin_change,
        0x0D: store.min_pin_length,
        0x0E: _FIRMWARE_VERSION,
        0x0F: extensions.MAX_CRED_BLOB_SIZE,
        0x10: authenticator_config.MAX_MIN_PIN_LENGTH_RPS,
        0x16: ["packed"],
        0x18: record.long_touch_for_reset,
        0x1A: ["usb"],
        0x1F: list(authenticator_config.SUBCOMMANDS),
    }
    # These are optional, and a damaged database must not take down what works without it.
    with contextlib.suppress(StoreError):
        info[0x14] = store.passkey_room()
        info |= _for_token_holders(store)
    return info


def _options(store: Store) -> dict[str, bool]:
    return {
        "alwaysUv": store.always_uv,
        "authnrCfg": True,
        "clientPin": store.record.has_pin,
        "credMgmt": True,
        "credentialMgmtPreview": True,
        "largeBlobs": True,
        "makeCredUvNotRqd": not store.always_uv,
        "perCredMgmtRO": True,
        "pinUvAuthToken": True,
        "rk": True,
        "setMinPINLength": True,
        "up": True,
    }


def _for_token_holders(store: Store) -> Reply:
    """encIdentifier and encCredStoreState, which only the persistent token can decrypt."""
    vault = store.vault() if store.unlocked and store.record.has_pin else None
    if vault is None:
        return {}
    token = vault.persistent_token(store.record.token_nonce)

    def encrypt(name: bytes, value: bytes) -> bytes:
        iv = os.urandom(BLOCK_SIZE)
        return iv + cbc_encrypt(hkdf(token, name, 16), iv, value)

    return {
        0x19: encrypt(b"encIdentifier", vault.device_identifier()),
        0x1E: encrypt(b"encCredStoreState", vault.store_state()),
    }
