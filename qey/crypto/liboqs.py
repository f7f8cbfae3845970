"""Provides ML-DSA through liboqs-python."""

import contextlib
import ctypes
import functools
import importlib
import io
import os
import sys
import threading
import warnings
from typing import Any

from qey.errors import QeyError

PREFIX_ON_A_PI = "/opt/qey/liboqs"

_LIBRARIES = {
    "win32": ("bin/oqs.dll", "bin/liboqs.dll"),
    "darwin": ("lib/liboqs.dylib",),
}.get(sys.platform, ("lib/liboqs.so", "lib64/liboqs.so"))

_RandomBytes = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


@functools.cache
def load() -> "LiboqsEngine | None":
    """Load the engine, or return None if the shared library is not installed."""
    library = _find_library()
    if library is None:
        return None
    try:
        return LiboqsEngine(_import_oqs(library))
    except (OSError, ImportError, AttributeError) as error:
        raise QeyError(
            f"{library} cannot be used ({error}); mend it, or choose the cryptography engine."
        ) from None


def _find_library() -> str | None:
    chosen = os.environ.get("OQS_INSTALL_PATH")
    usual = [PREFIX_ON_A_PI, os.path.expanduser("~/_oqs"), "/usr/local", "/usr", "/opt/homebrew"]
    for prefix in [chosen] if chosen else usual:
        for name in _LIBRARIES:
            if os.path.isfile(path := os.path.join(prefix, name)):
                return os.path.abspath(path)
    return None


def _import_oqs(library: str) -> Any:
    """Import liboqs-python, bound to this very library.

    Left alone, it runs ldconfig, gcc and ld to look for one, and if it can load none, clones and
    compiles one from the network. So the library is loaded first, and given as the search's answer.
    """
    from ctypes import util

    ctypes.CDLL(library)
    search, util.find_library = util.find_library, lambda name: library
    try:
        # It logs to standard output, and warns whenever its version differs from the library's.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            return importlib.import_module("oqs")
    finally:
        util.find_library = search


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
    """Expands seeds with liboqs.

    liboqs has no call that takes a seed, so the seed is served as its one random draw.
    """

    name = "liboqs"

    def __init__(self, oqs: Any) -> None:
        self.oqs = oqs
        self._lock = threading.Lock()
        self._seeding = threading.local()
        self._hook = _RandomBytes(self._draw)  # liboqs keeps only a pointer to it

    def expand(self, parameter_set: str, seed: bytes) -> _LiboqsKey:
        if not self.oqs.is_sig_enabled(parameter_set):
            raise QeyError(
                f"This liboqs was built without {parameter_set}; "
                "rebuild it, or choose the cryptography engine."
            )
        signer = self.oqs.Signature(parameter_set)
        native = self.oqs.native()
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
