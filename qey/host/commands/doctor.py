"""Defines ``qey doctor``, which checks each part from card to cable, and says how to mend it."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from qey import config
from qey.crypto import engines, liboqs, selftest
from qey.errors import QeyError, cause
from qey.host.commands import target
from qey.host.doctor import pi, report, running, usb
from qey.host.doctor.finding import Finding, fault, fine, store_findings, tpm_finding
from qey.host.files.ownership import as_owner_of
from qey.host.terminal.person import session_for
from qey.shared.modes import MODES
from qey.shared.recovery_code import BackupRecipient
from qey.storage import health
from qey.storage.medium import disk
from qey.storage.medium.vital import VitalFiles
from qey.storage.secrets import tpm
from qey.storage.secrets.protection import read_device_key


def command(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    parser.add_argument(
        "--report",
        action="store_true",
        help="walk through the hardware checklist, and print a result to share",
    )
    parser.add_argument(
        "--test-button",
        action="store_true",
        help="also blink the LED and wait for a press; the key is stopped meanwhile",
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if target.is_running_key(args):
        if args.test_button:
            raise QeyError("Over USB, --report tests the button.")
        return (
            report.walk(session_for(args))
            if args.report
            else _print(usb.examine(session_for(args)))
        )
    if args.report:
        raise QeyError("--report checks a key that is plugged in; add --usb.")
    settings = config.from_arguments(args)
    settings = settings._replace(tpm=config.tpm_for_tools(args, settings))
    on_pi = settings.transport == "gadget" and args.state is None
    if on_pi or args.test_button:
        _require_root_on_linux()
    return _print(_findings(settings, on_pi, args.test_button))


def _print(findings: Iterable[Finding]) -> int:
    healthy = True
    for finding in findings:
        print(finding, flush=True)
        healthy &= finding.ok
    return 0 if healthy else 1


def _require_root_on_linux() -> None:
    emulated = "for a key that is plugged in add --usb, and for a store give --state DIR."
    if sys.platform != "linux":
        raise QeyError(f"Run this on the Pi itself; {emulated}")
    elif os.geteuid() != 0:
        raise QeyError(f"Checking the Pi needs sudo; {emulated}")


def _findings(settings: config.Settings, on_pi: bool, test_button: bool) -> Iterator[Finding]:
    if on_pi:
        root = Path("/")
        yield from (check(root) for check in pi.CHECKS)
        yield running.service()
        if running.is_active():
            yield pi.gadget(root)
        yield running.gpio(settings)
    yield from _store(settings, on_pi)
    if settings.recovery:
        yield _recovery(settings.recovery, settings.state)
    yield _engine(settings, on_pi)
    if test_button:
        yield running.button(settings)


def _store(settings: config.Settings, on_pi: bool) -> Iterator[Finding]:
    try:
        if on_pi:
            disk.require_durable(settings.state)
        store = health.examine(settings.state, read_device_key(settings.device_key))
    except (QeyError, OSError) as error:
        yield fault("store", cause(error))
    else:
        yield from store_findings(store)
        if MODES[store.protect].uses_tpm:
            yield _tpm(settings)


def _tpm(settings: config.Settings) -> Finding:
    try:
        vital = VitalFiles(settings.state, read_device_key(settings.device_key))
        return tpm_finding(*tpm.open_guard(vital, settings.tpm).examine())
    except QeyError as error:
        return fault("tpm", str(error))


def _recovery(path: Path, state: Path) -> Finding:
    try:
        with as_owner_of(state):
            BackupRecipient.read(path)
    except QeyError as error:
        return fault("recovery", str(error))
    return fine("recovery", str(path))


def _engine(settings: config.Settings, on_pi: bool) -> Finding:
    if on_pi:
        os.environ["OQS_INSTALL_PATH"] = liboqs.PREFIX_ON_A_PI  # qey.service looks nowhere else
    try:
        engine = engines.select(settings.engine)
        selftest.run_all(engine)
    except QeyError as error:
        return fault("engine", str(error))
    return fine("engine", f"{engine.name}, which passes its self-test")
