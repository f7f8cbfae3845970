"""Running the benchmarks as their users do, and reading what they print."""

import csv
import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def python(*arguments, typed=""):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, input=typed, capture_output=True, encoding="utf-8", cwd=ROOT, timeout=300
    )


def bench(*arguments, typed=""):
    return python("-m", "qey", "bench", *arguments, typed=typed)


def json_rows(path):
    document = json.loads(path.read_text())
    assert set(document) == {"machine", "rows"}
    return document["rows"]


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tables(text):
    """Each Markdown table, as a list of rows by heading."""
    found = []
    for paragraph in text.split("\n\n"):
        if paragraph.startswith("|"):
            headings, rule, *rows = (
                [cell.strip() for cell in line.strip("|").split("|")]
                for line in paragraph.splitlines()
            )
            assert all(set(cell) <= set("-:") for cell in rule)
            found.append([dict(zip(headings, row, strict=True)) for row in rows])
    return found


def refusal(result):
    """The last thing said by a command that failed cleanly."""
    assert result.returncode != 0
    assert result.stdout == ""
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]
