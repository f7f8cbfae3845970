"""Defines a finding, which is one line of the doctor's report."""

from collections.abc import Iterator
from typing import NamedTuple

from qey.host.client.failures import Remark, Remedy, remark_of
from qey.host.terminal import harmless
from qey.host.terminal.wording import in_words
from qey.shared.advice import after_blocked_pin
from qey.shared.health import Health
from qey.shared.modes import TPM
from qey.shared.words import counted


class Finding(NamedTuple):
    ok: bool
    part: str
    said: Remark
    udp_port: int | None = None  # which a remedy's command then names
    title: str = ""  # which sums up a problem

    @property
    def is_problem(self) -> bool:
        """Say whether the owner has something to do, even if nothing has failed."""
        return not self.ok or bool(self.title or self.said.remedy)

    @property
    def remark(self) -> Remark:
        """Give all that there is to say. A fault's words stand without its title."""
        return self.said.after(f"{self.title}.") if self.ok and self.title else self.said

    @property
    def text(self) -> str:
        return in_words(self.remark, self.udp_port)

    def __str__(self) -> str:
        verdict = "FAIL" if not self.ok else "todo" if self.title else "ok"
        return f"{verdict:<5} {self.part:<11} {harmless(self.text)}"


def fine(part: str, state: str | Remark) -> Finding:
    return Finding(True, part, remark_of(state))


def due(part: str, title: str, said: Remark) -> Finding:
    """Describe what leaves the key working, but not safe."""
    return Finding(True, part, said, title=title)


def fault(part: str, cause_and_remedy: str | Remark, title: str = "") -> Finding:
    return Finding(False, part, remark_of(cause_and_remedy), title=title)


def store_findings(health: Health) -> Iterator[Finding]:
    device_key = "a device key" if health.device_key else "no device key"
    yield fine("store", f'{health.held}, protect = "{health.protect}", {device_key}')
    yield from (fault("store", problem) for problem in health.problems)


def tpm_finding(chip: str, tries: int) -> Finding:
    if tries == 0:
        return fault(
            "tpm",
            Remark(f"{chip}: {after_blocked_pin(TPM, always_uv=True)}", Remedy.RESET_PIN),
        )
    return fine("tpm", f"{chip}; {counted(tries, 'try', 'tries')} left")
