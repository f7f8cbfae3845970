"""``qey bench tls`` times whole TLS 1.2 handshakes in memory, by certificate and key exchange."""

import argparse
import contextlib
import datetime
import math
import ssl
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa, utils

from qey.errors import QeyError
from qey.host.terminal import markdown_table, progress
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.report import Report, Row, Timings, machine, positive, set_benchmark

_Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey

_NAME = "bench.invalid"
_KEYS: dict[str, Callable[[], _Key]] = {
    **{
        f"RSA-{bits}": partial(rsa.generate_private_key, 65537, bits) for bits in (2048, 3072, 4096)
    },
    "ECDSA P-256": partial(ec.generate_private_key, ec.SECP256R1()),
}
_EXCHANGES = ("RSA", "DHE", "ECDHE")
# TLS 1.3 has no key exchange by RSA, and no version has one but ECDHE for an ECDSA certificate.
_SUITES = {
    ("RSA", "RSA"): "AES128-GCM-SHA256",
    ("RSA", "DHE"): "DHE-RSA-AES128-GCM-SHA256",
    ("RSA", "ECDHE"): "ECDHE-RSA-AES128-GCM-SHA256",
    ("ECDSA", "ECDHE"): "ECDHE-ECDSA-AES128-GCM-SHA256",
}
_COLUMNS = {
    "certificate": "Certificate",
    "certificate_bytes": "Its bytes",
    "key_exchange": "Key exchange",
    "handshakes_per_second": "Handshakes a second",
    "server_per_second": "For the server alone",
}


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count", type=positive, default=50, metavar="N", help="handshakes for each median (50)"
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    rows: list[Row] = []
    timings, absent = [], []
    for name, generate in _KEYS.items():
        certificate = _certificate(key := generate())
        for exchange in _EXCHANGES:
            suite = _SUITES.get(("RSA" if name.startswith("RSA") else "ECDSA", exchange))
            if suite is None:
                absent.append(f"TLS has no suite for {name} with key exchange by {exchange}.")
                continue
            try:
                shake = partial(_handshake, *_contexts(key, certificate, suite))
                shake()
            except ssl.SSLError:
                absent.append(f"This OpenSSL does not offer {name} with {exchange} ({suite}).")
                continue
            times = [shake() for _ in progress(f"{name} with {exchange}", args.count)]
            whole, server = zip(*times, strict=True)
            case = {"certificate": name, "key_exchange": exchange}
            rows.append(
                {
                    **case,
                    "certificate_bytes": len(certificate.public_bytes(serialization.Encoding.DER)),
                    "handshakes_per_second": round(1 / statistics.median(whole)),
                    "server_per_second": round(1 / statistics.median(server)),
                }
            )
            timings.append(Timings(case, [1000 * each for each in whole]))
    if not rows:
        raise QeyError(f"{ssl.OPENSSL_VERSION} offers none of these suites of TLS 1.2.")
    method = (
        f"TLS 1.2 by {ssl.OPENSSL_VERSION}, with both ends on one thread and no resumption.\nEach "
        f"figure is from the median of {args.count} handshakes. DHE has 2,048 bits, ECDHE has "
        "P-256,\nand each certificate is self-signed."
    )
    table = markdown_table(list(_COLUMNS.values()), [[row[c] for c in _COLUMNS] for row in rows])
    return Report(_chart(rows), machine(), [table, method, "\n".join(absent)], rows, timings)


def _chart(rows: list[Row]) -> Chart:
    series: dict[str, dict[str, Point]] = {}
    for row in rows:
        rate = Point(row["handshakes_per_second"])
        series.setdefault(row["key_exchange"], {})[row["certificate"]] = rate
    panel = Panel("Both ends together", "handshakes a second", series, {}, logarithmic=True)
    return Chart("TLS handshakes", [panel], "TLS 1.2, in memory.")


def _certificate(key: _Key) -> x509.Certificate:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, _NAME)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName(_NAME)])
    return builder.add_extension(names, critical=False).sign(key, hashes.SHA256())


def _contexts(key: _Key, certificate: x509.Certificate, suite: str) -> list[ssl.SSLContext]:
    """Make the client's and the server's contexts for one cipher suite."""
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    client, server = both = list(
        map(ssl.SSLContext, (ssl.PROTOCOL_TLS_CLIENT, ssl.PROTOCOL_TLS_SERVER))
    )
    for context in both:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.options |= ssl.OP_NO_TICKET
        context.set_ciphers(suite)
        context.set_ecdh_curve("prime256v1")
    client.load_verify_locations(cadata=certificate.public_bytes(pem).decode())
    with tempfile.TemporaryDirectory() as scratch:  # the library takes these only from a file
        file = Path(scratch, "server.pem")
        file.write_bytes(private + certificate.public_bytes(pem) + _ffdhe2048())
        server.load_cert_chain(file)
        server.load_dh_params(str(file))
    return both


def _ffdhe2048() -> bytes:
    """Build the parameters of the group ffdhe2048, in PEM.

    RFC 7919 defines its prime by the digits of e. In DER it is a pair, as a signature is.
    """
    e = sum((1 << 1918 + 64) // math.factorial(n) for n in range(320)) >> 64
    prime = 2**2048 - 2**1984 + (e + 560316) * 2**64 - 1
    text = ssl.DER_cert_to_PEM_cert(utils.encode_dss_signature(prime, 2))
    return text.replace("CERTIFICATE", "DH PARAMETERS").encode()


def _handshake(client: ssl.SSLContext, server: ssl.SSLContext) -> tuple[float, float]:
    """Make one handshake, and return the seconds of both ends and those of the server."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = [client.wrap_bio(down, up, server_hostname=_NAME), server.wrap_bio(up, down, True)]
    seconds = [0.0, 0.0]
    for turn in (0, 1, 0, 1, 0):  # TLS 1.2 has four flights
        start = time.perf_counter()
        with contextlib.suppress(ssl.SSLWantReadError):
            ends[turn].do_handshake()
        seconds[turn] += time.perf_counter() - start
    ends[0].do_handshake()  # which raises unless it is over
    return sum(seconds), seconds[1]
