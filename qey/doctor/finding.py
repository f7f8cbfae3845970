"""One line of the doctor's report."""

from typing import NamedTuple


class Finding(NamedTuple):
    ok: bool
    part: str
    text: str

    def __str__(self) -> str:
        return f"{'ok' if self.ok else 'FAIL':<5} {self.part:<11} {self.text}"


def fine(part: str, state: str) -> Finding:
    return Finding(True, part, state)


def fault(part: str, cause_and_remedy: str) -> Finding:
    return Finding(False, part, cause_and_remedy)
