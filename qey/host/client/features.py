"""Reads a key's features from python-fido2's view of it, and tells when the key waits."""

import copy
from collections.abc import Callable
from typing import Any

from fido2.ctap import STATUS
from fido2.ctap2 import Ctap2
from fido2.hid import CtapHidDevice

from qey import AAGUID
from qey.crypto.algorithms import ALGORITHMS
from qey.host.client.person import Person, Wanted


def is_qey(ctap: Ctap2) -> bool:
    return bytes(ctap.info.aaguid) == AAGUID


def has_pin(ctap: Ctap2) -> bool:
    return ctap.info.options.get("clientPin", False)


def is_locked(ctap: Ctap2) -> bool:
    """Say whether a Qey was locked when it was opened: it then cannot derive its encIdentifier."""
    return is_qey(ctap) and has_pin(ctap) and not ctap.info.enc_identifier


def device_of(ctap: Ctap2) -> CtapHidDevice:
    assert isinstance(ctap.device, CtapHidDevice)
    return ctap.device


def algorithm_name(number: int) -> str:
    return ALGORITHMS[number].name if number in ALGORITHMS else f"COSE {number}"


def when_waiting(person: Person, sentence: str) -> Callable[[int], None]:
    """Make an ``on_keepalive`` that says the sentence once, when the key waits for its owner."""
    unsaid = [Wanted(sentence)]

    def on_keepalive(status: int) -> None:
        if status == STATUS.UPNEEDED and unsaid:
            person.tell(unsaid.pop())

    return on_keepalive


def announcing(ctap: Ctap2, person: Person, sentence: str) -> Ctap2:
    """Say the sentence at each wait, for those of python-fido2's classes that expect no touch."""

    def send_cbor(command: int, data: Any = None, **_: Any) -> Any:
        return ctap.send_cbor(command, data, on_keepalive=when_waiting(person, sentence))

    copied = copy.copy(ctap)
    copied.send_cbor = send_cbor  # type: ignore[method-assign, assignment]
    return copied
