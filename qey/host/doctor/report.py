"""``qey doctor --usb --report``: the hardware checklist, step by step. It stores nothing."""

import contextlib
import datetime
import os
import platform
import sys
import time
from collections.abc import Callable

from fido2.attestation import PackedAttestation
from fido2.attestation.base import InvalidAttestation
from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client.access import PERMISSION, has_pin
from qey.host.client.connection import NoKey
from qey.host.client.session import KeyLost, device_of
from qey.host.doctor import usb
from qey.host.terminal import markdown_table, read_line, tell
from qey.host.terminal.dialogue import connected, pin_session

_PASSED, _FAILED, _SKIPPED = "ok", "FAIL", "not tried"
_NOTHING_IS_KEPT_FOR = ".dummy"
_ML_DSA_87 = -50
_PATIENCE = 180.0

_Result = tuple[str, str]

# What only the owner can see, or has tried before.
_QUESTIONS = {
    "LED": "Is the LED steadily lit, and did it blink while the key waited for you?",
    "held button": "If you hold the button before a sign-in, does the key wait for a new press?",
    "hub": "Does it start in an unpowered hub?",
    "sleep": "Does a sign-in work after the computer has slept with the key plugged in?",
    "pulled plug": "After you have pulled the plug many times, do all passkeys still work?",
    "browser": "Do a registration and a sign-in work in this computer's browser?",
    "browser ML-DSA": "Does ML-DSA work in that browser, on the page of 'qey rp'?",
    "card reader": "Does this computer show the card's boot drive, without formatting it?",
}
_ANSWERS = {"y": _PASSED, "yes": _PASSED, "n": _FAILED, "no": _FAILED}


def walk(udp_port: int | None) -> int:
    rows = [
        (each.part, _PASSED if each.ok else _FAILED, each.text) for each in usb.examine(udp_port)
    ]
    tell("Answer y or n, or just press Enter to skip a step.")
    for name, question, step in [
        ("button", "Test the button?", _button),
        ("longest reply", "Test the longest reply? It takes a touch, and the PIN.", _long_reply),
        ("plug-in", "Time a plug-in?", _plug_in),
    ]:
        rows.append(
            (name, *(_try(step, udp_port) if _ask(question) == _PASSED else (_SKIPPED, "")))
        )
    rows += [(name, _ask(question), question) for name, question in _QUESTIONS.items()]

    link = "USB" if udp_port is None else "UDP, emulated"
    print(
        f"Qey hardware report, {datetime.date.today()}: {platform.platform(terse=True)}, {link}\n"
    )
    print(markdown_table(("Check", "Result", "Detail"), rows))
    return 1 if any(result == _FAILED for _, result, _ in rows) else 0


def _ask(question: str) -> str:
    tell(f"{question} [y/n] ", end="" if sys.stdin.isatty() else "\n")
    return _ANSWERS.get(_line().strip().lower(), _SKIPPED)


def _line() -> str:
    return read_line().decode("utf-8-sig", errors="replace")


def _try(step: Callable[[int | None], str], udp_port: int | None) -> _Result:
    try:
        return _PASSED, step(udp_port)
    except QeyError as error:
        tell(str(error))
        return _FAILED, str(error)


def _button(udp_port: int | None) -> str:
    with connected(udp_port) as ctap:
        tell("Press the key's button.")
        ctap.selection()
    return "a press was seen"


def _long_reply(udp_port: int | None) -> str:
    """A registration for the RP id by which browsers ask for a mere touch."""
    challenge, rp_id = os.urandom(32), _NOTHING_IS_KEPT_FOR
    with connected(udp_port) as ctap:
        param, protocol, pin = _pin_proof(ctap, challenge)
        tell("Press the key's button.")
        made = ctap.make_credential(
            challenge,
            {"id": rp_id},
            {"id": b"doctor"},
            [{"type": "public-key", "alg": _ML_DSA_87}],
            pin_uv_param=param,
            pin_uv_protocol=protocol,
        )
    try:
        PackedAttestation().verify(made.att_stmt, made.auth_data, challenge)
    except InvalidAttestation:
        raise QeyError("The ML-DSA-87 signature does not verify.") from None
    return f"an ML-DSA-87 registration arrived whole and verifies{pin}"


def _pin_proof(ctap: Ctap2, challenge: bytes) -> tuple[bytes | None, int | None, str]:
    if not has_pin(ctap):
        return None, None, ""
    session = pin_session(ctap)
    session.token(PERMISSION.MAKE_CREDENTIAL, _NOTHING_IS_KEPT_FOR)  # this one includes the typing
    start = time.monotonic()
    proof = session.token(PERMISSION.MAKE_CREDENTIAL, _NOTHING_IS_KEPT_FOR).proof(challenge)
    took = f"; checking the PIN takes {time.monotonic() - start:.1f} s"
    return proof["pin_uv_param"], proof["pin_uv_protocol"], took


def _plug_in(udp_port: int | None) -> str:
    tell("Unplug the key.")
    _await(udp_port, present=False)
    tell("Press Enter at the moment that you plug it in again.")
    _line()
    start = time.monotonic()
    _await(udp_port, present=True)
    return f"{time.monotonic() - start:.1f} s from power to the first answer"


def _await(udp_port: int | None, *, present: bool) -> None:
    deadline = time.monotonic() + _PATIENCE
    while _answers(udp_port) != present:
        if time.monotonic() > deadline:
            raise QeyError("The key did not come back." if present else "It was not unplugged.")
        time.sleep(0.1)


def _answers(udp_port: int | None) -> bool:
    with contextlib.suppress(NoKey, KeyLost), connected(udp_port) as ctap:
        device_of(ctap).ping()
        return True
    return False
