"""Defines the value of a passkey's or a record's version, which a row holds on the card."""

import hashlib
from typing import NamedTuple

import cbor2

from qey.shared.kinds import KEYS, RECORDS, Purpose
from qey.shared.openpgp import PublicKey
from qey.storage.contents.credential import RowFields

_PURPOSES = {each.rp_id_hash: each for each in (*KEYS, *RECORDS)}
_COUNTER_SIZE = 8


class Thing(NamedTuple):
    """Holds a row's content and its label, without the counter that either may have."""

    id: bytes
    rp_id_hash: bytes
    rp_id: str
    handle: bytes  # a passkey's user handle, or what a record's application finds it by
    name: str
    display_name: str
    data: bytes  # a passkey's credBlob, or a record's data
    label: bytes | None = None

    def encode(self) -> bytes:
        """Encode the thing as a CBOR array. The RP id's hash is left out if the id gives it."""
        site = None if self.rp_id_hash == _hash(self.rp_id) else self.rp_id_hash
        names = self.handle, self.name, self.display_name
        return cbor2.dumps([self.id, site, self.rp_id, *names, self.data, self.label])

    @classmethod
    def decode(cls, value: bytes) -> "Thing":
        id, site, rp_id, handle, name, display_name, data, label = cbor2.loads(value)
        return cls(id, site or _hash(rp_id), rp_id, handle, name, display_name, data, label)

    @classmethod
    def from_row(cls, fields: RowFields, label: bytes | None) -> tuple["Thing", int]:
        """Split a row's content into the thing and its counter."""
        thing = cls._make((*fields, label))
        if thing.purpose is Purpose.OPENPGP and label:
            public = PublicKey.decode(label)
            plain = public._replace(signatures=0).encode()
            return thing._replace(data=thing.data[_COUNTER_SIZE:], label=plain), public.signatures
        if thing.purpose.is_record:
            counter, data = thing.data[:_COUNTER_SIZE], thing.data[_COUNTER_SIZE:]
            return thing._replace(data=data), int.from_bytes(counter)
        return thing, 0

    def to_row(self, counter: int) -> tuple[RowFields, bytes | None]:
        """Give the content and the label of the thing's row."""
        data, label = self.data, self.label
        if self.purpose is Purpose.OPENPGP:
            label = label and PublicKey.decode(label)._replace(signatures=counter).encode()
            counter = 0
        if self.purpose.is_record:
            data = counter.to_bytes(_COUNTER_SIZE) + data
        names = self.handle, self.name, self.display_name
        return (self.id, self.rp_id_hash, self.rp_id, *names, data), label

    @property
    def purpose(self) -> Purpose:
        return _PURPOSES.get(self.rp_id_hash, Purpose.SIGN_IN)

    def names(self) -> tuple[str, str]:
        """Name the thing for its owner: by its site or else its kind, and by its account."""
        signs_in = self.purpose is Purpose.SIGN_IN
        return self.rp_id if signs_in else f"({self.purpose.noun})", self.name

    def __repr__(self) -> str:
        return "<a thing>"


def _hash(rp_id: str) -> bytes:
    return hashlib.sha256(rp_id.encode()).digest()
