"""Answers authenticatorLargeBlobs (§ 6.10), which keeps one array of data for all sites."""

import hashlib
from enum import IntEnum
from typing import NamedTuple

from qey.ctap.commands import Command, Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, PinAuth, Reply
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.token import MESSAGE_PREFIX, Permission, Token
from qey.device.owner import Action, Approval
from qey.storage.errors import StoreDamaged, StoreFull

MAX_ARRAY_SIZE = 64 * 1024

_CHECKSUM_SIZE = 16
_EMPTY_CBOR_ARRAY = b"\x80"
_INITIAL_ARRAY = _EMPTY_CBOR_ARRAY + hashlib.sha256(_EMPTY_CBOR_ARRAY).digest()[:_CHECKSUM_SIZE]
_FRAGMENT_OVERHEAD = 64

step = Step("6.10.2")


class Member(IntEnum):
    get = 0x01
    set = 0x02
    offset = 0x03
    length = 0x04
    pinUvAuthParam = 0x05
    pinUvAuthProtocol = 0x06


class Response(IntEnum):
    config = 0x01


class Request(NamedTuple):
    get: int | None
    set: bytes | None
    offset: int | None
    length: int | None
    auth: PinAuth

    @classmethod
    def parse(cls, params: Params) -> "Request":
        return cls(
            get=params.unsigned(Member.get),
            set=params.optional(Member.set, bytes),
            offset=params.unsigned(Member.offset),
            length=params.unsigned(Member.length),
            auth=PinAuth.parse(params, Member.pinUvAuthParam, Member.pinUvAuthProtocol),
        )


class _Pending(NamedTuple):
    """Holds an array of which a part has been written."""

    expected_length: int
    received: bytes


def large_blobs(context: Context, params: Params) -> Reply:
    """Read or write one fragment of the array, by the steps of § 6.10.2."""
    request = Request.parse(params)
    if request.offset is None:
        raise CtapError(Status.INVALID_PARAMETER, "offset is missing", step(1))
    if request.get is not None and request.set is not None:
        raise CtapError(Status.INVALID_PARAMETER, "both get and set are present", step(3))
    if request.get is not None:
        return _get(context, request, request.offset, request.get)
    if request.set is not None:
        return _set(context, request, request.offset, request.set)
    raise CtapError(Status.INVALID_PARAMETER, "neither get nor set is present", step(2))


HANDLER = Handler(large_blobs, Member)


def _get(context: Context, request: Request, offset: int, size: int) -> Reply:
    if request.length is not None:
        raise CtapError(Status.INVALID_PARAMETER, "a read takes no length", step(4, 1))
    if request.auth != (None, None):
        raise CtapError(Status.INVALID_PARAMETER, "a read takes no PIN", step(4, 2))
    _check_fragment_size(context, size, step(4, 3))
    try:
        array = context.store.large_blob.read() or _INITIAL_ARRAY
    except StoreDamaged:
        raise CtapError(Status.INTEGRITY_FAILURE, "the stored array is damaged", step(4)) from None
    if offset > len(array):
        raise CtapError(Status.INVALID_PARAMETER, "offset is past the array's end", step(4, 4))
    return {Response.config: array[offset : offset + size]}


def _set(context: Context, request: Request, offset: int, fragment: bytes) -> Reply:
    _check_fragment_size(context, len(fragment), step(5, 1))
    pending = _begin(context, request) if offset == 0 else _continue(context, request, offset)
    token = _authorize(context, request, offset, fragment)
    received = pending.received + fragment
    if len(received) > pending.expected_length:
        raise CtapError(Status.INVALID_PARAMETER, "more was sent than length said", step(5, 6))
    if len(received) < pending.expected_length:
        context.remember(pending._replace(received=received), token)
    else:
        context.forget()
        _commit(context, received, step(5, 10))
    return {}


def _check_fragment_size(context: Context, size: int, step: Step) -> None:
    if size > context.state.max_message_size - _FRAGMENT_OVERHEAD:
        raise CtapError(Status.INVALID_LENGTH, "the fragment is above maxFragmentLength", step)


def _begin(context: Context, request: Request) -> _Pending:
    if request.length is None:
        raise CtapError(Status.INVALID_PARAMETER, "the first fragment needs length", step(5, 2, 1))
    if request.length > MAX_ARRAY_SIZE and request.length > _present_size(context):
        raise CtapError(Status.LARGE_BLOB_STORAGE_FULL, "length is above 64 KiB", step(5, 2, 2))
    if request.length < len(_INITIAL_ARRAY):
        raise CtapError(Status.INVALID_PARAMETER, "length is below 17", step(5, 2, 3))
    return _Pending(request.length, b"")


def _present_size(context: Context) -> int:
    """Measure the stored array, which a merge may have taken past the limit."""
    try:
        return len(context.store.large_blob.read() or b"")
    except StoreDamaged:
        return 0


def _continue(context: Context, request: Request, offset: int) -> _Pending:
    if request.length is not None:
        raise CtapError(Status.INVALID_PARAMETER, "a later fragment takes no length", step(5, 3))
    pending = context.resume(_Pending)
    if pending is None or offset != len(pending.received):
        raise CtapError(Status.INVALID_SEQ, "offset continues no write", step(5, 4))
    return pending


def _authorize(context: Context, request: Request, offset: int, fragment: bytes) -> Token | None:
    if not (context.protected or context.store.policy.always_uv):
        return None
    message = MESSAGE_PREFIX + bytes([Command.authenticatorLargeBlobs, 0])
    message += offset.to_bytes(4, "little") + hashlib.sha256(fragment).digest()
    return context.authorize(request.auth, message, Permission.LARGE_BLOB_WRITE, step(5, 5))


def _commit(context: Context, array: bytes, step: Step) -> None:
    content, checksum = array[:-_CHECKSUM_SIZE], array[-_CHECKSUM_SIZE:]
    if hashlib.sha256(content).digest()[:_CHECKSUM_SIZE] != checksum:
        raise CtapError(Status.INTEGRITY_FAILURE, "the array's checksum is wrong", step(1))
    asks = not context.protected or context.caller.display
    if asks and not _follows_its_sign_in(context, content):
        context.require_touch(Approval(Action.WRITE_BLOBS), Status.USER_ACTION_TIMEOUT, step)
    try:
        context.store.large_blob.write(array)
    except StoreFull:
        raise CtapError(Status.LARGE_BLOB_STORAGE_FULL, "the card is full", step(2)) from None


def _follows_its_sign_in(context: Context, content: bytes) -> bool:
    """Tell whether a write follows its site's touch, and keeps all other sites' blobs."""
    from qey.ctap import blob_entries  # few sites write one, and it would slow every start

    keys = context.state.last_touch.spend_sign_in()
    if not keys:
        return False
    try:
        before = (context.store.large_blob.read() or _INITIAL_ARRAY)[:-_CHECKSUM_SIZE]
    except StoreDamaged:
        return False
    return blob_entries.loses_only(before, content, keys)
