"""Times the key from the start of its process to the line that says it is ready."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from qey.crypto import engines
from tools.targets.launch import emulator, launch
from tools.targets.result import Result, ratio
from tools.targets.stores import Filled
from tools.targets.timing import alternate

_IMPORTS_ONLY = """
import sqlite3, cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, mldsa
from cryptography.hazmat.primitives.ciphers import aead
from cryptography.hazmat.primitives.kdf import hkdf
print("ready on udp 127.0.0.1:0", flush=True)
"""


def measure(small: Filled, large: Filled, rounds: int) -> Iterator[Result]:
    yardstick = _timer(partial(launch, sys.executable, "-c", _IMPORTS_ONLY))
    for engine in (each.name for each in engines.available()):
        name = f"Start-up on {engine} / imports alone"
        key = _timer(partial(emulator, small.state, engine=engine))
        ours, imports = alternate(name, rounds, key, yardstick)
        yield ratio(name, ours, imports, 3.0 if engine == "cryptography" else None)

    name = f"Start-up, {len(large.passkeys):,} passkeys / {len(small.passkeys):,}"
    keys = (_timer(partial(emulator, store.state)) for store in (large, small))
    many, few = alternate(name, rounds, *keys)
    yield ratio(name, many, few, 1.3)


def _timer(running: Callable[[], contextlib.AbstractContextManager[object]]) -> Callable[[], float]:
    def start() -> float:
        began = time.perf_counter()
        with running():
            return time.perf_counter() - began

    return start
