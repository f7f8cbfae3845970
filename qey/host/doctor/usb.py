"""Checks what a running key says of itself, and what its host can measure.

This is ``qey doctor --usb``.
"""

import statistics
import time
from collections.abc import Iterator

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.hid.framing import FIRST_PAYLOAD, NEXT_PAYLOAD
from qey.host.backup import wording
from qey.host.client import libccid, status
from qey.host.client.failures import Remark, Remedy, remark_of
from qey.host.client.features import device_of
from qey.host.client.session import Session
from qey.host.doctor import safety
from qey.host.doctor.finding import Finding, due, fault, fine, store_findings, tpm_finding
from qey.host.folders.standing import Standing
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from qey.shared.vendor.status import Status

BACKUP_DUE = "A backup is due"

_FRESH_SECRET = (
    " If you no longer use that twin, change this key to a weaker protection and back, which gives "
    "it a fresh secret."
)
_PING_REPORTS, _PINGS = 30, 9


def examine(session: Session) -> list[Finding]:
    with session:
        found = [each._replace(udp_port=session.udp_port) for each in findings(session)]
        pace = f"{_pace(session.ctap):.2f} ms a report, there and back; USB's best is 1 ms"
    return [*found, fine("pace", pace)]


def findings(session: Session) -> Iterator[Finding]:
    """Judge a key. The manager's Home takes its verdict from here too."""
    ctap, diagnosis = session.ctap, session.call(table.DIAGNOSE, Nothing())
    state, troubles = diagnosis.status, diagnosis.troubles
    left = status.pin_tries(ctap) if state.mode else None
    tries = left[0] if left else None
    yield fine("version", f"Qey {state.version}")
    if state.kernel:
        yield fine("kernel", state.kernel)
    if state.milliseconds_to_ready is not None:
        seconds = state.milliseconds_to_ready / 1000
        yield fine("boot", f"ready {seconds:.1f} s after it started, not counting a Pi's firmware")
    if state.fault:
        yield fault("key", f"It is out of order, and signs nothing. {state.fault}")
    if diagnosis.engine:
        yield fine("engine", diagnosis.engine)
    is_in_use = bool(state.mode and not state.empty and not state.fault)
    if health := diagnosis.health:
        # The PIN's own finding says that, with its remedy.
        others = [it for it in health.problems if not (is_in_use and "PIN is blocked" in it)]
        yield from store_findings(health._replace(problems=others))
    yield from (fault("store", problem) for problem in diagnosis.problems)
    standing = Standing(state)
    if weaker := standing.weaker_twin:
        because = f"That is because {weaker}." + _FRESH_SECRET * (not standing.weaker_twins)
        why = Remark(because, Remedy.PROTECT_TWIN, (state.mode and state.mode.name,))
        yield due("seal", "It is sealed only in part", why)
    if is_in_use:
        yield from safety.pin_findings(session, state)
    if is_in_use and state.revision is not None:
        yield from safety.seal_findings(session, state)
    if state.tpm and tries and "tpm" not in troubles:
        yield tpm_finding(state.tpm, tries)
    yield from (fault(*trouble) for trouble in troubles.items())
    if state.smart_card and "smart card" not in troubles:
        yield _smart_card(ctap, state)
    if state.mode:
        yield _backup(state, standing, tries)
        yield from (due("backup", *each) for each in wording.titled(state, standing))


def _backup(state: Status, standing: Standing, tries: int | None) -> Finding:
    last = f"last backup: {standing.last_backup}"
    if not state.has_recovery:
        return fault(
            "backup", status.without_recovery_code(state).after(f"It cannot be backed up ({last}).")
        )
    if tries is None:
        return fault("backup", f"It cannot be backed up, since it cannot check its PIN ({last}).")
    if tries == 0:
        blocked = f"It cannot be backed up until its blocked PIN is replaced ({last})."
        return fault("backup", Remark(blocked, Remedy.RESET_PIN))
    if standing.backed_up:
        return fine("backup", f"a recovery code; {last}")
    return due("backup", BACKUP_DUE, Remark(f"It has a recovery code; {last}", Remedy.BACK_UP))


def _smart_card(ctap: Ctap2, state: Status) -> Finding:
    usb_id = libccid.UsbId.of(ctap)
    try:
        missing = usb_id and libccid.missing_step(usb_id)
    except QeyError as error:
        missing = remark_of(error)
    if missing:
        return fault("smart card", missing)
    said = "on" if state.has_smart_card else "on from the next plug-in"
    unfit = "; OpenPGP keys need a new PIN of 8 characters or more"
    return fine("smart card", said + unfit * (not state.can_hold_openpgp_keys))


def _pace(ctap: Ctap2) -> float:
    """Measure what each further report adds to a ping, as the median of several."""

    def ping(reports: int) -> float:
        message = bytes(FIRST_PAYLOAD + (reports - 1) * NEXT_PAYLOAD)
        start = time.perf_counter()
        device_of(ctap).ping(message)
        return time.perf_counter() - start

    extra = statistics.median(ping(_PING_REPORTS) - ping(1) for _ in range(_PINGS))
    return max(extra, 0.0) * 1000 / (2 * (_PING_REPORTS - 1))
