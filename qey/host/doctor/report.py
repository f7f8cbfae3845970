"""Walks through the hardware checklist, for ``qey doctor --usb --report``. It stores nothing."""

import contextlib
import datetime
import os
import platform
import sys
import time
from collections.abc import Callable

from fido2.attestation import PackedAttestation
from fido2.attestation.base import InvalidAttestation

from qey.errors import QeyError
from qey.host.client.failures import KeyLost, NoKey
from qey.host.client.features import device_of, has_pin
from qey.host.client.pin import PERMISSION
from qey.host.client.session import Session
from qey.host.doctor import usb
from qey.host.terminal import markdown_table, read_line, tell
from qey.host.terminal.wording import in_words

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


def walk(session: Session) -> int:
    rows = [
        (each.part, _PASSED if each.ok else _FAILED, each.text) for each in usb.examine(session)
    ]
    tell("Answer y or n, or just press Enter to skip a step.")
    for name, question, step in [
        ("button", "Test the button?", _button),
        ("longest reply", "Test the longest reply? It takes a touch, and the PIN.", _long_reply),
        ("plug-in", "Time a plug-in?", _plug_in),
    ]:
        rows.append((name, *(_try(step, session) if _ask(question) == _PASSED else (_SKIPPED, ""))))
    rows += [(name, _ask(question), question) for name, question in _QUESTIONS.items()]

    link = "USB" if session.udp_port is None else "UDP, emulated"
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


def _try(step: Callable[[Session], str], session: Session) -> _Result:
    try:
        return _PASSED, step(session)
    except QeyError as error:
        tell(in_words(error))
        return _FAILED, in_words(error)


def _button(session: Session) -> str:
    with session:
        tell("Press the key's button.")
        session.ctap.selection()
    return "a press was seen"


def _long_reply(session: Session) -> str:
    """Register for the RP id by which browsers ask for a mere touch."""
    challenge, rp_id = os.urandom(32), _NOTHING_IS_KEPT_FOR
    with session:
        param, protocol, pin = _pin_proof(session, challenge)
        tell("Press the key's button.")
        made = session.ctap.make_credential(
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


def _pin_proof(session: Session, challenge: bytes) -> tuple[bytes | None, int | None, str]:
    if not has_pin(session.ctap):
        return None, None, ""
    session.token(PERMISSION.MAKE_CREDENTIAL, _NOTHING_IS_KEPT_FOR)  # this one includes the typing
    start = time.monotonic()
    proof = session.token(PERMISSION.MAKE_CREDENTIAL, _NOTHING_IS_KEPT_FOR).proof(challenge)
    took = f"; checking the PIN takes {time.monotonic() - start:.1f} s"
    return proof["pin_uv_param"], proof["pin_uv_protocol"], took


def _plug_in(session: Session) -> str:
    tell("Unplug the key.")
    _await(session, present=False)
    tell("Press Enter at the moment that you plug it in again.")
    _line()
    start = time.monotonic()
    _await(session, present=True)
    return f"{time.monotonic() - start:.1f} s from power to the first answer"


def _await(session: Session, *, present: bool) -> None:
    deadline = time.monotonic() + _PATIENCE
    while _answers(session) != present:
        if time.monotonic() > deadline:
            raise QeyError("The key did not come back." if present else "It was not unplugged.")
        time.sleep(0.1)


def _answers(session: Session) -> bool:
    with contextlib.suppress(NoKey, KeyLost), session:
        device_of(session.ctap).ping()
        return True
    return False
