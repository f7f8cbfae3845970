"""One measured figure, and its limit."""

from typing import NamedTuple


class Result(NamedTuple):
    name: str
    value: float | None  # None: this machine cannot measure it, and ``detail`` says why
    limit: float | None  # None: for information only
    detail: str

    @property
    def passes(self) -> bool:
        return self.limit is None or (self.value is not None and self.value <= self.limit)

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        if self.limit is None:
            return ""
        return "yes" if self.passes else "NO"


def ratio(name: str, seconds: float, yardstick: float, limit: float | None) -> Result:
    detail = f"{seconds * 1000:.3f} ms against {yardstick * 1000:.3f} ms"
    return Result(name, seconds / yardstick, limit, detail)
