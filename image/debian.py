"""Fetches and checks Debian's packages with apt, whatever the machine itself runs."""

import os
import platform
from pathlib import Path
from typing import NamedTuple

from image.common import CACHE, BuildError, locked, run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SUITES = {"trixie": "debian", "trixie-security": "debian-security"}


class Package(NamedTuple):
    name: str
    version: str
    sha256: str
    file: Path

    def unpack(self, directory):
        """Extract the package's files, and run none of its scripts."""
        directory.mkdir(parents=True, exist_ok=True)
        run("dpkg-deb", "--extract", self.file, directory)


class Archive:
    def __init__(self, architecture):
        """The architecture "source" has the source packages."""
        kind = "deb-src" if architecture == "source" else "deb"
        self._home = home = CACHE / "apt" / architecture
        self._lock = home / "turn"  # apt fails, and does not wait, if another has its own lock
        for directory in ("lists/partial", "packages", "empty"):
            (home / directory).mkdir(parents=True, exist_ok=True)
        (home / "status").touch()
        sources = "".join(
            f"{kind} [signed-by={KEYRING}] {_server(suite)} {suite} main non-free-firmware\n"
            for suite in SUITES
        )
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
            "Dir::Cache": home,
            "Dir::Etc::Parts": home / "empty",
            "Dir::Etc::Preferences": home / "status",
            "Dir::Etc::PreferencesParts": home / "empty",
            "Dir::Etc::SourceList": home / "sources.list",
            "Dir::Etc::SourceParts": home / "empty",
            "Dir::State": home,
            "Dir::State::Status": home / "status",
        }
        with locked(self._lock):
            (home / "sources.list").write_text(sources)
            (home / "apt.conf").write_text("".join(f'{k} "{v}";\n' for k, v in settings.items()))
        self._apt("update", "--error-on=any")

    def fetch(self, *names):
        """Fetch the newest version of each package, and list them by name.

        apt fetches only what is not here yet.
        """
        self._apt("download", *names)
        packages = []
        for record in self._apt("show", "--no-all-versions", *names, tool="apt-cache").split(
            "\n\n"
        ):
            fields = dict(line.split(": ", 1) for line in record.splitlines() if ": " in line)
            if fields:
                name, version = fields["Package"], fields["Version"]
                stem = f"{name}_{version.replace(':', '%3a')}_{fields['Architecture']}"
                file = self._home / "packages" / f"{stem}.deb"
                packages.append(Package(name, version, fields["SHA256"], file))
        return sorted(packages)

    def unpack_source(self, name, directory):
        """Unpack the newest source package, with Debian's patches, and return its tree."""
        self._apt("source", name, directory=directory)
        return next(path for path in directory.iterdir() if path.is_dir())

    def with_dependencies(self, *names):
        plan = self._apt("install", "--simulate", *names).splitlines()
        return {line.split()[1] for line in plan if line.startswith("Inst ")}

    def _apt(self, *arguments, tool="apt-get", directory=None):
        directory, configuration = directory or self._home / "packages", self._home / "apt.conf"
        with locked(self._lock):
            return run(tool, *arguments, cwd=directory, APT_CONFIG=str(configuration))


def _server(suite):
    """Find the server for a suite.

    That is DEBIAN_MIRROR, or else the one from which this Debian machine gets the matching suite of
    its own release.
    """
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return f"{mirror.rstrip('/')}/{SUITES[suite]}"
    system = platform.freedesktop_os_release()
    own = suite.replace("trixie", system.get("VERSION_CODENAME", ""))
    query = ("--no-release-info", "--format", "$(REPO_URI)", f"Release: {own}", "Component: main")
    found = run("apt-get", "indextargets", *query).split() if system["ID"] == "debian" else []
    if not found:
        raise BuildError(
            "This machine's apt names no server of Debian's; set DEBIAN_MIRROR to the address of "
            "one that has /debian and /debian-security."
        )
    return found[0].rstrip("/")
