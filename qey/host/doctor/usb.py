"""``qey doctor --usb``: what a running key says of itself, and what its host can measure."""

import statistics
import time
from collections.abc import Iterator

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.hid.framing import FIRST_PAYLOAD, NEXT_PAYLOAD
from qey.host.client import libccid, status, vendor
from qey.host.client.session import device_of
from qey.host.doctor.finding import Finding, fault, fine, store_findings, tpm_finding
from qey.host.terminal.dialogue import connected
from qey.shared.wire import Subcommand

_PING_REPORTS, _PINGS = 30, 9


def examine(udp_port: int | None) -> list[Finding]:
    with connected(udp_port) as ctap:
        return list(findings(ctap, udp_port))


def findings(ctap: Ctap2, udp_port: int | None) -> Iterator[Finding]:
    state = status.of_qey(ctap, Subcommand.diagnose)
    left = status.pin_tries(ctap) if state.mode else None
    tries = left[0] if left else None
    yield fine("version", f"Qey {state.version}")
    if state.kernel:
        yield fine("kernel", state.kernel)
    if (seconds := state.ready_after) is not None:
        yield fine("boot", f"ready {seconds:.1f} s after it started, not counting a Pi's firmware")
    if state.fault:
        yield fault("key", f"It is out of order, and signs nothing. {state.fault}")
    if state.engine:
        yield fine("engine", f"{state.engine}, which passed its self-test")
    if state.health:
        yield from store_findings(state.health)
    yield from (fault("store", problem) for problem in state.problems)
    if state.needs_new_pin:
        yield fine("seal", status.NEEDS_NEW_PIN)
    if state.tpm and tries is not None and "tpm" not in state.troubles:
        yield tpm_finding(state.tpm, tries)
    yield from (fault(*trouble) for trouble in state.troubles.items())
    if state.smart_card and "smart card" not in state.troubles:
        yield _smart_card(ctap, state)
    if state.mode:
        yield _backup(state, tries, udp_port)
    yield fine("pace", f"{_pace(ctap):.2f} ms a report, there and back; USB's best is 1 ms")


def _backup(state: status.Status, tries: int | None, udp_port: int | None) -> Finding:
    last = f"last backup: {state.last_backup}"
    if not state.has_recovery:
        return fault("backup", f"It cannot be backed up ({last}). {state.without_code}")
    if tries is None:
        return fault("backup", f"It cannot be backed up, since it cannot check its PIN ({last}).")
    if tries == 0:
        return fault("backup", f"It cannot be backed up, since its PIN is blocked ({last}).")
    hint = "" if state.backed_up else f"; run: {vendor.backup_command(udp_port)}"
    return fine("backup", f"a recovery code; {last}{hint}")


def _smart_card(ctap: Ctap2, state: status.Status) -> Finding:
    usb_id = libccid.UsbId.of(ctap)
    try:
        missing = usb_id and libccid.missing_step(usb_id)
    except QeyError as error:
        missing = str(error)
    if missing:
        return fault("smart card", missing)
    said = "on" if state.has_smart_card else "on from the next plug-in"
    unfit = "; OpenPGP keys need a new PIN of 8 characters or more"
    return fine("smart card", said + unfit * (not state.can_hold_openpgp_keys))


def _pace(ctap: Ctap2) -> float:
    """The median time of a long ping beyond that of a short one, for each further report."""

    def ping(reports: int) -> float:
        message = bytes(FIRST_PAYLOAD + (reports - 1) * NEXT_PAYLOAD)
        start = time.perf_counter()
        device_of(ctap).ping(message)
        return time.perf_counter() - start

    extra = statistics.median(ping(_PING_REPORTS) - ping(1) for _ in range(_PINGS))
    return max(extra, 0.0) * 1000 / (2 * (_PING_REPORTS - 1))
