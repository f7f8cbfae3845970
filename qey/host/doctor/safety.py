"""Checks that a key in use has a PIN that works, and that the PIN seals all that it holds."""

from collections.abc import Iterator

from qey.host.client import status
from qey.host.client.failures import Remark, Remedy
from qey.host.client.features import has_pin
from qey.host.client.refusals import after_blocked_pin
from qey.host.client.session import Session
from qey.host.doctor.finding import Finding, due, fault
from qey.shared.kinds import AGE, SSH, Purpose
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from qey.shared.vendor.status import Status
from qey.shared.words import counted

_FEW_TRIES = 3
# For each kind, the command whose list marks it, if any, and how to get a sealed one in its place.
_TO_SEAL = {
    Purpose.SIGN_IN: ("passkeys", "Register again at the site, and remove the old passkey there."),
    SSH: ("ssh", "Give your servers a new key, and delete the old one."),
    AGE: ("age", "Encrypt your files to a new key, and only then delete the old one."),
    Purpose.OTP: ("otp", "Have the site make a new secret, and delete the old account."),
    Purpose.CHALLENGE: (
        None,
        "Give its database a new secret in the other slot, and only then delete the old one.",
    ),
    Purpose.OPENPGP: (None, "Decrypt what needs the old key, and only then make a new one."),
}


def pin_findings(session: Session, state: Status) -> Iterator[Finding]:
    pin, tries = status.pin_state(session.ctap)
    left = f"{counted(tries or 0, 'try is', 'tries are')} left"
    if pin == "not_set":
        risk = "Whoever finds this key, or copies its card, can sign in as you."
        yield due("pin", "The key has no PIN", Remark(risk, Remedy.SET_PIN))
    elif pin == "blocked":
        yield fault("pin", after_blocked_pin(session.ctap), "The PIN is blocked")
    elif pin == "needs_replug":
        replug = Remark(f"Unplug the key and plug it in to try again; {left}.")
        yield due("pin", "The PIN was wrong three times", replug)
    elif pin == "must_change" or state.needs_new_pin:
        why = "It seals nothing until then." if state.needs_new_pin else "It asks for one."
        yield due("pin", "The key needs a new PIN", Remark(why, Remedy.CHANGE_PIN))
    elif tries is not None and tries <= _FEW_TRIES:
        restored = Remark(f"Only {left}, and the right PIN restores them all.", Remedy.UNLOCK)
        yield due("pin", "The PIN is nearly blocked", restored)


def seal_findings(session: Session, state: Status) -> Iterator[Finding]:
    """Count what was made before the key had the PIN or the protection that it has now."""
    if not has_pin(session.ctap) or state.needs_new_pin:  # the PIN's finding covers everything
        return
    held = session.call(table.COUNT_UNSEALED, Nothing()).held
    if held is None:
        unknown = Remark("A locked key cannot tell whether it holds any such thing.", Remedy.UNLOCK)
        yield due("seal", "What was made before this protection may not be sealed", unknown)
        return
    for kind, (command, how) in _TO_SEAL.items():
        if count := held.of(kind):
            some = counted(count, f"{kind.noun} is", f"{kind.noun}s are")
            risk = f"A copy of the card may give that away without the PIN. {how}"
            said = Remark(risk, Remedy.SEE_UNSEALED, (command,)) if command else Remark(risk)
            yield due("seal", f"{some} not sealed", said)
