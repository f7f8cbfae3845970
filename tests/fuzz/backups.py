"""What is read of a backup before it is believed, and the large-blob array, as fuzz targets."""

import contextlib
import hashlib
import time

import cbor2

from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.limits import BACKUP_ID_SIZE
from qey.shared.modes import FILE
from qey.shared.recovery_code import RecoveryCode
from qey.shared.summary import Summary
from qey.storage.history import blobs
from tests.fuzz.targets import Choices

_CODE = RecoveryCode(b"c" * 20)
_SUMMARY = Summary(
    b"t" * 8, b"w" * 8, "main", 1 << 30, FILE, False, b"d" * 16, Tally(3), [bytes(16)]
)
_BODY = b"the body"


def _spoilt(choices, valid, within):
    """The bytes with a few replaced, removed or added near their start, or cut short there."""
    data = bytearray(valid)
    for _ in range(choices.below(4)):
        at = choices.below(within)
        data[at : at + choices.pick([1, 1, 1, 0, 16, len(data)])] = choices.take(
            choices.pick([1, 1, 1, 0, 16])
        )
    return bytes(data)


def _check(summary):
    """All of it can be shown."""
    assert time.gmtime(summary.created) and str(summary.held) and summary.mode.name
    assert summary.key_name.encode() is not None
    assert all(len(each) == BACKUP_ID_SIZE for each in summary.covers)


def summary(data):
    """Any bytes give no summary, or one that says all that they do."""
    valid = _SUMMARY.encode()
    for encoded in (data, _spoilt(Choices(data), valid, len(valid))):
        if decoded := Summary.decode(encoded):
            _check(decoded)
            if "\ufffd" not in decoded.key_name:
                assert (
                    len(decoded.encode()) == len(encoded)
                    and Summary.decode(decoded.encode()) == decoded
                )


class Header:
    """A spoilt header can be read or not, but no backup with one opens, for a spare or the code."""

    def __init__(self, directory):
        self._recipient, self._pairing = _CODE.recipient(), b"p" * 32
        self._file = envelope.seal(_BODY, _SUMMARY, self._recipient, self._pairing)
        self._header = envelope.read_header(self._file).encoded

    def __call__(self, data):
        content = _spoilt(Choices(data), self._file[:-32], len(self._header))
        file = content + hashlib.sha256(content).digest()
        is_genuine, body = file == self._file, None
        for start in (data, content, file):
            assert len(envelope.file_id(start)) == BACKUP_ID_SIZE
            if header := envelope.read_header(start):
                assert start.startswith(header.encoded)
                assert header.code_name == envelope.code_name(start)
                assert bool(header.summary) == (header.version == envelope.VERSION)
                if header.summary:
                    _check(header.summary)
        if envelope.paired_file_key(file[: envelope.HEAD_SIZE], [self._pairing]):
            assert file.startswith(self._header)
        with contextlib.suppress(QeyError):
            body = envelope.unseal(file, _CODE, "It")
        assert envelope.is_whole(file, self._recipient) == is_genuine == (body == _BODY)


def large_blob_array(data):
    """No byte of an array is lost, and its entries stay apart when they are joined again."""
    choices = Choices(data)
    valid = cbor2.dumps([choices.value() for _ in range(choices.below(4))])
    for content in (data, _spoilt(choices, valid, 32)):
        entries = blobs.entries_of(content + bytes(16))
        assert content.endswith(b"".join(entries)) or entries == [cbor2.dumps(content)]
        assert blobs.entries_of(blobs.array_of(entries * 2)) == entries * 2


TARGETS = {"summary": lambda directory: summary, "header": Header}
TARGETS |= {"large-blob-array": lambda directory: large_blob_array}
