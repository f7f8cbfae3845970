"""Reads the database as bytes, for when SQLite must not touch the file or cannot read it.

The layout is that of https://sqlite.org/fileformat2.html.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qey.storage.medium import disk

PAGE_SIZE = 4096

_MAX_SIZE = 64 << 20  # above the fullest database; a damaged file system can claim any size
_NEW_PAGES = 7  # the schema, and a root for each table and index
_PAGE_COUNT = slice(28, 32)
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_JOURNAL_HEADER = struct.Struct(">8s5I")  # magic, records, nonce, pages before, sector, page size
_SECTOR_SIZES = {1 << power for power in range(5, 17)}
_JOURNAL_RECORD = struct.Struct(f">I{PAGE_SIZE}sI")  # page number, page, checksum

# The header's size, the types of epoch, name and value, and then the first two.
_LARGE_BLOB_RECORD = re.compile(
    rb"(?=([\x04-\x06][\x05\x06]\x21([\x80-\xff]{0,2}[\x00-\x7f])(.{6}|.{8})large blob))", re.DOTALL
)


class Image(NamedTuple):
    data: bytes  # as it was after the last whole commit
    journal: bytes
    faithful: bool  # every sector could be read, and the journal suits the file


def journal_of(path: Path) -> Path:
    return path.with_name(path.name + "-journal")


def read(path: Path) -> Image:
    data, all_read = disk.read_what_is_left(path, _MAX_SIZE)
    journal, all_of_journal = disk.read_what_is_left(journal_of(path), _MAX_SIZE)
    data, suits = _rolled_back(data, journal)
    return Image(data, journal, all_read and all_of_journal and suits)


def _rolled_back(data: bytes, journal: bytes) -> tuple[bytes, bool]:
    """Undo a commit that an unplug cut short, and say whether SQLite would do the same."""
    if not data or len(journal) < _JOURNAL_HEADER.size:
        return data, True
    magic, _, _, pages, sector, page_size = _JOURNAL_HEADER.unpack_from(journal)
    valid = magic == _JOURNAL_MAGIC and sector in _SECTOR_SIZES and page_size in (0, PAGE_SIZE)
    if not valid or len(journal) < sector:
        return data, True
    image = bytearray(data)
    for number, page in _journalled_pages(journal, sector):
        if number * PAGE_SIZE <= len(image):
            image[(number - 1) * PAGE_SIZE : number * PAGE_SIZE] = page
    # SQLite cuts the file to the length that the journal states, which has no checksum.
    creating = pages == 0 and len(image) <= _NEW_PAGES * PAGE_SIZE
    if not creating and pages != int.from_bytes(image[_PAGE_COUNT]):
        return bytes(image), False
    return bytes(image[: pages * PAGE_SIZE]), True


def _journalled_pages(journal: bytes, sector: int) -> Iterator[tuple[int, bytes]]:
    """Yield each page that the journal has saved, with its number.

    A journal consists of runs of records, each with a header in a sector of its own.
    """
    at = 0
    while journal.startswith(_JOURNAL_MAGIC, at) and at + sector <= len(journal):
        _, count, nonce, *_ = _JOURNAL_HEADER.unpack_from(journal, at)
        at += sector
        for _ in range(min(count, (len(journal) - at) // _JOURNAL_RECORD.size)):
            number, page, checksum = _JOURNAL_RECORD.unpack_from(journal, at)
            if not number or (nonce + sum(page[PAGE_SIZE - 200 : 0 : -200])) % 2**32 != checksum:
                return
            yield number, page
            at += _JOURNAL_RECORD.size
        at += -at % sector


def large_blobs(data: bytes, epoch: int) -> Iterator[bytes]:
    """Yield whatever looks like the sealed large-blob array, without following the b-tree."""
    for match in _LARGE_BLOB_RECORD.finditer(data):
        if int.from_bytes(match[3]) == epoch:
            value_type = 0
            for byte in match[2]:
                value_type = value_type << 7 | byte & 0x7F
            before = len(match[1])
            yield _payload(data, match.start(), before + (value_type - 12) // 2)[before:]


def _payload(data: bytes, at: int, size: int) -> bytes:
    """Read a table row, whose end may be in a chain of overflow pages."""
    most, least, each = PAGE_SIZE - 35, (PAGE_SIZE - 12) * 32 // 255 - 23, PAGE_SIZE - 4
    if size <= most:
        return data[at : at + size]
    here = least + (size - least) % each
    here = here if here <= most else least
    parts, link = [data[at : at + here]], at + here
    for _ in range(here, size, each):
        link = (int.from_bytes(data[link : link + 4]) - 1) * PAGE_SIZE
        parts.append(data[link + 4 : link + PAGE_SIZE])
    return b"".join(parts)[:size]
