"""Write both locks anew: the newest versions that pyproject.toml allows, with hashes.

requirements.txt has what a Pi gets, and tools/release/requirements.txt has every dependency, for
the Windows zip. Only wheels are listed, so nothing is compiled.
"""

import hashlib
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Bookworm and Trixie: each one's Python, and the minor version of its C library.
SYSTEMS = {"3.11": 36, "3.13": 41}
MACHINES = ("aarch64", "x86_64")
# What the key needs, and then what its owner needs there: the doctor, a backup and a restore.
ON_A_PI = {"cbor2", "cryptography", "liboqs-python"}
ON_A_PI |= {"fido2", "platformdirs", "tabulate", "tqdm", "zxcvbn"}


def linux(python: str, machine: str) -> list[str]:
    glibc = ["2014", *(f"_2_{minor}" for minor in range(17, SYSTEMS[python] + 1))]
    return [f"manylinux{version}_{machine}" for version in glibc]


def download(arguments: list[str], python: str, platforms: list[str], directory: Path) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={directory}"]
    pip += ["--disable-pip-version-check", "--only-binary=:all:", f"--python-version={python}"]
    pip += [f"--platform={platform}" for platform in platforms]
    subprocess.run([*pip, *arguments], check=True)


def lock(path: Path, holder: str, wanted: list[str], targets: list[tuple[str, list[str]]]) -> None:
    """Pin the wanted packages and their own dependencies, for each Python and its platforms."""
    pins = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for python, platforms in targets:
            download(wanted, python, platforms, Path(scratch))
        for wheel in sorted(Path(scratch).iterdir()):
            name, version = wheel.name.lower().split("-")[:2]
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            pins[f"{name.replace('_', '-')}=={version}"].append(f"--hash=sha256:{digest}")
    lines = (" \\\n    ".join([pin, *hashes]) + "\n" for pin, hashes in sorted(pins.items()))
    heading = f"# What {holder} gets. Written by 'python install/lock.py'.\n"
    path.write_text(heading + "".join(lines))


def main() -> None:
    project = tomllib.loads((HERE.parent / "pyproject.toml").read_text())
    everything = project["project"]["dependencies"]
    for_a_pi = [each for each in everything if re.split(r"[^\w-]", each)[0] in ON_A_PI]
    for_a_pi += project["build-system"]["requires"]
    pis = [(python, linux(python, machine)) for python in SYSTEMS for machine in MACHINES]
    lock(HERE / "requirements.txt", "a Pi", for_a_pi, pis)
    windows = [("3.13", ["win_amd64"])]
    lock(HERE.parent / "tools/release/requirements.txt", "the Windows zip", everything, windows)


if __name__ == "__main__":
    main()
