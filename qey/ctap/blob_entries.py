"""Reads the entries of the large-blob array (§ 6.10.3), to see which ones a write drops."""

from collections.abc import Sequence
from enum import IntEnum

from qey.crypto.symmetric import Seal
from qey.ctap import cbor
from qey.ctap.params import Params
from qey.ctap.status import CtapError

_NONCE_SIZE = 12


class Member(IntEnum):
    ciphertext = 0x01
    nonce = 0x02
    origSize = 0x03


def loses_only(before: bytes, after: bytes, keys: Sequence[bytes]) -> bool:
    """Tell whether each entry that a new array drops is under one of these large-blob keys."""
    try:
        old, new = cbor.decode(before), cbor.decode(after)
        if type(old) is not list or type(new) is not list:
            return False
        kept = set(map(cbor.encode, new))
        return all(cbor.encode(each) in kept or _opens(Params(each), keys) for each in old)
    except CtapError:
        return False


def _opens(entry: Params, keys: Sequence[bytes]) -> bool:
    nonce, size = entry.required(Member.nonce, bytes), entry.required_unsigned(Member.origSize)
    sealed = nonce + entry.required(Member.ciphertext, bytes)
    context = b"blob" + size.to_bytes(8, "little")
    return len(nonce) == _NONCE_SIZE and any(
        Seal(k).open(sealed, context) is not None for k in keys
    )
