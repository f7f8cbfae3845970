"""Runs libfido2 itself, for a sign-in that none of its programs here can ask for."""

import shlex
import sys

import pytest

from tests.support import needs
from tests.support.computer import PROGRAMS
from tests.support.rig import HASH, RP

DEBIANS, NEWEST = "libfido2.so.1", str(PROGRAMS.with_name("lib") / "libfido2.so.1")

SIGN_IN = """
import ctypes, glob, sys
fido = ctypes.CDLL(sys.argv.pop())
def call(name, *arguments, gives=ctypes.c_int):
    function = getattr(fido, f"fido_{name}")
    function.restype = gives
    return function(*arguments)
def new(kind):
    return ctypes.c_void_p(call(f"{kind}_new", gives=ctypes.c_void_p))
def member(name):
    start = call(f"assert_{name}_ptr", request, ctypes.c_size_t(0), gives=ctypes.c_void_p)
    return ctypes.string_at(start, call(f"assert_{name}_len", request, ctypes.c_size_t(0)))

site, digest, credential = sys.argv[1].encode(), *map(bytes.fromhex, sys.argv[2:])
call("init", 0)
key, request = new("dev"), new("assert")
assert call("dev_open", key, glob.glob(b"/run/hidraw/*.*")[0]) == 0
call("assert_set_rp", request, site)
call("assert_set_clientdata_hash", request, digest, ctypes.c_size_t(len(digest)))
call("assert_allow_cred", request, credential, ctypes.c_size_t(len(credential)))
if status := call("dev_get_assert", key, request, None):
    sys.exit(call("strerr", status, gives=ctypes.c_char_p).decode())
print(member("authdata")[2:].hex(), member("sig").hex())
"""


def sign_in(computer, library, made):
    credential = made.auth_data.credential_data.credential_id
    command = [sys.executable, "-c", SIGN_IN, RP, HASH.hex(), credential.hex(), library]
    return computer.run(shlex.join(command), check=False)


@pytest.mark.parametrize(
    ("systemd", "library"),
    [(252, DEBIANS), (257, DEBIANS), (252, NEWEST)],
    ids=["1.12", "1.15", "conda-forge"],
)
def test_it_signs_in_with_a_passkey_from_elsewhere_unless_that_is_ml_dsa(
    computer, new_key, library
):
    """It reads at most 2,048 bytes of a reply, and an ML-DSA signature has 2,420 or more."""
    needs.programs(PROGRAMS / "fido2-token")
    key = new_key("file")
    classical, post_quantum = (key.passkey(alg=each) for each in (-7, -48))
    assert sign_in(computer, library, post_quantum).screen.strip() == "FIDO_ERR_RX"
    data, signature = map(bytes.fromhex, sign_in(computer, library, classical).screen.split())
    classical.auth_data.credential_data.public_key.verify(data + HASH, signature)
