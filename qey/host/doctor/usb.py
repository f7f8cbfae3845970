"""``qey doctor --usb``: what a running key says of itself, and what its host can measure."""

import statistics
import time
from collections.abc import Iterator

from fido2.ctap import CtapError
from fido2.ctap2 import ClientPin, Ctap2

from qey.hid.framing import FIRST_PAYLOAD, NEXT_PAYLOAD
from qey.host.client import vendor
from qey.host.client.session import device_of
from qey.host.dialogue import connected
from qey.host.doctor.finding import Finding, fault, fine, store_findings, tpm_finding
from qey.shared.wire import Response, Subcommand

_PING_REPORTS, _PINGS = 30, 9


def examine(udp_port: int | None) -> list[Finding]:
    with connected(udp_port) as ctap:
        return list(findings(ctap, udp_port))


def findings(ctap: Ctap2, udp_port: int | None) -> Iterator[Finding]:
    state = vendor.status(ctap, Subcommand.diagnose)
    tries = _tries(ctap)
    yield fine("version", f"Qey {state[Response.version]}")
    if Response.kernel in state:
        yield fine("kernel", state[Response.kernel])
    if Response.millisecondsToReady in state:
        seconds = state[Response.millisecondsToReady] / 1000
        yield fine("boot", f"ready {seconds:.1f} s after it started, not counting a Pi's firmware")
    if Response.fault in state:
        yield fault("key", f"It is out of order, and signs nothing. {state[Response.fault]}")
    if Response.engine in state:
        yield fine("engine", f"{state[Response.engine]}, which passed its self-test")
    yield from _store(state)
    if vendor.needs_new_pin(ctap, state):
        yield fine("seal", vendor.NEEDS_NEW_PIN)
    if Response.tpm in state:
        chip = state[Response.tpm]
        yield (
            fault("tpm", f"{chip} has stopped answering.")
            if tries is None
            else tpm_finding(chip, tries)
        )
    yield from (fault(*trouble) for trouble in state.get(Response.troubles, {}).items())
    if Response.hasRecoveryFile in state:
        yield _backup(state, tries, udp_port)
    yield fine("pace", f"{_pace(ctap):.2f} ms a report, there and back; USB's best is 1 ms")


def _store(state: vendor.Reply) -> Iterator[Finding]:
    problems = state.get(Response.problems, [])
    if Response.passkeys in state:
        protection = state[Response.protect], state[Response.hasDeviceKey]
        yield from store_findings(vendor.held(state), *protection, problems)
    else:
        yield from (fault("store", problem) for problem in problems)


def _tries(ctap: Ctap2) -> int | None:
    """None if the key has no store, or its TPM does not answer."""
    try:
        return ClientPin(ctap).get_pin_retries()[0] if ctap.info.pin_uv_protocols else None
    except CtapError:
        return None


def _backup(state: vendor.Reply, tries: int | None, udp_port: int | None) -> Finding:
    last = f"last backup: {vendor.last_backup(state)}"
    if not state[Response.hasRecoveryFile]:
        return fault("backup", f"It cannot be backed up ({last}). {vendor.NO_RECOVERY_FILE}")
    if tries is None:
        return fault("backup", f"It cannot be backed up, since it cannot check its PIN ({last}).")
    if tries == 0:
        return fault("backup", f"It cannot be backed up, since its PIN is blocked ({last}).")
    hint = "" if vendor.is_backed_up(state) else f"; run: {vendor.backup_command(udp_port)}"
    return fine("backup", f"a recovery file; {last}{hint}")


def _pace(ctap: Ctap2) -> float:
    """The median time of a long ping beyond that of a short one, for each further report."""

    def ping(reports: int) -> float:
        message = bytes(FIRST_PAYLOAD + (reports - 1) * NEXT_PAYLOAD)
        start = time.perf_counter()
        device_of(ctap).ping(message)
        return time.perf_counter() - start

    extra = statistics.median(ping(_PING_REPORTS) - ping(1) for _ in range(_PINGS))
    return max(extra, 0.0) * 1000 / (2 * (_PING_REPORTS - 1))
