"""Encodes and decodes Bech32 (BIP 173) as age uses it.

age has no limit on the length, and Bech32's libraries enforce one.
"""

from collections.abc import Iterable

_ALPHABET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
_CHECKSUM_LENGTH = 6


def encode(prefix: str, data: bytes) -> str:
    """Encode data as Bech32 in lower case. ``prefix`` must be in lower case too."""
    count = -(-len(data) * 8 // 5)
    groups = _groups(int.from_bytes(data) << (count * 5 - len(data) * 8), count)
    expanded = [*(ord(c) >> 5 for c in prefix), 0, *(ord(c) & 31 for c in prefix)]
    checksum = _remainder([*expanded, *groups, *[0] * _CHECKSUM_LENGTH]) ^ 1
    groups += _groups(checksum, _CHECKSUM_LENGTH)
    return prefix + "1" + "".join(_ALPHABET[group] for group in groups)


def decode(prefix: str, text: str) -> bytes:
    """Decode Bech32 text that has this prefix.

    It raises ValueError unless ``text`` is what ``encode`` gives, in either case.
    """
    characters = text.lower()[len(prefix) + 1 : -_CHECKSUM_LENGTH]
    bits = "".join(f"{_ALPHABET.index(character):05b}" for character in characters)
    data = bytes(int(bits[start : start + 8], 2) for start in range(0, len(bits) - 7, 8))
    expected = encode(prefix, data)
    if text not in (expected, expected.upper()):
        raise ValueError("not Bech32 with this prefix")
    return data


def _groups(number: int, count: int) -> list[int]:
    return [number >> 5 * place & 31 for place in reversed(range(count))]


def _remainder(groups: Iterable[int]) -> int:
    remainder = 1
    for group in groups:
        overflow, remainder = remainder >> 25, (remainder & 0x1FFFFFF) << 5 | group
        for bit, term in enumerate(_GENERATOR):
            if overflow >> bit & 1:
                remainder ^= term
    return remainder
