"""Erasing a key. It accepts a reset only in its first ten seconds, so this keeps offering one."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client import status, vendor
from qey.host.client.connection import NoKey, Waiting, Wanted, require_not_cancelled, require_qey
from qey.host.client.person import Person
from qey.host.client.session import ERR, KeyLost, connected, device_of, only_qey, when_waiting
from qey.shared.advice import saved_from_the_card, still_works
from qey.shared.kinds import AGE, Purpose
from qey.shared.limits import reset_hold
from qey.shared.modes import TPM
from qey.shared.wire import Subcommand
from qey.shared.words import listed

T = TypeVar("T")

PATIENCE = 180  # seconds, for the owner's hand and the Pi's boot
_POLL_INTERVAL = 0.25

_WINDOW = "A key accepts a reset only in its first 10 seconds"


def after_any_replug(udp_port: int | None, person: Person, job: Callable[[Ctap2], T]) -> T:
    """Do a job that brings a recovery code. If it needs a replug, wait for one who is there."""
    try:
        with connected(udp_port, person.tell) as ctap:
            return job(ctap)
    except vendor.NeedsReplug:
        if not person.can_answer_again:
            raise
    person.tell("A key that has just been reset takes another recovery code only after a replug.")
    _await_replug(udp_port, person)
    with connected(udp_port, person.tell) as ctap:
        return job(ctap)


def _await_replug(udp_port: int | None, person: Person) -> None:
    person.tell(_how_to_replug(udp_port))
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        _pause()
        with contextlib.suppress(NoKey, KeyLost), connected(udp_port, person.tell) as ctap:
            if not status.of_qey(ctap).was_reset:
                return
    raise vendor.NeedsReplug


def _pause() -> None:
    time.sleep(_POLL_INTERVAL)
    require_not_cancelled()


def _how_to_replug(udp_port: int | None) -> Wanted:
    if udp_port is None:
        return Wanted("Unplug the key and plug it in again; this waits while it starts.")
    return Wanted("Stop the emulator and start it again; this waits for it.")


class _NotAsAgreed(Exception):
    pass


class Erasing:
    """It holds no connection, since the key is replugged on the way."""

    def __init__(self, udp_port: int | None, person: Person) -> None:
        self._udp_port = udp_port
        self._person = person
        self._warned: set[str] = set()

    def erase_tpm(self) -> None:
        with self._only_qey() as ctap:
            state = status.of_qey(ctap)
            if state.mode and state.mode.uses_tpm and not state.empty:
                raise QeyError("This key's secrets depend on its TPM, so that was not erased.")
            if not (state.mode and state.mode.uses_tpm):
                modes = status.Modes.of(ctap)
                if not modes.tpm_is_taken:
                    modes.min_pin_length(TPM)
        self._person.confirm(
            "This destroys all that the TPM holds, for good. Any card, disk or program that "
            "depends on it is lost. Erase the TPM?"
        )
        with self._only_qey() as ctap:
            vendor.call(ctap, Subcommand.eraseTpm, None, vendor.long_touch(self._person.tell))

    def reset(self) -> None:
        """If another key comes back from the replug, with other things to lose, it asks again."""
        while True:
            with contextlib.suppress(_NotAsAgreed):
                return self._ask_and_reset()

    def _ask_and_reset(self) -> None:
        with self._only_qey() as ctap:
            self._warn_of_loss(ctap, status.of_qey(ctap))
        self._person.confirm(
            "A reset erases the PIN, the recovery code and every credential for good, and you "
            "lose any account that has no other way in. Erase the key?"
        )
        if not self._offer_reset():
            self._person.tell(_how_to_replug(self._udp_port))
            self._reset_after_replug()

    def _warn_of_loss(self, ctap: Ctap2, state: status.Status) -> bool:
        """Name what is in no backup, unless that has been said. Return whether it was news."""
        if state.unsaved is None:
            warning = "Warning: the key cannot say whether it has a backup."
        elif lost := state.unsaved.parts():
            warning = f"Warning: a reset erases what is in no backup: {listed(lost)}."
            if state.unsaved.held.of(AGE):
                warning += " Every file that is encrypted only to such an age key is lost with it."
            if state.unsaved.held.of(Purpose.OPENPGP):
                warning += " No file for such an OpenPGP key can be decrypted afterwards."
            if state.unsaved.held.of(Purpose.CHALLENGE):
                warning += " A database that needs such a secret no longer opens."
            if state.mode and (status.pin_tries(ctap) or [None])[0] == 0:
                works = still_works(state.mode, always_uv=ctap.info.options["alwaysUv"])
                warning += f" The PIN is blocked. {works} {saved_from_the_card(state.mode)}"
            elif state.has_recovery:
                command = vendor.backup_command(self._udp_port)
                warning += f" If you know the PIN, first run: {command}"
            else:
                warning += f" {state.without_code}"
        elif state.empty:
            return False
        else:
            warning = "The key's last backup holds all of it, and its recovery code restores that."
        if is_news := warning not in self._warned:
            self._warned.add(warning)
            self._person.tell(warning)
        return is_news

    @contextlib.contextmanager
    def _only_qey(self) -> Iterator[Ctap2]:
        """A choice by touch would not outlast the replug, since nothing tells two Qeys apart."""
        with only_qey(self._udp_port, Waiting(self._person.tell)) as ctap:
            require_qey(device_of(ctap))
            yield ctap

    def _reset_after_replug(self) -> None:
        deadline = time.monotonic() + PATIENCE
        unplugged = False
        while time.monotonic() < deadline:
            _pause()
            try:
                if self._offer_reset():
                    return
            except NoKey:
                if not unplugged:
                    self._person.tell(Wanted("Waiting for the key to come back."))
                unplugged = True
            except KeyLost:
                pass  # unplugged in the middle of an offer
            else:
                if unplugged:
                    raise QeyError(
                        f"{_WINDOW}, and this one came back without restarting; "
                        "try again, and unplug its power too."
                    )
        missed = "did not come back" if unplugged else "was not replugged"
        raise QeyError(f"{_WINDOW}, and this one {missed} in time; run this again and replug it.")

    def _offer_reset(self) -> bool:
        """Whether the key is now erased. False if its window has closed."""
        asked_for_touch = False

        def ask_touch(sentence: str) -> None:
            nonlocal asked_for_touch
            asked_for_touch = True
            self._person.tell(sentence)

        try:
            with self._only_qey() as ctap:  # each time, since another may have taken its place
                if self._warn_of_loss(ctap, state := status.of_qey(ctap)):
                    raise _NotAsAgreed
                hold = reset_hold(in_use=not state.empty, long=ctap.info.long_touch_for_reset)
                held = f"Hold the key's button for {hold:.0f} seconds."
                touch = held if hold else "Touch the key's button."
                try:
                    ctap.reset(on_keepalive=when_waiting(ask_touch, touch))
                except CtapError as error:
                    if error.code == ERR.NOT_ALLOWED:
                        return False
                    raise
        except KeyLost as error:
            if asked_for_touch:  # to unplug it now is to say no, so it is not offered again
                raise QeyError(str(error)) from None
            raise
        return True
