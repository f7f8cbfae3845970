"""Defines the summary of a backup, which a computer can read without the recovery code.

Anyone can write one, so it is to be believed only once its backup has opened: the seal covers it.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from qey.shared.kinds import BY_NUMBER, Purpose, Tally
from qey.shared.limits import BACKUP_ID_SIZE
from qey.shared.modes import BY_STRENGTH, Mode

LATEST_TIME = 1 << 33  # whatever a computer's clock says

_COUNTED = [number for number in sorted(BY_NUMBER) if number != Purpose.SETTING.number]
# Twins, writer, time, the protection's strength, whether it is partial, digest, six counts, and the
# size of the key's name. That name follows, and then the ids that the backup covers.
_FIXED = struct.Struct(">8s8sQB?16s6IB")


class Summary(NamedTuple):
    twins: bytes  # the same for a key, its spares and their restores
    writer: bytes  # tells one of those from the others
    key_name: str
    created: int  # in Unix time, for people to read; nothing is decided by it
    mode: Mode
    partial: bool  # the card was damaged, and something could not be read
    digest: bytes  # keyed, and the same for two backups that hold the same
    held: Tally
    covers: Sequence[bytes] = ()  # backups whose every version this one holds or has retired

    def encode(self) -> bytes:
        name, counts = self.key_name.encode(), (self.held.of(BY_NUMBER[n]) for n in _COUNTED)
        about = self.twins, self.writer, self.created, self.mode.strength, self.partial, self.digest
        return _FIXED.pack(*about, *counts, len(name)) + name + b"".join(self.covers)

    @classmethod
    def decode(cls, data: bytes) -> "Summary | None":
        if len(data) < _FIXED.size:
            return None
        twins, writer, created, strength, partial, digest, *counts, size = _FIXED.unpack_from(data)
        name, ids = data[_FIXED.size :][:size], data[_FIXED.size + size :]
        if strength not in BY_STRENGTH or created > LATEST_TIME or len(ids) % BACKUP_ID_SIZE:
            return None
        kinds = {number: count for number, count in zip(_COUNTED, counts, strict=True) if number}
        return cls(
            twins,
            writer,
            name.decode(errors="replace"),
            created,
            BY_STRENGTH[strength],
            partial,
            digest,
            Tally(sum(counts), kinds),
            [ids[at : at + BACKUP_ID_SIZE] for at in range(0, len(ids), BACKUP_ID_SIZE)],
        )
