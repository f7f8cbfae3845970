"""Implements the PIN/UV auth protocols one and two (§§ 6.5.6 and 6.5.7)."""

import hashlib
import hmac
import os
from typing import Any, ClassVar, NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from qey.crypto.algorithms import P256, CoseKey, KeyType, Label
from qey.crypto.symmetric import hkdf
from qey.ctap.status import CtapError, Status, Step

BLOCK_SIZE = 16
_ECDH_ES_HKDF_256 = -25


def cbc_encrypt(key: bytes, iv: bytes, plaintext: bytes) -> bytes:
    encryptor = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor()
    return encryptor.update(plaintext) + encryptor.finalize()


def _cbc_decrypt(key: bytes, iv: bytes, ciphertext: bytes) -> bytes | None:
    if len(iv) != BLOCK_SIZE or len(ciphertext) % BLOCK_SIZE:
        return None
    decryptor = Cipher(algorithms.AES(key), modes.CBC(iv)).decryptor()
    return decryptor.update(ciphertext) + decryptor.finalize()


class PinProtocol:
    """Implements protocol one, which is also the base of protocol two."""

    number: ClassVar[int] = 1
    _mac_size: ClassVar[int] = 16

    def __init__(self, key_agreement_key: ec.EllipticCurvePrivateKey | None = None) -> None:
        self._key = key_agreement_key or ec.generate_private_key(P256.group)

    def regenerate(self) -> None:
        self._key = ec.generate_private_key(P256.group)

    def public_key(self) -> CoseKey:
        return {Label.alg: _ECDH_ES_HKDF_256, **P256.cose_parameters(self._key.public_key())}

    def decapsulate(self, peer: dict[Any, Any], step: Step) -> "SharedSecret":
        point = _parse_point(peer)
        if point is None:
            raise CtapError(Status.INVALID_PARAMETER, "keyAgreement is not a P-256 key", step)
        return SharedSecret(self, self._kdf(self._key.exchange(ec.ECDH(), point)))

    def verify(self, key: bytes, message: bytes, signature: bytes) -> bool:
        expected = hmac.digest(key[:32], message, "sha256")[: self._mac_size]
        return hmac.compare_digest(expected, signature)

    def encrypt(self, key: bytes, plaintext: bytes) -> bytes:
        return cbc_encrypt(key, bytes(BLOCK_SIZE), plaintext)

    def decrypt(self, key: bytes, ciphertext: bytes) -> bytes | None:
        return _cbc_decrypt(key, bytes(BLOCK_SIZE), ciphertext)

    def _kdf(self, z: bytes) -> bytes:
        return hashlib.sha256(z).digest()


class PinProtocolTwo(PinProtocol):
    number = 2
    _mac_size = 32

    def encrypt(self, key: bytes, plaintext: bytes) -> bytes:
        iv = os.urandom(BLOCK_SIZE)
        return iv + cbc_encrypt(key[32:], iv, plaintext)

    def decrypt(self, key: bytes, ciphertext: bytes) -> bytes | None:
        return _cbc_decrypt(key[32:], ciphertext[:BLOCK_SIZE], ciphertext[BLOCK_SIZE:])

    def _kdf(self, z: bytes) -> bytes:
        return hkdf(z, b"CTAP2 HMAC key") + hkdf(z, b"CTAP2 AES key")


class SharedSecret(NamedTuple):
    protocol: PinProtocol
    key: bytes

    def require_authentic(self, message: bytes, signature: bytes, step: Step) -> None:
        if not self.protocol.verify(self.key, message, signature):
            raise CtapError(
                Status.PIN_AUTH_INVALID, "the MAC was not made with the shared secret", step
            )

    def encrypt(self, plaintext: bytes) -> bytes:
        return self.protocol.encrypt(self.key, plaintext)

    def decrypt(self, ciphertext: bytes) -> bytes | None:
        return self.protocol.decrypt(self.key, ciphertext)


def _parse_point(peer: dict[Any, Any]) -> ec.EllipticCurvePublicKey | None:
    """Read a COSE_Key as a point of P-256, or return None if it is not one.

    Its ``alg`` is not checked: it names no algorithm that is really used.
    """
    key_type, curve, x, y = map(peer.get, (Label.kty, Label.crv, Label.x, Label.y))
    if (type(key_type), type(curve), type(x), type(y)) != (int, int, bytes, bytes):
        return None
    assert isinstance(x, bytes) and isinstance(y, bytes)
    if (key_type, curve, len(x), len(y)) != (KeyType.EC2, P256.cose_id, P256.size, P256.size):
        return None
    try:
        return ec.EllipticCurvePublicKey.from_encoded_point(P256.group, b"\x04" + x + y)
    except ValueError:
        return None
