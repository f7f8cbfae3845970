"""Answers as Qey does with the least that Python can do, as a yardstick.

Run it as a script.

It takes in so many reports, expands a seed, signs, and sends so many reports back.
"""

import os
import socket
import sys
from collections.abc import Callable

from cryptography.hazmat.primitives.asymmetric import ec, mldsa
from cryptography.hazmat.primitives.hashes import SHA256

_P256, _ECDSA = ec.SECP256R1(), ec.ECDSA(SHA256())
_SIGN: dict[str, Callable[[bytes, bytes], bytes]] = {
    "ES256": lambda seed, data: ec.derive_private_key(int.from_bytes(seed), _P256).sign(
        data, _ECDSA
    ),
    "ML-DSA-44": lambda seed, data: mldsa.MLDSA44PrivateKey.from_seed_bytes(seed).sign(data),
    "ML-DSA-65": lambda seed, data: mldsa.MLDSA65PrivateKey.from_seed_bytes(seed).sign(data),
}


def serve(algorithm: str, reports_in: int, reports_out: int) -> None:
    sign, seed = _SIGN[algorithm], b"\x01" + os.urandom(31)  # below the order of P-256
    # A CBOR reply's header, with the length that makes the client read every report.
    reply = [b"\0\0\0\0\x90" + (57 + 59 * (reports_out - 1)).to_bytes(2) + bytes(57)]
    reply += [bytes(64)] * (reports_out - 1)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        print(f"ready on udp 127.0.0.1:{listener.getsockname()[1]}", flush=True)
        while True:
            for _ in range(reports_in):
                report, client = listener.recvfrom(64)
            sign(seed, report)
            for report in reply:
                listener.sendto(report, client)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
