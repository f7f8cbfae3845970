"""Makes a certificate for the clients that insist on one: U2F's, pam-u2f and Windows' OpenSSH."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

_SUBJECT = "CN=Qey,OU=Authenticator Attestation,O=Qey,C=ZZ"  # as WebAuthn § 8.2.1 requires


def attest_once(message: bytes) -> tuple[bytes, bytes]:
    """Sign with a new, self-certified key, and return the certificate and the signature.

    The key and the serial number are random and the rest is the same on every Qey, so two sites
    cannot tell from their certificates that they saw the same key. The Pi has no clock, hence
    the fixed dates.
    """
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(_SUBJECT)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.datetime(2025, 1, 1))
        .not_valid_after(datetime.datetime(9999, 12, 31, 23, 59, 59))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.DER), key.sign(message, ec.ECDSA(hashes.SHA256()))
