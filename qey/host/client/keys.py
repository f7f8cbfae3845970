"""Makes, lists and uses the SSH or age keys of the Qeys that are plugged in.

No Qey is kept open between two calls.
"""

import contextlib
import hashlib
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from fido2.ctap import STATUS, CtapError
from fido2.ctap2 import AssertionResponse

from qey.errors import QeyError
from qey.host.client import refusals, vendor
from qey.host.client.failures import Failure, OutOfOrder, PinNotSet, Remedy
from qey.host.client.features import has_pin, is_locked
from qey.host.client.person import Person, Wanted
from qey.host.client.pin import ERR, PERMISSION, Grant, Token
from qey.host.client.session import Session, every_qey, require_in_order
from qey.shared.kinds import Creation, Input, Purpose, client_data_hash
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.vendor import table
from qey.shared.vendor.listings import KeyList, ListKeys
from qey.shared.words import visible

T = TypeVar("T")
Identity = bytes  # of a Qey

_ATTEMPTS = 20
_PIN_SERVES = 600.0  # seconds, as long as the token that it gave
_PAUSE = 0.1  # after each interruption it may be this much longer
_MAX_MESSAGE_SIZE = 4096  # of what is signed, for the key's screen to read
_TO_UNLOCK = "to unlock it"
_USER_VERIFICATION_REQUIRED = 3  # a level of credProtect
_NOT_TOUCHED: refusals.Meanings = dict.fromkeys(
    (ERR.OPERATION_DENIED, ERR.USER_ACTION_TIMEOUT),
    "The Qey was not touched in time, or it was declined.",
)
_STALE_TOKEN = (ERR.PIN_AUTH_INVALID, ERR.PIN_TOKEN_EXPIRED)


class Held(NamedTuple):
    """Describes an SSH or age key, and names the Qey that holds it."""

    qey: Identity
    id: bytes
    public_key: bytes
    name: str
    verify_required: bool
    touch_lasts: int
    sealed: bool | None = None  # None while the Qey has no PIN
    revision: bytes = b""  # of the listing that it came in


class Keys:
    """Makes, lists and uses one kind of key. A PIN serves until the next use, and one Qey only.

    ``known`` keeps the last listing of each Qey, and may outlive this object.
    """

    def __init__(
        self,
        kind: Purpose,
        udp_port: int | None,
        person: Person,
        known: dict[Identity, list[Held]] | None = None,
    ) -> None:
        self.grants: dict[Identity, Grant] = {}
        self._kind = kind
        self._udp_port = udp_port
        self._person = person
        self._known = {} if known is None else known
        self._permission = PERMISSION.GET_ASSERTION

    def new(
        self,
        session: Session,
        name: str,
        *,
        verify_required: bool,
        touch_lasts: int = 0,
        before: Callable[[Session], None] = lambda session: None,
    ) -> Held:
        """Make a key in an open session, in which its PIN and touch then serve for a backup.

        ``before`` may ask the owner something, once the Qey is known to be able to make the key.
        """
        kind, name = self._kind, checked_name(name)
        self._permission |= PERMISSION.MAKE_CREDENTIAL
        self._require_fit(session, verify_required=verify_required)
        before(session)
        if self._list(session, ListKeys(kind.number, name=name)):
            taken = f"The Qey already has an {kind.noun} named {visible(name)}"
            raise Failure(f"{taken}, so choose another name.", Remedy.LIST_KEYS, (kind.word,))
        made = self._make(session, name, verify_required, touch_lasts)
        qey, public_key = _identity(session), made.public_key[-1]
        return Held(qey, made.credential_id, public_key, name, verify_required, touch_lasts)

    def _require_fit(self, session: Session, *, verify_required: bool) -> None:
        """Refuse a security key that cannot make this kind of key."""
        require_in_order(session.status())
        if self._kind.extension not in session.ctap.info.extensions:
            raise Failure(f"This security key cannot hold {self._kind.noun}s; a Qey can.")
        if verify_required and not has_pin(session.ctap):
            raise PinNotSet

    def held(self, *, name: str | None = None, public_key: bytes | None = None) -> Iterator[Held]:
        """List the keys, oldest first. The sealed come last, so who stops early needs no PIN.

        With ``name`` or ``public_key``, the Qey sends only the keys that have it. A Qey that is
        out of order hides no other's keys: its fault is raised after them.
        """
        fingerprint = None if public_key is None else hashlib.sha256(public_key).digest()
        qeys, fault = [], None
        with every_qey(self._udp_port, self._person) as sessions:
            for session in sessions:
                with session:
                    try:
                        require_in_order(session.status())
                    except OutOfOrder as error:
                        fault = error
                        continue
                    if self._kind.extension in session.ctap.info.extensions:
                        qeys.append((is_locked(session.ctap), _identity(session)))
        given = set()
        qeys.sort(key=lambda each: each[0])
        for open_only, qey in qeys + [(False, qey) for locked, qey in qeys if locked]:
            request = ListKeys(self._kind.number, open_only, name, fingerprint)
            with self._reach(qey) as session:
                keys = self._list(session, request)
            yield from (key for key in keys if (qey, key.id) not in given)
            given |= {(qey, key.id) for key in keys}
        if fault:
            raise fault

    def first_usable(self, key: Held, candidates: list[bytes]) -> bytes | None:
        """Find the first data that ``decrypt`` would accept. This needs no touch."""
        with self._reach(key.qey) as session:
            for data in candidates:
                if self._assert(session, _TO_UNLOCK, key, {Input.data: data}, touch=False):
                    return data
        return None

    def sign(self, key: Held, what: str, message: bytes) -> bytes:
        """Sign a message. The owner is asked for a touch "to ``what`` with NAME"."""
        inputs = {Input.data: hashlib.sha512(message).digest()}
        fits = len(message) <= _MAX_MESSAGE_SIZE
        return self._use(key, what, inputs | ({Input.message: message} if fits else {}))

    def decrypt(self, key: Held, wrapped: bytes, reply_key: bytes) -> bytes:
        return self._use(key, "decrypt", {Input.data: wrapped, Input.replyKey: reply_key})

    def _use(self, key: Held, what: str, inputs: dict[Input, bytes]) -> bytes:
        reason = f"to {what} with {visible(key.name)}"
        try:
            with self._reach(key.qey) as session:
                reply = self._assert(session, reason, key, inputs, touch=True)
        finally:
            self.grants.pop(key.qey, None)
        if reply is None:
            raise QeyError(f"The Qey no longer holds {visible(key.name)}.")
        return reply.signature

    @contextlib.contextmanager
    def _reach(self, qey: Identity) -> Iterator[Session]:
        """Open one Qey. A PIN that it has had serves again for a while, but never unlocks it."""
        with Session(self._udp_port, self._person, identity=qey) as session:
            earlier = self.grants.pop(qey, None)
            is_recent = earlier and time.monotonic() < earlier.entered_at + _PIN_SERVES
            session.grant = earlier if is_recent and not is_locked(session.ctap) else None
            try:
                yield session
            finally:
                if session.grant:
                    self.grants[qey] = session.grant

    def _list(self, session: Session, request: ListKeys) -> list[Held]:
        """List one Qey's keys. A whole listing is sent again only if it has changed."""
        qey, is_whole = _identity(session), request.name is None and request.fingerprint is None
        known = self._known.get(qey, []) if is_whole else []
        request = request._replace(known_revision=known[0].revision if known else None)
        revision, listed = self._read_list(session, request)
        keys = known if listed is None else [Held(qey, *each, revision) for each in listed]
        if is_whole:
            self._known[qey] = keys
        return keys

    def _read_list(self, session: Session, request: ListKeys) -> KeyList:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                return vendor.exchange(session.ctap, table.LIST_KEYS, request)
            except CtapError as error:
                if error.code == ERR.PUAT_REQUIRED:
                    # This also uses the new token, which would otherwise expire in 30 seconds.
                    self._assert(session, _TO_UNLOCK, None, {}, touch=False)
                elif error.code == ERR.INVALID_SEQ:  # other programs' transfers have displaced it
                    time.sleep(random.uniform(0, _PAUSE * attempt))
                else:
                    raise
        raise QeyError("The listing keeps being interrupted; close programs that use the key.")

    def _make(self, session: Session, name: str, verify_required: bool, touch_lasts: int) -> Any:
        kind, digest, reason = self._kind, client_data_hash(), f"to make {visible(name)}"
        extensions: dict[str, Any] = {
            kind.extension: {Creation.touchLasts: touch_lasts} if touch_lasts else True
        }
        if verify_required:
            extensions["credProtect"] = _USER_VERIFICATION_REQUIRED

        def send(**more: Any) -> Any:
            return session.ctap.make_credential(
                digest,
                rp={"id": kind.rp_id},
                user={"id": os.urandom(16), "name": name},
                key_params=[{"type": "public-key", "alg": kind.algorithm}],
                extensions=extensions,
                options={"rk": True},
                **more,
            )

        return self._request(session, reason, digest, send).auth_data.credential_data

    def _assert(
        self,
        session: Session,
        reason: str,
        key: Held | None,
        inputs: dict[Input, Any],
        *,
        touch: bool,
    ) -> AssertionResponse | None:
        digest = client_data_hash(inputs.get(Input.data, b""), inputs.get(Input.replyKey, b""))

        def send(**more: Any) -> AssertionResponse:
            return session.ctap.get_assertion(
                self._kind.rp_id,
                digest,
                allow_list=[{"type": "public-key", "id": key.id}] if key else None,
                extensions={self._kind.extension: inputs},
                options={"up": touch},
                **more,
            )

        try:
            return self._request(session, reason, digest, send)
        except CtapError as error:
            if error.code != ERR.NO_CREDENTIALS:
                raise
        return None

    def _request(self, session: Session, reason: str, digest: bytes, send: Callable[..., T]) -> T:
        """Send a request: with the token at hand, or else with none, or else with the PIN.

        No token is needed where the key is open, or where an earlier touch still lasts.
        """
        options = session.ctap.info.options

        def attempt(token: Token | None) -> T:
            if options.get("uv") and options.get("alwaysUv") and not token:
                wanted = f"Enter the PIN on the Qey, and then approve there {reason}."
            else:
                wanted = f"Touch the Qey {reason}."

            def on_keepalive(state: int) -> None:
                if state == STATUS.UPNEEDED:
                    self._person.tell(Wanted(wanted))

            proof = dict(token.proof(digest)) if token else {}
            with refusals.meaning(_NOT_TOUCHED):
                return send(on_keepalive=on_keepalive, **proof)

        for token in (session.grant.token, None) if session.grant else (None,):
            try:
                return attempt(token)
            except CtapError as error:
                if error.code not in (ERR.PUAT_REQUIRED, *_STALE_TOKEN):
                    raise
        return attempt(session.token(self._permission, self._kind.rp_id, reason))


def _identity(session: Session) -> Identity:
    return session.identity or b""


def checked_name(name: str) -> str:
    name = normalized(name)
    if visible(name) != name or not name.strip():
        raise QeyError("A key's name must be one line of visible text.")
    if len(name.encode()) > MAX_NAME_SIZE:
        raise QeyError(f"A key's name has at most {MAX_NAME_SIZE} bytes.")
    return name
