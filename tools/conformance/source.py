"""Fetches python-fido2's source package, which alone holds its tests."""

import hashlib
import subprocess
import sys
import tarfile
from pathlib import Path

from qey.errors import QeyError

VERSION = "2.3.0"
SHA256 = "59e49df81d8f471966648e694be02f21a7ca2e4eb2fac3a03da6db8c54aa56d8"
CACHE = Path(__file__).parents[2] / ".cache"


def download() -> Path:
    archive = CACHE / f"fido2-{VERSION}.tar.gz"
    if not archive.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(CACHE)]
        if subprocess.call([*pip, "--no-deps", "--no-binary", "fido2", f"fido2=={VERSION}"]):
            raise QeyError(f"pip could not download the source package of fido2 {VERSION}.")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != SHA256:
        raise QeyError(f"{archive} is not the published package; delete it and try again.")
    return archive


def unpack_tests(archive: Path, root: Path) -> None:
    with tarfile.open(archive) as package:
        for member in package:
            name = Path(member.name).relative_to(f"fido2-{VERSION}")
            if name.parts[:1] == ("tests",) and (content := package.extractfile(member)):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content.read())
    (root / "pytest.ini").touch()
