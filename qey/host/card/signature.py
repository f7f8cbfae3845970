"""Finds who signed an upgrade, as ``ssh-keygen -Y sign`` does it (PROTOCOL.sshsig).

The signature is checked here, since Windows has no OpenSSH that knows a Qey's own kind of key.
"""

import base64
import hashlib
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from qey.crypto import ssh_key
from qey.errors import QeyError
from qey.host.ssh.wire import KEY_TYPE, Fields, Malformed, string

NAMESPACE = "qey-upgrade"

_MAGIC = b"SSHSIG"
_BEGIN, _END = b"-----BEGIN SSH SIGNATURE-----", b"-----END SSH SIGNATURE-----"
_MAX_FILE_SIZE = 16_384
_HASHES: dict[str, hashes.HashAlgorithm] = {
    **dict.fromkeys(("nistp256", "rsa-sha2-256"), hashes.SHA256()),
    "nistp384": hashes.SHA384(),
    **dict.fromkeys(("nistp521", "rsa-sha2-512"), hashes.SHA512()),
}


class Signer(NamedTuple):
    """Holds an SSH public key."""

    blob: bytes

    @classmethod
    def read(cls, path: Path) -> "Signer":
        """Read the public key in a .pub file."""
        with path.open("rb") as file:
            text = file.read(_MAX_FILE_SIZE)
        try:
            kind, encoded, *_ = text.decode("utf-8-sig").split()
            if (signer := cls(base64.b64decode(encoded, validate=True))).kind == kind:
                return signer
        except (ValueError, Malformed):
            pass
        raise QeyError(f"{path} is not an SSH public key in UTF-8, as a .pub file has it.")

    @property
    def kind(self) -> str:
        return Fields(self.blob).string().decode("ascii")

    @property
    def fingerprint(self) -> str:
        return f"SHA256:{base64.b64encode(hashlib.sha256(self.blob).digest()).decode().rstrip('=')}"

    def line(self) -> bytes:
        return b"%s %s\n" % (self.kind.encode(), base64.b64encode(self.blob))


def signer_of(armoured: bytes, message: bytes) -> Signer | None:
    """Return the signer, or None unless this is a good signature of the message as an upgrade."""
    try:
        fields = Fields(base64.b64decode(armoured.partition(_BEGIN)[2].partition(_END)[0]))
        if (fields.take(len(_MAGIC)), fields.number()) != (_MAGIC, 1):
            return None
        blob, _, _, hash_name, signature = (fields.string() for _ in range(5))
        fields.end()
        if hash_name not in (b"sha256", b"sha512"):
            return None
        digest = hashlib.new(hash_name.decode(), message).digest()
        signed = _MAGIC + b"".join(map(string, (NAMESPACE.encode(), b"", hash_name, digest)))
        _verify(Signer(blob), Fields(signature), signed)
    except (ValueError, KeyError, Malformed, InvalidSignature, UnsupportedAlgorithm):
        return None
    return Signer(blob)


def _verify(signer: Signer, signature: Fields, data: bytes) -> None:
    algorithm, value, key = signature.string().decode(), signature.string(), Fields(signer.blob)
    parts = [key.string(), key.string()]
    if signer.kind == KEY_TYPE:
        ssh_key.verify(parts[1], value, hashlib.sha512(data).digest())
        return
    if signer.kind.startswith("sk-"):  # PROTOCOL.u2f
        application = [key.string() for _ in range(1 + ("ecdsa" in signer.kind))][-1]
        flags_and_counter = signature.take(5)
        data = b"".join(
            (hashlib.sha256(application).digest(), flags_and_counter, hashlib.sha256(data).digest())
        )
    public = load_ssh_public_key(signer.line().strip())
    if "-cert-" in signer.kind:
        raise InvalidSignature
    if isinstance(public, ed25519.Ed25519PublicKey):
        public.verify(value, data)
    elif isinstance(public, ec.EllipticCurvePublicKey):
        numbers = Fields(value)
        der = utils.encode_dss_signature(*(int.from_bytes(numbers.string()) for _ in range(2)))
        public.verify(der, data, ec.ECDSA(_HASHES[parts[1].decode()]))
    elif isinstance(public, rsa.RSAPublicKey):
        public.verify(value, data, padding.PKCS1v15(), _HASHES[algorithm])
    else:
        raise InvalidSignature
