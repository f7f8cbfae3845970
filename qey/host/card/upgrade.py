"""Carries out ``qey card upgrade``."""

import contextlib
import re
import sys
import zipfile
from pathlib import Path
from typing import BinaryIO

from qey.errors import QeyError
from qey.host.card import drive
from qey.host.card.signature import Signer, signer_of
from qey.host.terminal import confirm, harmless, tell

_MAX_SIZE = 380 << 20  # of a whole boot drive


def upgrade(place: Path, file: Path, *, named: str | None = None, yes: bool = False) -> None:
    place = drive.find(place)
    files, before = _read(file), drive.glance(place)
    signer = _signer(file, files.pop(drive.SIGNATURE, None), files[drive.CHECKSUMS])
    _require_trust(place, file, signer, named, yes=yes)
    version = _version(files[drive.MANIFEST])
    installed = _installed(place)
    if _order(version) < _order(installed) and not yes:
        risk = f"{version} is older than the card's {installed}, and may not open its keys"
        if not sys.stdin.isatty():
            raise QeyError(f"{risk}; add --yes to install it all the same (nothing was changed).")
        confirm(f"{risk}. Install it?", yes=False)
    drive.require_same(place, before)
    drive.replace(place, files | {drive.SIGNER: signer.line()})
    print(f"{place} now holds {version}. Eject it before you take it out.")


def _signer(file: Path, armoured: bytes | None, checksums: bytes) -> Signer:
    """Return who signed an upgrade, and refuse one without a good signature.

    Whoever makes an upgrade can take the keys.
    """
    if armoured is None:
        raise QeyError(
            f"{file} is not signed, so nothing says who made it; take a release's, or sign your "
            'own with: make image ARGS="--key FILE" (nothing was changed).'
        )
    if signer := signer_of(armoured, checksums):
        return signer
    raise QeyError(
        f"{file} has been changed since it was signed, or its signature is damaged; nothing was "
        "changed."
    )


def _require_trust(
    place: Path, file: Path, signer: Signer, named: str | None, *, yes: bool
) -> None:
    signed, kept = f"{file} is signed by {signer.fingerprint}", drive.last_of(place / drive.SIGNER)
    if named is not None:
        is_fingerprint = named.startswith("SHA256:")
        if signer.fingerprint != (
            named if is_fingerprint else Signer.read(Path(named)).fingerprint
        ):
            raise QeyError(f"{signed}, not by the key that --signer names; nothing was changed.")
    elif kept:
        try:
            known = Signer.read(kept)
        except QeyError as error:
            raise QeyError(f"{error} Name the card's builder with --signer.") from None
        if signer != known:
            raise QeyError(
                f"{signed}, and this card takes upgrades from {known.fingerprint}; if you trust "
                "the new builder with your keys, name them with --signer (nothing was changed)."
            )
    else:
        first = f"{signed}, and this card knows no signer yet"
        if not (yes or sys.stdin.isatty()):
            raise QeyError(
                f"{first}; if that is its builder's key, add --yes (nothing was changed)."
            )
        tell(f"{first}. Compare that with the fingerprint that its builder has published.")
        confirm("Trust that signer with your keys, now and for later upgrades?", yes=yes)


def _installed(place: Path) -> str:
    with contextlib.suppress(OSError):  # an upgrade is also how a damaged drive is mended
        return _version((place / drive.MANIFEST).read_bytes())
    return ""


def _version(manifest: bytes) -> str:
    """Return the manifest's first line, such as "Qey 1.2.0"."""
    return harmless(manifest[:80].decode("utf-8-sig", "replace").partition("\n")[0].strip())


def _order(version: str) -> list[int]:
    """Turn a version into numbers to compare. One that cannot be read comes before all others."""
    numbers = re.match(r"Qey (\d+(?:\.\d+)*)", version)
    return [int(number) for number in numbers[1].split(".")] if numbers else []


def _read(file: Path) -> dict[str, bytes]:
    with file.open("rb") as stream:
        try:
            files = _unpack(stream)
        except Exception:  # zipfile lets out whatever its seeks and decoders raise
            raise QeyError(
                f"{file} is damaged, or is not a qey-upgrade.zip; nothing was changed."
            ) from None
    if files[drive.CHECKSUMS] != drive.checksums(files):
        raise QeyError(f"The files in {file} do not match their checksums; nothing was changed.")
    return files


def _unpack(stream: BinaryIO) -> dict[str, bytes]:
    with zipfile.ZipFile(stream) as archive:
        names = {*drive.SOFTWARE, drive.CHECKSUMS} | ({drive.SIGNATURE} & set(archive.namelist()))
        members = [archive.getinfo(name) for name in sorted(names)]
        if sum(member.file_size for member in members) > _MAX_SIZE:
            raise zipfile.LargeZipFile
        return {member.filename: archive.read(member) for member in members}
