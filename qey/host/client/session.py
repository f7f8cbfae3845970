"""Carries one job's dealings with one key, for one person. Every job goes through a ``Session``."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Self

from fido2.ctap import CtapDevice, CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.hid import CAPABILITY

from qey.host.client import connection, pin, refusals, vendor
from qey.host.client.failures import (
    AnotherKey,
    Failure,
    KeyLost,
    KeySilent,
    NeedsReplug,
    NoPin,
    NotAQey,
    OtherRelease,
    OutOfOrder,
)
from qey.host.client.features import has_pin, is_locked, is_qey
from qey.host.client.person import Person
from qey.host.client.pin import ERR, PERMISSION, Grant, Token
from qey.host.client.status import pin_state
from qey.host.folders.rights import Right
from qey.shared.kinds import NO_SITE
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, Nothing
from qey.shared.vendor.status import Status
from qey.shared.vendor.table import Needs, Reply, Request, Subcommand
from qey.shared.words import visible

_TOUCH, _LONG_TOUCH = "Touch the key's button.", "Hold the key's button for 5 seconds."


class Session:
    """Talks to one key for one job, and asks for the PIN when the key wants it.

    The key is open within ``with session:``, which also turns its refusals into failures.

    The first ``with`` chooses the key. Each later one, as after a replug, finds that key again by
    its identity, and raises AnotherKey before it has sent any other a PIN. Print results only after
    the block, or a closed pipe would pass for a lost key.
    """

    ctap: Ctap2

    def __init__(
        self,
        udp_port: int | None,
        person: Person,
        *,
        only_qey: bool = False,  # refuse a choice among several, and another maker's key
        identity: bytes | None = None,  # of a key that an earlier session has found
        device: CtapDevice | None = None,  # a key that is open already, and stays so
    ) -> None:
        self.udp_port = udp_port
        self.person = person
        self.identity = identity
        self.grant: Grant | None = None
        self.has_declined_pin = False
        self._only_qey = only_qey
        self._device = device
        self._managing: Token | None = None  # the token at hand, if it may manage all credentials

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as opened:
            with refusals.explained():
                self.ctap = self._find(opened)
            opened.enter_context(refusals.explained_by(self.ctap))
            self._opened = opened.pop_all()
        if self.identity:
            self.person.seen.setdefault(self.identity, None)
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._opened.__exit__(*exception)  # type: ignore[arg-type]
        except KeyLost as lost:
            if isinstance(lost, KeySilent) or not self._was_swapped():
                raise
            raise KeyLost(
                "The key was swapped for another Qey, to which nothing was done; plug the first in "
                "again, and check whether the command took effect."
            ) from None

    def _was_swapped(self) -> bool:
        """Say whether other Qeys are plugged in, and no longer this session's."""
        if self.identity is None or self._device:
            return False
        with contextlib.suppress(Failure), contextlib.ExitStack() as opened, refusals.explained():
            try:
                self._find(opened)
            except AnotherKey:
                return True
        return False

    def _find(self, opened: contextlib.ExitStack) -> Ctap2:
        devices: list[CtapDevice]
        if self._device:
            devices = [self._device]
        elif self._only_qey or self.identity is not None:
            devices = [*opened.enter_context(connection.all_qeys(self.udp_port, self.person))]
        else:
            device = connection.open_key(self.udp_port, self.person)
            devices = [opened.enter_context(contextlib.closing(device))]
        if self._only_qey and len(devices) > 1:
            raise Failure(f"{len(devices)} Qeys are plugged in; unplug all but the one to use.")
        for each in devices:
            if not each.capabilities & CAPABILITY.CBOR:
                raise Failure("The security key that is plugged in speaks only U2F: it is no Qey.")
            identity = _identity_of(ctap := Ctap2(each))
            if identity is None and self._only_qey:
                raise NotAQey
            if self.identity in (None, identity):
                self.identity = identity
                return ctap
        raise AnotherKey

    def follow_new_identity(self) -> None:
        """Keep to the open key after a restore, which gives it another identity."""
        self.identity = _identity_of(self.ctap)

    # The PIN

    def token(
        self, permission: ClientPin.PERMISSION, rp_id: str | None = None, reason: str = ""
    ) -> Token:
        """Get a new token, in place of any other. That unlocks a locked key.

        The PIN is asked for once. ``reason`` ends that question, as in "to sign with work".
        """
        earlier, self.grant, self._managing = self.grant, None, None
        self.grant = pin.grant(self.ctap, self.person, pin.Wish(permission, rp_id, reason), earlier)
        if (permission, rp_id) == (PERMISSION.CREDENTIAL_MGMT, None):
            self._managing = self.grant.token
        return self.grant.token

    def unlock(self) -> None:
        """Give the key its PIN, for a token that is good for nothing else."""
        self.token(PERMISSION.GET_ASSERTION, NO_SITE)

    def prepare_backup(self, state: Status) -> None:
        """Ask for the PIN before a secret is made, so that its one touch serves for a backup too.

        A computer that may refresh the backup needs none, and one who gives none can still make the
        secret, if the key is unlocked. ``state`` is the job's own reading. If the key has changed
        since, that costs at most another PIN or touch.
        """
        if not (state.has_recovery and has_pin(self.ctap)):
            return
        if not state.locked and Right.held(self.identity, state):
            return
        if not state.locked and pin_state(self.ctap)[0] != "set":  # no PIN can be tried just now
            self.has_declined_pin = True
        else:
            try:
                self.token(PERMISSION.CREDENTIAL_MGMT)
            except NoPin:
                if state.locked:
                    raise
                self.has_declined_pin = True

    # The vendor command

    def call(
        self,
        row: Subcommand[Request, Reply],
        request: Request | Callable[[], Request],
        waiting: str = "",
    ) -> Reply:
        """Send a request with the authority that its row needs. Raises CtapError.

        The PIN is asked for only if the key wants it. ``waiting`` is said when the key waits for
        its owner, in place of the usual words for a touch. A function gives a request that must
        be fresh, since the owner may take long over the PIN.
        """
        if not is_qey(self.ctap):
            raise NotAQey
        waiting = waiting or (_LONG_TOUCH if Needs.LONG_TOUCH in row.needs else _TOUCH)
        takes_token = row.needs & (Needs.TOKEN | Needs.OTP_PASSWORD) or row.earns
        has_new_token = False
        while True:
            token = self._managing if takes_token else None
            try:
                fresh = request() if callable(request) else request
                return vendor.exchange(self.ctap, row, fresh, token, self.person, waiting)
            except CtapError as error:
                missed = error.code == ERR.USER_ACTION_TIMEOUT and Needs.LONG_TOUCH in row.needs
                if missed and row.sealed and self.person.wants_to_retry():
                    continue  # so that it does not cost the owner all that they have typed
                if error.code not in (ERR.PUAT_REQUIRED, ERR.PIN_AUTH_INVALID) or has_new_token:
                    raise
            self.ctap = Ctap2(self.ctap.device)  # it may have got its PIN, or been locked, since
            if is_locked(self.ctap) and Needs.TOKEN not in row.needs:
                self.unlock()  # after which the accounts' password may yet want a token
            else:
                self.token(PERMISSION.CREDENTIAL_MGMT)
                has_new_token = True

    def on_the_screen(
        self, row: Subcommand[Request, Reply], request: Request, waiting: str
    ) -> Reply | None:
        """Have the owner enter something on the key. Return None if they choose the computer."""
        try:
            return self.call(row, request, waiting)
        except CtapError as error:
            if error.code != ERR.UV_BLOCKED:
                raise
            return None

    def require_no_replug(self, recovery_code_name: bytes) -> None:
        """Raise NeedsReplug now, before the owner has typed anything more."""
        if self.call(table.NEEDS_REPLUG, Bytes(recovery_code_name)).yes:
            raise NeedsReplug

    # The key's state

    def status(self) -> Status:
        """Read the state of any security key. Another maker's says next to nothing."""
        if is_qey(self.ctap):
            return self.qey_status()
        return Status(min_new_pin_length=self.ctap.info.min_pin_length)

    def qey_status(self) -> Status:
        """Read a Qey's state. Raises NotAQey."""
        state = self.call(table.GET_STATUS, Nothing())
        if self.identity:
            self.person.seen[self.identity] = state
        return state

    def working_qey(self) -> Status:
        """Read the state of a Qey that is in order, since one that is not can look empty."""
        return require_in_order(self.qey_status())

    def require_feature(self, supported: bool, feature: str) -> None:
        """Accept any FIDO2 key that has the feature, and tell its owner if it is not a Qey."""
        if not supported:
            raise Failure(f"This security key does not offer {feature}.")
        if not is_qey(self.ctap):
            self.person.tell("Note: this security key is not a Qey.")


def require_in_order(state: Status) -> Status:
    if state.fault:
        raise OutOfOrder(f"The key is out of order: {visible(state.fault)}")
    return state


@contextlib.contextmanager
def every_qey(udp_port: int | None, person: Person) -> Iterator[list[Session]]:
    """Give a session for each Qey, with no touch. Raises NoKey if there is none."""
    with connection.all_qeys(udp_port, person) as devices:
        yield [Session(udp_port, person, device=each) for each in devices]


def _identity_of(ctap: Ctap2) -> bytes | None:
    """Ask a Qey which one it is. Another maker's key has no identity."""
    if not is_qey(ctap):
        return None
    try:
        return vendor.exchange(ctap, table.GET_IDENTITY, Nothing()).value
    except CtapError as error:
        if error.code in (ERR.INVALID_COMMAND, ERR.INVALID_SUBCOMMAND):
            raise OtherRelease from None
        raise
