"""ML-DSA through liboqs-python."""

import contextlib
import ctypes
import functools
import importlib
import io
import os
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

from qey.errors import QeyError

_LIBRARIES = {
    "win32": ("bin/oqs.dll", "bin/liboqs.dll"),
    "darwin": ("lib/liboqs.dylib",),
}.get(sys.platform, ("lib/liboqs.so", "lib64/liboqs.so"))

_RandomBytes = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


@functools.cache
def load() -> "LiboqsEngine | None":
    """The engine, or None if the shared library is not installed.

    When ``import oqs`` cannot load the library it clones and compiles it from the network. So the
    library is found and loaded here first, and ``oqs`` is pointed at that very prefix.
    """
    found = _find_library()
    if found is None:
        return None
    prefix, library = found
    try:
        ctypes.CDLL(str(library))
        os.environ["OQS_INSTALL_PATH"] = str(prefix)
        # It logs to standard output, and warns whenever its version differs from the library's.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            return LiboqsEngine(importlib.import_module("oqs"))
    except (OSError, ImportError, AttributeError) as error:
        raise QeyError(
            f"{library} cannot be used ({error}); mend it, or choose the cryptography engine."
        ) from None


def _find_library() -> tuple[Path, Path] | None:
    chosen = os.environ.get("OQS_INSTALL_PATH")
    usual = [os.path.expanduser("~/_oqs"), "/usr/local", "/usr", "/opt/homebrew"]
    for prefix in map(Path, [chosen] if chosen else usual):
        for name in _LIBRARIES:
            if os.path.isfile(prefix / name):
                return prefix, prefix / name
    return None


class _LiboqsKey:
    def __init__(self, signer: Any, public_key: bytes) -> None:
        self._signer = signer
        self._public_key = public_key

    def public_bytes(self) -> bytes:
        return self._public_key

    def sign(self, message: bytes) -> bytes:
        return bytes(self._signer.sign(message))

    def __del__(self) -> None:
        self._signer.free()  # also wipes the expanded key


class LiboqsEngine:
    """liboqs has no call that takes a seed, so the seed is served as its one random draw."""

    name = "liboqs"

    def __init__(self, oqs: Any) -> None:
        self._oqs = oqs
        self._lock = threading.Lock()
        self._seeding = threading.local()
        self._hook = _RandomBytes(self._draw)  # liboqs keeps only a pointer to it

    def expand(self, parameter_set: str, seed: bytes) -> _LiboqsKey:
        if not self._oqs.is_sig_enabled(parameter_set):
            raise QeyError(
                f"This liboqs was built without {parameter_set}; "
                "rebuild it, or choose the cryptography engine."
            )
        signer = self._oqs.Signature(parameter_set)
        native = self._oqs.native()
        draws: list[int] = []
        with self._lock:
            self._seeding.job = (seed, draws)
            try:
                native.OQS_randombytes_custom_algorithm(self._hook)
                key = _LiboqsKey(signer, signer.generate_keypair())
            finally:
                native.OQS_randombytes_switch_algorithm(b"system")
                del self._seeding.job
        if draws != [len(seed)]:
            raise QeyError("This liboqs does not make its keys from one 32-byte seed.")
        return key

    def _draw(self, buffer: int, size: int) -> None:
        """Serve the seed once, to the thread that is expanding it; all else is fresh."""
        seed, draws = getattr(self._seeding, "job", (b"", list[int]()))
        draws.append(size)
        ctypes.memmove(buffer, seed if draws == [len(seed)] else os.urandom(size), size)
