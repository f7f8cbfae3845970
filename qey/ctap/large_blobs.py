"""authenticatorLargeBlobs: § 6.10."""

import hashlib
from typing import NamedTuple

from qey.ctap.key import Key
from qey.ctap.params import Params, Reply
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission, Token
from qey.storage.errors import StoreDamaged, StoreFull

MAX_ARRAY_SIZE = 64 * 1024

_CHECKSUM_SIZE = 16
_INITIAL_ARRAY = b"\x80" + hashlib.sha256(b"\x80").digest()[:_CHECKSUM_SIZE]
_FRAGMENT_OVERHEAD = 64


class Request(NamedTuple):
    get: int | None
    set: bytes | None
    offset: int | None
    length: int | None
    auth_param: bytes | None
    protocol: int | None

    @classmethod
    def parse(cls, params: Params) -> "Request":
        return cls(
            get=params.unsigned(0x01),
            set=params.optional(0x02, bytes),
            offset=params.unsigned(0x03),
            length=params.unsigned(0x04),
            auth_param=params.optional(0x05, bytes),
            protocol=params.unsigned(0x06),
        )


class _Pending(NamedTuple):
    """An array of which a part has been written."""

    expected_length: int
    received: bytes


def large_blobs(key: Key, params: Params) -> Reply:
    """§ 6.10.2; the comments give its step numbers."""
    request = Request.parse(params)
    if request.offset is not None:  # 1
        if request.get is not None and request.set is None:  # 2, 3
            return _get(key, request, request.offset, request.get)
        if request.set is not None and request.get is None:
            return _set(key, request, request.offset, request.set)
    raise CtapError(Status.INVALID_PARAMETER)


def _get(key: Key, request: Request, offset: int, size: int) -> Reply:
    if (request.length, request.auth_param, request.protocol) != (None, None, None):  # 4.1, 4.2
        raise CtapError(Status.INVALID_PARAMETER)
    _check_fragment_size(key, size)  # 4.3
    try:
        array = key.store.large_blob() or _INITIAL_ARRAY
    except StoreDamaged:
        raise CtapError(Status.INTEGRITY_FAILURE) from None
    if offset > len(array):  # 4.4
        raise CtapError(Status.INVALID_PARAMETER)
    return {0x01: array[offset : offset + size]}


def _set(key: Key, request: Request, offset: int, fragment: bytes) -> Reply:
    _check_fragment_size(key, len(fragment))  # 5.1
    pending = _begin(request) if offset == 0 else _continue(key, request, offset)  # 5.2 to 5.4
    token = _authorize(key, request, offset, fragment)  # 5.5
    received = pending.received + fragment
    if len(received) > pending.expected_length:  # 5.6
        raise CtapError(Status.INVALID_PARAMETER)
    if len(received) < pending.expected_length:  # 5.11
        key.remember(pending._replace(received=received), token)
    else:  # 5.10
        key.forget()
        _commit(key, received)
    return {}


def _check_fragment_size(key: Key, size: int) -> None:
    if size > key.env.max_message_size - _FRAGMENT_OVERHEAD:
        raise CtapError(Status.INVALID_LENGTH)


def _begin(request: Request) -> _Pending:
    if request.length is None:
        raise CtapError(Status.INVALID_PARAMETER)
    if request.length > MAX_ARRAY_SIZE:
        raise CtapError(Status.LARGE_BLOB_STORAGE_FULL)
    if request.length < len(_INITIAL_ARRAY):
        raise CtapError(Status.INVALID_PARAMETER)
    return _Pending(request.length, b"")


def _continue(key: Key, request: Request, offset: int) -> _Pending:
    if request.length is not None:
        raise CtapError(Status.INVALID_PARAMETER)
    pending = key.resume(_Pending)
    if pending is None or offset != len(pending.received):
        raise CtapError(Status.INVALID_SEQ)
    return pending


def _authorize(key: Key, request: Request, offset: int, fragment: bytes) -> Token | None:
    if not (key.store.record.has_pin or key.store.always_uv):
        return None
    digest = hashlib.sha256(fragment).digest()
    message = b"\xff" * 32 + b"\x0c\x00" + offset.to_bytes(4, "little") + digest
    return key.authorize(request.protocol, message, request.auth_param, Permission.LARGE_BLOB_WRITE)


def _commit(key: Key, array: bytes) -> None:
    content, checksum = array[:-_CHECKSUM_SIZE], array[-_CHECKSUM_SIZE:]
    if hashlib.sha256(content).digest()[:_CHECKSUM_SIZE] != checksum:
        raise CtapError(Status.INTEGRITY_FAILURE)
    try:
        key.store.set_large_blob(array)
    except StoreFull:
        raise CtapError(Status.LARGE_BLOB_STORAGE_FULL) from None
