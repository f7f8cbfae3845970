"""The large-blob array, which any client may have written, is split without being decoded."""

import cbor2
import pytest

from qey.storage.history import blobs
from tests.support.rig import INITIAL_BLOBS

CHECKSUM = bytes(16)
MALFORMED = {
    "nothing": "",
    "a map": "a0",
    "a number": "01",
    "too few entries": "8201",
    "too many entries": "810102",
    "a cut count": "9900",
    "a cut string": "814501",
    "a cut argument": "811b00",
    "a key with no value": "81a101",
    "a tag with no value": "81c1",
    "an array with no end": "9f01ff",
    "an entry with no end": "815f4101ff",
    "a reserved size": "811c" + "00" * 16,
    "a huge count": "9b" + "ff" * 8,
    "a huge string": "815b" + "ff" * 8,
    "a huge map": "81bb" + "ff" * 8 + "00",
    "deep and cut": "81" * 60_000,
}


@pytest.mark.parametrize("flaw", MALFORMED)
def test_what_is_no_array_is_kept_whole_as_one_entry(flaw):
    content = bytes.fromhex(MALFORMED[flaw])
    [entry] = blobs.entries_of(content + CHECKSUM)
    assert cbor2.loads(entry) == content
    assert blobs.entries_of(blobs.array_of([entry, b"\1"])) == [entry, b"\1"]


@pytest.mark.parametrize("count", [1, 23, 24, 256])
def test_entries_keep_their_bytes(count):
    odd = ["1800", "a2020001f97e00", "61ff", "c1fb" + "00" * 8, "81" * 5000 + "00"]
    entries = [cbor2.dumps({1: bytes(n), 3: n}) for n in range(count)]
    assert blobs.array_of(entries)[:-16] == cbor2.dumps([*map(cbor2.loads, entries)])
    for each in (entries, [*map(bytes.fromhex, odd), *entries]):
        assert blobs.entries_of(blobs.array_of(each)) == each


def test_the_empty_array_is_the_specifications():
    assert blobs.array_of([]) == INITIAL_BLOBS
    assert blobs.entries_of(INITIAL_BLOBS) == blobs.entries_of(None) == []
