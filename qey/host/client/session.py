"""A conversation with the key, and the one place where its failures become sentences."""

import contextlib
from collections.abc import Callable, Iterator

from fido2.ctap import STATUS, CtapError
from fido2.ctap2 import ClientPin, Ctap2
from fido2.hid import CAPABILITY, ConnectionFailure, CtapHidDevice

from qey import AAGUID
from qey.crypto.algorithms import ALGORITHMS
from qey.errors import QeyError
from qey.host.client.connection import OnBusy, Tell, Wanted, all_qeys, open_key
from qey.shared import advice
from qey.shared.modes import MODES
from qey.shared.wire import COMMAND, Member, Refused, Response, Subcommand
from qey.shared.words import counted

ERR = CtapError.ERR

NO_PIN = "The key has no PIN; set one with: qey pin set"

_GONE = "The key stopped answering; plug it in again and check whether the command took effect."
_EXPLANATIONS: dict[int, str] = {
    ERR.PIN_NOT_SET: NO_PIN,
    ERR.PUAT_REQUIRED: NO_PIN,  # a token is sent whenever there is a PIN
    Refused.NO_MORE_SECRETS: advice.NO_MORE_SECRETS,
    ERR.PIN_POLICY_VIOLATION: "The key's PIN policy forbids that PIN: it is too short, or the "
    "card still shows it from before.",
    ERR.PIN_AUTH_INVALID: "The key withdrew its permission, as it does when another program uses "
    "it; try again.",
    ERR.NO_CREDENTIALS: "That passkey is no longer on the key.",
    ERR.USER_ACTION_TIMEOUT: "The key was not touched in time; nothing was changed.",
    ERR.OPERATION_DENIED: "That was declined on the key, or it was not touched in time; nothing "
    "was changed.",
    ERR.KEY_STORE_FULL: "The key has no room for that: its SD card is full, or it holds all the "
    "passkeys that it can.",
    ERR.UNSUPPORTED_ALGORITHM: "The key does not support that algorithm.",
    ERR.OTHER: "The key has a fault; to find it, run: qey doctor",
}
_EXPLANATIONS_WITH_TRIES: dict[int, str] = {
    ERR.PIN_INVALID: "Wrong PIN; {} left before it is blocked.",
    ERR.PIN_AUTH_BLOCKED: "The PIN was wrong three times in a row; unplug the key and plug it in "
    "to try again ({} left).",
}


class KeyLost(QeyError):
    """The conversation broke off."""


@contextlib.contextmanager
def connected(udp_port: int | None, tell: Tell) -> Iterator[Ctap2]:
    """Print results after this ends, or a closed pipe would pass for a lost key."""
    with explained():
        device = open_key(udp_port, tell)
    with contextlib.closing(device), conversation(device) as ctap:
        yield ctap


@contextlib.contextmanager
def only_qey(udp_port: int | None, on_busy: OnBusy) -> Iterator[Ctap2]:
    """As ``connected``, but with no choice among several, and no other maker's key on USB."""
    with explained(), all_qeys(udp_port, on_busy) as qeys:
        if len(qeys) > 1:
            raise QeyError(f"{len(qeys)} Qeys are plugged in; unplug all but the one to use.")
        with conversation(qeys[0]) as ctap:
            yield ctap


@contextlib.contextmanager
def conversation(device: CtapHidDevice) -> Iterator[Ctap2]:
    """As ``connected``, with a key that is open already and stays so."""
    if not device.capabilities & CAPABILITY.CBOR:
        raise QeyError("The security key that is plugged in speaks only U2F: it is no Qey.")
    with explained():
        ctap = Ctap2(device)
        try:
            yield ctap
        except CtapError as error:
            if error.code == ERR.PIN_BLOCKED:
                raise QeyError(after_blocked_pin(ctap)) from None
            if error.code not in _EXPLANATIONS_WITH_TRIES:
                raise
            tries = counted(ClientPin(ctap).get_pin_retries()[0], "try", "tries")
            raise QeyError(_EXPLANATIONS_WITH_TRIES[error.code].format(tries)) from None


def after_blocked_pin(ctap: Ctap2) -> str:
    if not is_qey(ctap):
        return "The PIN is blocked, so only what needs no PIN still works."
    mode = MODES[
        ctap.send_cbor(COMMAND, {Member.subCommand: Subcommand.getStatus})[Response.protect]
    ]
    return advice.after_blocked_pin(mode, always_uv=ctap.get_info().options["alwaysUv"])


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except CtapError as error:
        if error.code == ERR.INVALID_CHANNEL:  # it has restarted
            raise KeyLost(_GONE) from None
        unexpected = f"The key refused the request with status {error.code}."
        raise QeyError(_EXPLANATIONS.get(error.code, unexpected)) from None
    except ConnectionFailure:
        raise KeyLost("The key's reply was garbled; close other programs that use it.") from None
    except OSError:
        raise KeyLost(_GONE) from None


def when_waiting(tell: Tell, sentence: str) -> Callable[[int], None]:
    """An ``on_keepalive`` that says the sentence once, when the key waits for its owner."""
    unsaid = [Wanted(sentence)]

    def on_keepalive(status: int) -> None:
        if status == STATUS.UPNEEDED and unsaid:
            tell(unsaid.pop())

    return on_keepalive


def device_of(ctap: Ctap2) -> CtapHidDevice:
    assert isinstance(ctap.device, CtapHidDevice)
    return ctap.device


def is_qey(ctap: Ctap2) -> bool:
    return bytes(ctap.info.aaguid) == AAGUID


def require_feature(ctap: Ctap2, supported: bool, feature: str, tell: Tell) -> None:
    """Any FIDO2 key that has the feature will do, but its owner is told that it is not ours."""
    if not supported:
        raise QeyError(f"This security key does not offer {feature}.")
    if not is_qey(ctap):
        tell("Note: this security key is not a Qey.")


def algorithm_name(number: int) -> str:
    return ALGORITHMS[number].name if number in ALGORITHMS else f"COSE {number}"
