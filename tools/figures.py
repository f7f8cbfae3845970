"""Measures this machine, and writes docs/figures.md and its charts.

Run it as ``python -m tools.figures``.
"""

import subprocess
import sys
from pathlib import Path

from qey.host.client.emulator import Emulator

DOCS = Path(__file__).parents[1] / "docs"
_ALGORITHMS = ("ES256", "ML-DSA-44", "ML-DSA-65")
_INTRODUCTION = """\
# Figures

`python -m tools.figures` writes this page. [Benchmarks](benchmarks.md) gives the methods. Times are
in ms. The paper's figures are from a Pi Zero 2 W, and ours from the machine that each one names.
A small difference between two times may be noise, so do not rank by it. When you run
`qey bench paper`, it lists the differences in its table that are smaller than the noise."""


def _section(
    title: str, *arguments: str, chart: str | None = None, with_notes: bool = False
) -> str:
    picture = ["--chart", str(DOCS / "images" / chart)] if chart else []
    command = [sys.executable, "-m", *arguments, *picture]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    heading, table, *notes = output.strip().split("\n\n")
    output = "\n\n".join([heading, table, *(notes if with_notes else ())])
    link = f"\n\n![The chart of {title}](images/{chart})" if chart else ""
    return f"## `{title}`\n\n{output.strip()}{link}"


def main() -> None:
    sections = [
        _section("make bench", "tools.targets", chart="ratios.png", with_notes=True),
        _section("qey bench paper", "qey", "bench", "paper"),
    ]
    with Emulator(None, "--engine", "cryptography") as key:
        flags = [f"--udp={key.port}", "--registrations=30"]
        flags += [f"--algorithm={name}" for name in _ALGORITHMS]
        sections.append(_section("qey bench device", "qey", "bench", "device", *flags))
    sections.append(_section("qey bench schemes", "qey", "bench", "schemes", chart="schemes.png"))
    for name in ("tls", "fast-verify"):
        sections.append(_section(f"qey bench {name}", "qey", "bench", name, with_notes=True))
    text = "\n\n".join([_INTRODUCTION, *sections]) + "\n"
    (DOCS / "figures.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
