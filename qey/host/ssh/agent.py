"""Answers the agent's requests.

Whatever is not for a Qey is passed on to the owner's other agent.
"""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

from qey.errors import QeyError
from qey.host.client.failures import Cancelled, NoKey, NoPin, OutOfOrder, Remark, Remedy, Unanswered
from qey.host.client.keys import Held, Keys
from qey.host.client.person import Person
from qey.host.ssh import identities, wire
from qey.host.ssh.quiet import QuietRefresh
from qey.host.ssh.route import Route
from qey.host.ssh.wire import Identity, Malformed, Message
from qey.host.terminal.wording import in_words
from qey.shared.kinds import SSH

TOGETHER = 5.0  # clients that come so many seconds after a question for the PIN are of one batch

_POLL_INTERVAL = 0.1
_BUSY_ANSWERS = 4  # a tenth of a second apart: more than a request that waits for nobody causes
_LISTING_PATIENCE = 10.0
_QUIET_TIME = 600.0
_SERVERS_TRIES = 6  # the default of sshd's MaxAuthTries


class Reporter(Person):
    """Tells the owner why a request has failed, which the client's own output does not."""

    def log(self, sentence: str) -> None:
        """Write the sentence to the log, where the owner can look it up."""

    def report(self, sentence: str) -> None:
        """Show the sentence to the owner at once."""


class _Busy(QeyError):
    """Reports that another program keeps the Qey waiting."""


class Agent:
    """Holds what all clients share. They take turns at the Qey."""

    def __init__(self, udp_port: int | None, *, forwarding: bool = True) -> None:
        self.udp_port = udp_port
        self.forwarding = forwarding
        self.turn = threading.Lock()
        self.refresh = QuietRefresh(udp_port, self.turn)
        self.local_clients: set[Keys] = set()
        self.known: dict[bytes, list[Held]] = {}
        self.last_seen: list[Held] = []
        self.held_up = False  # the client whose turn it is waits for a person or another program
        self.unlocking_since: float | None = None  # and that is for the PIN, in order to list
        self.declined_at = -math.inf
        self.quiet_until = 0.0
        self.locked = False  # by ssh-add -x


class Connection(Person):
    """Serves one client. A PIN that was given for its listing also serves its signature.

    ``other_agent`` answers a message, with a failure if there is no such agent.
    """

    asks_pin_again = True

    def __init__(self, agent: Agent, owner: Reporter, other_agent: Callable[[bytes], bytes]):
        super().__init__(owner.gone)
        self._agent = agent
        self._owner = owner
        self._other_agent = other_agent
        self._keys = Keys(SSH, agent.udp_port, self, agent.known)
        self._route = Route()
        self._listing = False
        self._arrival = 0.0
        self._busy_answers = 0

    def close(self) -> None:
        self._agent.local_clients.discard(self._keys)
        self._keys.grants.clear()

    def answer(self, message: bytes) -> bytes:
        self._arrival = time.monotonic()
        try:
            if message[0] == Message.REQUEST_IDENTITIES:
                return self._list()
            if message[0] == Message.SIGN_REQUEST:
                return self._sign(message)
            if message.startswith(wire.SESSION_BIND):
                self._route.bind(message)
        except Malformed:
            return wire.FAILURE
        reply = self._other_agent(message)
        if message[0] in (Message.LOCK, Message.UNLOCK) and reply == wire.SUCCESS:
            self._agent.locked = message[0] == Message.LOCK
        return reply

    # As the person, to ``Keys``

    @contextlib.contextmanager
    def entering_pin(self) -> Iterator[None]:
        """Let one refusal answer all who wait, and leave an absent owner in peace for a while."""
        agent = self._agent
        if self._listing and time.monotonic() < agent.quiet_until:
            raise NoPin("The Qey is locked.", Remedy.UNLOCK)
        if self._arrival < agent.declined_at:
            raise NoPin
        agent.unlocking_since = time.monotonic() if self._listing else None
        agent.held_up = True
        try:
            yield
        except Exception as error:
            if not isinstance(error, Cancelled):
                agent.declined_at = time.monotonic()
            if self._listing and isinstance(error, Unanswered):
                agent.quiet_until = time.monotonic() + _QUIET_TIME
            raise

    def ask_pin(self, question: str) -> str:
        return self._owner.ask_pin(self._route.marked(question))

    def tell(self, said: str | Remark) -> None:
        self._agent.held_up = True
        self._owner.tell(self._route.marked(in_words(said)))

    def on_busy(self) -> None:
        self.require_present()
        self._busy_answers += 1
        if self._busy_answers > _BUSY_ANSWERS:
            self._agent.held_up = True
            if self._listing:
                raise _Busy("The Qey is busy with another program.")
        super().on_busy()

    # Listing

    def _list(self) -> bytes:
        """List the keys of the Qey and of the other agent."""
        others, keys, in_order = self._other_identities(), [], True
        if self._may_use_the_qey():
            if not self._route.forwarded:
                self._agent.local_clients.add(self._keys)
            with self._turn(listing=True, has_others=bool(others)) as granted:
                in_order = not granted or self._look()
                keys = self._agent.last_seen
        listed = self._in_order(identities.of(keys), others)
        if not (listed or in_order):
            return wire.FAILURE
        fitting = wire.as_many_as_fit(listed)
        if len(fitting) < len(listed):
            self._owner.log(f"Only {len(fitting)} of {len(listed)} keys fit in an agent's list.")
        return wire.identities_answer(fitting)

    def _in_order(self, own: list[Identity], others: list[Identity]) -> list[Identity]:
        """Put the post-quantum keys first, as far as that keeps no other key from logging in.

        A client logs in with the first key that the server takes. But a server allows only a few
        tries, and clients such as paramiko stop at a type that they do not know.
        """
        ahead = max(0, _SERVERS_TRIES - len(others)) if self._route.is_openssh_login else 0
        return own[:ahead] + others + own[ahead:]

    def _look(self) -> bool:
        """Renew ``last_seen``. Return whether every Qey is in order."""
        keys: list[Held] = []
        in_order = True
        try:
            keys.extend(self._keys.held())
        except (_Busy, Cancelled) as error:
            self._failed(error)
            return True
        except QeyError as error:
            self._failed(error)
            in_order = not isinstance(error, OutOfOrder)
        self._agent.last_seen = keys
        if self._agent.unlocking_since is not None:
            for waiting in self._agent.local_clients.copy():
                waiting.grants.update(self._keys.grants)
        return in_order

    def _other_identities(self) -> list[Identity]:
        try:
            return wire.parse_identities(self._other_agent(bytes([Message.REQUEST_IDENTITIES])))
        except Malformed:
            return []

    # Signing

    def _sign(self, message: bytes) -> bytes:
        request = wire.parse_sign_request(message)
        public_key = identities.public_key_in(request.blob)
        if not any(key.public_key == public_key for key in self._agent.last_seen):
            reply = self._other_agent(message)
            if reply != wire.FAILURE or public_key is None:
                return reply
        with self._turn(listing=False) as granted:
            if not (granted and self._may_use_the_qey()):
                return wire.FAILURE
            try:
                key = next((key for key in self._keys.held() if key.public_key == public_key), None)
                if key is None:
                    raise QeyError("The Qey that is plugged in does not hold the key asked for.")
                what = self._route.purpose(request.data)
                return wire.sign_response(self._keys.sign(key, what, request.data))
            except QeyError as error:
                self._failed(error)
                return wire.FAILURE

    def _may_use_the_qey(self) -> bool:
        return not self._agent.locked and (self._agent.forwarding or not self._route.forwarded)

    def _failed(self, error: QeyError) -> None:
        """Report a failure, or only log it if the owner caused it or any login may meet it."""
        usual = isinstance(error, NoPin | Cancelled | _Busy)
        if usual or (self._listing and isinstance(error, NoKey)):
            self._owner.log(in_words(error))
        else:
            self._owner.report(in_words(error))

    # Taking turns

    @contextlib.contextmanager
    def _turn(self, *, listing: bool, has_others: bool = False) -> Iterator[bool]:
        """Wait for the Qey. Yield False if the client has gone, or a listing would wait long."""
        agent, self._listing, self._busy_answers = self._agent, listing, 0
        agent.refresh.give_way()
        while not agent.turn.acquire(timeout=_POLL_INTERVAL):
            agent.refresh.give_way()
            slow = agent.held_up or time.monotonic() > self._arrival + _LISTING_PATIENCE
            if self.gone.is_set() or (listing and slow and not self._waits(has_others)):
                yield False
                return
        try:
            yield not self.gone.is_set()
        finally:
            agent.held_up, agent.unlocking_since = False, None
            agent.refresh.plan(self.seen, self._owner.log)
            agent.turn.release()

    def _waits(self, has_others: bool) -> bool:
        """Say whether to wait for the PIN that another listing asks for, as no key is known."""
        since = self._agent.unlocking_since
        if since is None or self._agent.last_seen:
            return False
        return not has_others or self._arrival < since + TOGETHER
