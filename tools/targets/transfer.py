"""Measures the time and memory of a backup and its restore, through the key's own commands."""

import contextlib
import io
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from fido2.ctap2 import CredentialManagement

from qey import cli
from qey.errors import QeyError
from qey.host.client.emulator import Emulator
from qey.host.client.pin import PERMISSION
from qey.host.terminal import progress
from qey.shared.recovery_code import RecoveryCode
from tools.targets import resources, stores
from tools.targets.launch import emulator
from tools.targets.result import LINEAR, Result
from tools.targets.stores import PIN, Filled

_MIB_ABOVE_USUAL = 64


class _Cost(NamedTuple):
    seconds: float
    peak_mib: float | None
    usual_mib: float | None


def measure(directory: Path, passkeys: int, rounds: int) -> Iterator[Result]:
    fewer = passkeys // 10
    for protect in ("file", "pin"):
        small, large = (stores.with_pin(directory, count, protect) for count in (fewer, passkeys))
        runs = [
            (_move(directory, small, protect), _move(directory, large, protect))
            for _ in progress(f"Backup and restore in {protect} mode", rounds)
        ]
        for way in ("Backup", "Restore"):
            case = f"{way} in {protect} mode"
            few = statistics.median(run[way].seconds for run, _ in runs)
            many = statistics.median(run[way].seconds for _, run in runs)
            name = f"{case}, per passkey, {passkeys:,} / {fewer:,}"
            detail = f"{many:.2f} s against {few:.2f} s in all"
            yield Result(name, (many / passkeys) / (few / fewer), LINEAR, detail)
            name = f"{case}, MiB above usual at {passkeys:,}"
            yield _memory(name, [run[way] for _, run in runs])


def _memory(name: str, costs: list[_Cost]) -> Result:
    peaks = [(each.peak_mib, each.usual_mib) for each in costs if each.peak_mib and each.usual_mib]
    if not peaks:
        return Result(name, None, _MIB_ABOVE_USUAL, resources.NEEDS_LINUX)
    peak, usual = max(peaks)
    return Result(name, peak - usual, _MIB_ABOVE_USUAL, f"peak {peak:.1f} against {usual:.1f}")


def _move(directory: Path, store: Filled, protect: str) -> dict[str, _Cost]:
    code, card_file = RecoveryCode.new(), directory / "recovery"
    backup, replacement = directory / "backup", directory / "replacement"
    card_file.write_bytes(code.recipient().encode())
    flags = ("--protect", protect, "--recovery", str(card_file))

    with emulator(store.state, *flags) as key:
        _use(key, store)
        usual = resources.peak_mib(key)
        seconds = _qey("backup", backup, key, typed=f"{PIN}\n")
        saving = _Cost(seconds, resources.peak_mib(key), usual)
    with emulator(replacement, *flags) as key:
        seconds = _qey("restore", backup, key, typed=f"{code}\n{PIN}\n")
        restoring = _Cost(seconds, resources.peak_mib(key), usual)
        _use(key, store)
    backup.unlink()
    shutil.rmtree(replacement)
    return {"Backup": saving, "Restore": restoring}


def _use(key: Emulator, store: Filled) -> None:
    """Give the PIN, count the passkeys and sign in with the last, which fails if any was lost."""
    session = stores.session_with(key.connect())
    manager = CredentialManagement(session.ctap, *session.token(PERMISSION.CREDENTIAL_MGMT))
    held = manager.get_metadata()[CredentialManagement.RESULT.EXISTING_CRED_COUNT]
    if held != len(store.passkeys):
        raise QeyError(f"The key holds {held:,} of its {len(store.passkeys):,} passkeys.")
    rp_id, challenge = store.passkeys[-1].rp_id, bytes(32)
    proof = session.token(PERMISSION.GET_ASSERTION, rp_id).proof(challenge)
    session.ctap.get_assertion(rp_id, challenge, **proof)


def _qey(command: str, file: Path, key: Emulator, typed: str) -> float:
    """Run a command, and return the seconds that it took.

    It runs in this process, as Python's start would blur the ratio.
    """
    said = io.StringIO()
    with (
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode()))),
        contextlib.redirect_stdout(said),
        contextlib.redirect_stderr(said),
    ):
        start = time.perf_counter()
        status = cli.main([command, str(file), "--udp", str(key.port)])
        seconds = time.perf_counter() - start
    if status != 0:
        raise QeyError(f"The {command} failed: {said.getvalue().splitlines()[-1]}")
    return seconds
