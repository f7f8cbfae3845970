"""``qey bench`` measures a key, the paper's table and the signature schemes."""

import argparse

from qey.host.commands.arguments import add_subcommand
from qey.lab.bench import compare, device, fast_verify, paper, schemes, tls

_BENCHMARKS = {
    "device": (device.command, "time registration and sign-in on a key, on USB or emulated"),
    "paper": (paper.command, "reproduce the Qey paper's table on this machine"),
    "schemes": (schemes.command, "compare the signature schemes on this CPU"),
    "tls": (tls.command, "compare TLS handshakes with RSA and with ECDSA"),
    "fast-verify": (fast_verify.command, "count the steps of ordinary and of fast ECDSA"),
    "compare": (compare.command, "draw the results of several machines in one chart"),
}


def command(parser: argparse.ArgumentParser) -> None:
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")
    for name, (define, summary) in _BENCHMARKS.items():
        define(add_subcommand(benchmarks, name, summary))
