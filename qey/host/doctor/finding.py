"""One line of the doctor's report."""

from collections.abc import Iterator
from typing import NamedTuple

from qey.host.terminal import harmless
from qey.shared.advice import after_blocked_pin
from qey.shared.health import Health
from qey.shared.modes import TPM
from qey.shared.words import counted


class Finding(NamedTuple):
    ok: bool
    part: str
    text: str

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAIL':<5} {self.part:<11} {harmless(self.text)}"


def fine(part: str, state: str) -> Finding:
    return Finding(True, part, state)


def fault(part: str, cause_and_remedy: str) -> Finding:
    return Finding(False, part, cause_and_remedy)


def store_findings(health: Health) -> Iterator[Finding]:
    device_key = "a device key" if health.device_key else "no device key"
    yield fine("store", f'{health.held}, protect = "{health.protect}", {device_key}')
    yield from (fault("store", problem) for problem in health.problems)


def tpm_finding(chip: str, tries: int) -> Finding:
    if tries == 0:
        return fault("tpm", f"{chip}: {after_blocked_pin(TPM, always_uv=True)}")
    return fine("tpm", f"{chip}; {counted(tries, 'try', 'tries')} left")
