"""Appends a dm-verity tree of CRC-32s to the system, so that a damaged block is never run.

It finds damage, not tampering: the Pi has no secure boot, so a stronger hash would add nothing
but time.
"""

import struct
import zlib

BLOCK = 4096


def append(system):
    """Append the tree's levels from the top down, and then the block that init reads."""
    blocks, levels, level = len(system) // BLOCK, [], system
    while len(level) > BLOCK:
        level = b"".join(_crc(level[at : at + BLOCK]) for at in range(0, len(level), BLOCK))
        level += bytes(-len(level) % BLOCK)
        levels.insert(0, level)
    table = (
        f"1 /dev/loop0 /dev/loop0 {BLOCK} {BLOCK} {blocks} {blocks} crc32 {_crc(level).hex()} - "
        "1 panic_on_corruption"
    )
    trailer = struct.pack(f"<8sQ{BLOCK - 16}s", b"QeySyst1", len(system) // 512, table.encode())
    return b"".join([system, *levels, trailer])


def _crc(block):
    """Compute a block's CRC-32 as Linux does.

    Linux's crc32 inverts neither its start nor its result, and zlib's inverts both.
    """
    return struct.pack("<I", zlib.crc32(block, 0xFFFF_FFFF) ^ 0xFFFF_FFFF)
