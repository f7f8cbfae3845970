"""The SSH or age keys of the Qeys that are plugged in. No Qey is kept open between two calls."""

import contextlib
import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from fido2.ctap import STATUS, CtapError
from fido2.ctap2 import AssertionResponse, Ctap2

from qey.errors import QeyError
from qey.host.client import status
from qey.host.client.access import PERMISSION, has_pin, is_locked
from qey.host.client.connection import NoKey, Wanted, all_qeys
from qey.host.client.owner import Entry, Owner, Withdrawn, enter_pin
from qey.host.client.session import ERR, NO_PIN, connected, conversation, device_of
from qey.shared.kinds import Creation, Input, Output, Purpose, client_data_hash
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.words import visible

T = TypeVar("T")
DevicePath = str | bytes

_ATTEMPTS = 20
_PAUSE = 0.1  # after each interruption it may be this much longer
_MAX_MESSAGE_SIZE = 4096  # of what is signed, for the key's screen to read
_TO_UNLOCK = "to unlock it"
_USER_VERIFICATION_REQUIRED = 3  # a level of credProtect
_STALE_TOKEN = (ERR.PIN_AUTH_INVALID, ERR.PIN_TOKEN_EXPIRED)


class Held(NamedTuple):
    """A key, and the path of the Qey that holds it."""

    path: DevicePath
    id: bytes
    public_key: bytes
    name: str
    verify_required: bool
    touch_lasts: int
    sealed: bool | None = None  # None while the Qey has no PIN
    revision: bytes = b""  # of the Qey's store, when it was listed


class Keys:
    """The PIN is asked for only when a Qey wants it, and serves until the next use.

    ``known`` keeps the last listing of each Qey, and may outlive this object.
    """

    def __init__(
        self,
        kind: Purpose,
        udp_port: int | None,
        owner: Owner,
        known: dict[DevicePath, list[Held]] | None = None,
    ) -> None:
        self.entries: dict[DevicePath, Entry] = {}
        self._kind = kind
        self._udp_port = udp_port
        self._owner = owner
        self._known = {} if known is None else known
        self._permission = PERMISSION.GET_ASSERTION

    def new(
        self,
        name: str,
        *,
        verify_required: bool,
        touch_lasts: int = 0,
        check: Callable[[Ctap2, status.Status], None] = lambda ctap, state: None,
    ) -> Held:
        kind, name = self._kind, _checked(name)
        self._permission |= PERMISSION.MAKE_CREDENTIAL
        with connected(self._udp_port, self._owner.tell) as ctap:
            state = status.read(ctap).require_in_order()
            if kind.extension not in ctap.info.extensions:
                raise QeyError(f"This security key cannot hold {kind.noun}s; a Qey can.")
            if verify_required and not has_pin(ctap):
                raise QeyError(NO_PIN)
            check(ctap, state)
            if any(each.name == name for each in self._list(ctap)):
                raise QeyError(
                    f"The Qey already has an {kind.noun} named {visible(name)}; "
                    f"choose another name, or print that key with: qey {kind.word} list"
                )
            made = self._make(ctap, name, verify_required, touch_lasts)
        public_key = made.public_key[-1]
        return Held(_path(ctap), made.credential_id, public_key, name, verify_required, touch_lasts)

    def held(self) -> Iterator[Held]:
        """Oldest first. What is sealed comes last, so that a caller who stops early needs no PIN.

        A Qey that is out of order hides no other's keys: its fault is raised after them.
        """
        paths, fault = [], None
        with all_qeys(self._udp_port, self._owner.on_busy) as qeys:
            for device in qeys:
                with conversation(device) as ctap:
                    try:
                        status.require_in_order(ctap)
                    except status.OutOfOrder as error:
                        fault = error
                        continue
                    if self._kind.extension in ctap.info.extensions:
                        paths.append((is_locked(ctap), _path(ctap)))
        given = set()
        listings = sorted(paths) + [(False, path) for locked, path in sorted(paths) if locked]
        for open_only, path in listings:
            with self.reach(path) as ctap:
                keys = self._list(ctap, open_only=open_only)
            yield from (key for key in keys if (path, key.id) not in given)
            given |= {(path, key.id) for key in keys}
        if fault:
            raise fault

    def first_usable(self, key: Held, candidates: list[bytes]) -> bytes | None:
        """The first data that ``decrypt`` would accept. This needs no touch."""
        with self.reach(key.path) as ctap:
            for data in candidates:
                if self._assert(ctap, _TO_UNLOCK, key, {Input.data: data}, touch=False):
                    return data
        return None

    def sign(self, key: Held, what: str, message: bytes) -> bytes:
        """The owner is asked for a touch "to ``what`` with NAME"."""
        inputs = {Input.data: hashlib.sha512(message).digest()}
        fits = len(message) <= _MAX_MESSAGE_SIZE
        return self._use(key, what, inputs | ({Input.message: message} if fits else {}))

    def decrypt(self, key: Held, wrapped: bytes, reply_key: bytes) -> bytes:
        return self._use(key, "decrypt", {Input.data: wrapped, Input.replyKey: reply_key})

    def _use(self, key: Held, what: str, inputs: dict[Input, bytes]) -> bytes:
        reason = f"to {what} with {visible(key.name)}"
        try:
            with self.reach(key.path) as ctap:
                reply = self._assert(ctap, reason, key, inputs, touch=True)
        finally:
            self.entries.pop(key.path, None)
        if reply is None:
            raise QeyError(f"The Qey no longer holds {visible(key.name)}.")
        return reply.signature

    @contextlib.contextmanager
    def reach(self, path: DevicePath) -> Iterator[Ctap2]:
        with all_qeys(self._udp_port, self._owner.on_busy) as qeys:
            device = next((each for each in qeys if each.descriptor.path == path), None)
            if device is None:
                raise NoKey("The Qey was unplugged.")
            with conversation(device) as ctap:
                yield ctap

    def _list(self, ctap: Ctap2, *, open_only: bool = False) -> list[Held]:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return self._read_list(ctap, open_only=open_only)
            except CtapError as error:
                if error.code != ERR.NOT_ALLOWED:  # another program's request came in between
                    raise
            self._owner.require_present()
            time.sleep(random.uniform(0, _PAUSE * attempt))
        raise QeyError("The listing keeps being interrupted; close programs that use the key.")

    def _read_list(self, ctap: Ctap2, *, open_only: bool) -> list[Held]:
        """The revision and the count show whether anything has changed since the last time."""
        first = self._assert(
            ctap, _TO_UNLOCK, None, {Input.openOnly: True} if open_only else {}, touch=False
        )
        if first is None:
            return []
        newest, count = self._described(ctap, first), first.number_of_credentials or 1
        known = self._known.get(_path(ctap), [])
        if count == len(known) and known[-1] == newest:
            return known
        older = [self._described(ctap, ctap.get_next_assertion()) for _ in range(count - 1)]
        self._known[_path(ctap)] = [*reversed(older), newest]
        return self._known[_path(ctap)]

    def _described(self, ctap: Ctap2, reply: AssertionResponse) -> Held:
        output = (reply.auth_data.extensions or {})[self._kind.extension]
        return Held(
            _path(ctap),
            reply.credential["id"],
            output[Output.publicKey],
            output[Output.userName],
            output[Output.verifyRequired],
            output.get(Output.touchLasts, 0),
            output.get(Output.sealed),
            output[Output.revision],
        )

    def _make(self, ctap: Ctap2, name: str, verify_required: bool, touch_lasts: int) -> Any:
        kind, digest, reason = self._kind, client_data_hash(), f"to make {visible(name)}"
        extensions: dict[str, Any] = {
            kind.extension: {Creation.touchLasts: touch_lasts} if touch_lasts else True
        }
        if verify_required:
            extensions["credProtect"] = _USER_VERIFICATION_REQUIRED

        def send(**more: Any) -> Any:
            return ctap.make_credential(
                digest,
                rp={"id": kind.rp_id},
                user={"id": os.urandom(16), "name": name},
                key_params=[{"type": "public-key", "alg": kind.algorithm}],
                extensions=extensions,
                options={"rk": True},
                **more,
            )

        return self._request(ctap, reason, digest, send).auth_data.credential_data

    def _assert(
        self, ctap: Ctap2, reason: str, key: Held | None, inputs: dict[Input, Any], *, touch: bool
    ) -> AssertionResponse | None:
        digest = client_data_hash(inputs.get(Input.data, b""), inputs.get(Input.replyKey, b""))

        def send(**more: Any) -> AssertionResponse:
            return ctap.get_assertion(
                self._kind.rp_id,
                digest,
                allow_list=[{"type": "public-key", "id": key.id}] if key else None,
                extensions={self._kind.extension: inputs},
                options={"up": touch},
                **more,
            )

        try:
            return self._request(ctap, reason, digest, send)
        except CtapError as error:
            if error.code != ERR.NO_CREDENTIALS:
                raise
        return None

    def _request(self, ctap: Ctap2, reason: str, digest: bytes, send: Callable[..., T]) -> T:
        """With the token at hand; else with none, as a touch may still last; else with the PIN."""

        def attempt(entry: Entry | None) -> T:
            options = ctap.info.options
            pin_first = options.get("uv") and options.get("alwaysUv") and not entry

            def on_keepalive(state: int) -> None:
                if state == STATUS.UPNEEDED and pin_first:
                    there = f"Enter the PIN on the Qey, and then approve there {reason}."
                    self._owner.tell(Wanted(there))
                elif state == STATUS.UPNEEDED:
                    self._owner.ask_touch(reason)

            proof = dict(entry.token.proof(digest)) if entry else {}
            try:
                return send(event=self._owner.gone, on_keepalive=on_keepalive, **proof)
            except CtapError as error:
                if error.code in (ERR.OPERATION_DENIED, ERR.USER_ACTION_TIMEOUT):
                    raise QeyError("The Qey was not touched in time, or it was declined.") from None
                if error.code == ERR.KEEPALIVE_CANCEL:
                    raise Withdrawn from None
                raise

        earlier = self.entries.get(_path(ctap))
        for entry in (earlier, None) if earlier else (None,):
            try:
                return attempt(entry)
            except CtapError as error:
                if error.code not in (ERR.PUAT_REQUIRED, *_STALE_TOKEN):
                    raise
        self.entries.pop(_path(ctap), None)
        entry = enter_pin(ctap, self._owner, reason, self._permission, self._kind.rp_id, earlier)
        self.entries[_path(ctap)] = entry
        return attempt(entry)


def _path(ctap: Ctap2) -> DevicePath:
    return device_of(ctap).descriptor.path


def _checked(name: str) -> str:
    name = normalized(name)
    if not name.isprintable() or not name.strip():
        raise QeyError("A key's name must be one line of visible text.")
    if len(name.encode()) > MAX_NAME_SIZE:
        raise QeyError(f"A key's name has at most {MAX_NAME_SIZE} bytes.")
    return name
