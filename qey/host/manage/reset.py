"""``qey reset``. A key accepts a reset only in its first ten seconds, so this keeps offering it."""

import argparse
import contextlib
import time
from collections.abc import Iterator

from fido2.ctap import CtapError
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.arguments import add_key_argument, add_yes
from qey.host.client import vendor
from qey.host.client.connection import NoKey, all_qeys, require_qey
from qey.host.client.session import ERR, KeyLost, conversation, when_waiting
from qey.host.terminal import confirm, tell
from qey.shared.kinds import AGE
from qey.shared.limits import reset_hold
from qey.shared.modes import MODES
from qey.shared.wire import Response, Subcommand
from qey.shared.words import listed

PATIENCE = 180  # seconds, for the owner's hand and the Pi's boot
_POLL_INTERVAL = 0.25

_WINDOW = "A key accepts a reset only in its first 10 seconds"


def command(parser: argparse.ArgumentParser) -> None:
    add_key_argument(parser)
    add_yes(parser)
    parser.add_argument(
        "--erase-tpm",
        action="store_true",
        help="for an empty key: clear a TPM that holds something else",
    )
    parser.set_defaults(run=lambda args: _erase_tpm(args) if args.erase_tpm else _reset(args))


def _erase_tpm(args: argparse.Namespace) -> None:
    with _only_qey(args.udp) as ctap:
        state = vendor.status(ctap)
    mode = MODES.get(state.get(Response.protect, ""))
    if not (mode and mode.uses_tpm and state[Response.empty]):
        raise QeyError('--erase-tpm is only for an empty key with protect = "tpm".')
    confirm(
        "This destroys all that the TPM holds, for good. Any card, disk or program that depends on "
        "it is lost. Erase the TPM?",
        yes=args.yes,
    )
    with _only_qey(args.udp) as ctap:
        waiting = when_waiting(tell, "Hold the key's button for 5 seconds.")
        vendor.call(ctap, Subcommand.eraseTpm, None, waiting)
    print("The TPM is erased. Unplug the key, and plug it in again.")


def _reset(args: argparse.Namespace) -> None:
    warned: set[str] = set()
    with _only_qey(args.udp) as ctap:
        _warn_of_loss(ctap, args.udp, warned)
    confirm(
        "A reset erases the PIN and every credential for good, and you lose any account that has "
        "no other way in. Erase the key?",
        yes=args.yes,
    )
    if not _offer_reset(args.udp, warned):
        tell(
            "Unplug the key and plug it in again; this waits while it starts."
            if args.udp is None
            else "Stop the emulator and start it again; this waits for it."
        )
        _reset_after_replug(args.udp, warned)
    print("The key is erased.")


def _warn_of_loss(ctap: Ctap2, udp_port: int | None, warned: set[str]) -> None:
    """Name what is in no backup. After a replug, only if that is no longer what was named."""
    state = vendor.status_if_offered(ctap)
    unsaved = vendor.unsaved(state)
    if unsaved is None:
        warning = "Warning: the key cannot say whether it has a backup."
    elif lost := unsaved.parts():
        warning = f"Warning: a reset erases what is in no backup: {listed(lost)}."
        if unsaved.held.of(AGE):
            warning += " Every file that is encrypted only to such an age key is lost with it."
        if state[Response.hasRecoveryFile]:
            warning += f" If you know the PIN, first run: {vendor.backup_command(udp_port)}"
    else:
        return
    if warning not in warned:
        warned.add(warning)
        tell(warning)


@contextlib.contextmanager
def _only_qey(udp_port: int | None) -> Iterator[Ctap2]:
    """A choice by touch would not outlast the replug, since nothing tells two Qeys apart."""
    with all_qeys(udp_port) as qeys:
        if len(qeys) > 1:
            raise QeyError(f"{len(qeys)} Qeys are plugged in; unplug all but the one to erase.")
        with conversation(qeys[0]) as ctap:
            require_qey(qeys[0])
            yield ctap


def _reset_after_replug(udp_port: int | None, warned: set[str]) -> None:
    deadline = time.monotonic() + PATIENCE
    unplugged = False
    while time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL)
        try:
            if _offer_reset(udp_port, warned):
                return
        except NoKey:
            if not unplugged:
                tell("Waiting for the key to come back.")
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


def _offer_reset(udp_port: int | None, warned: set[str]) -> bool:
    """Whether the key is now erased. False if its window has closed."""
    asked_for_touch = False

    def ask_touch(sentence: str) -> None:
        nonlocal asked_for_touch
        asked_for_touch = True
        tell(sentence)

    try:
        with _only_qey(udp_port) as ctap:  # each time, since another may have taken its place
            _warn_of_loss(ctap, udp_port, warned)
            in_use = not vendor.status_if_offered(ctap).get(Response.empty)
            hold = reset_hold(in_use=in_use, long=ctap.info.long_touch_for_reset)
            touch = (
                f"Hold the key's button for {hold:.0f} seconds."
                if hold
                else "Touch the key's button."
            )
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
