"""Finds a card's boot drive, and writes its files so that a pulled card loses none."""

import contextlib
import hashlib
import os
import string
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from qey.errors import QeyError

MARK = "qey-card.txt"
MANIFEST = "qey-manifest.txt"
CHECKSUMS = "qey-checksums.txt"
SIGNATURE = f"{CHECKSUMS}.sig"  # in an upgrade
SIGNER = "qey-signer.pub"  # on the drive
# What an upgrade replaces, beside the checksums of these. Nothing else is ever taken from one.
SOFTWARE = (
    "bcm2837-rpi-zero-2-w.dtb",
    "bootcode.bin",
    "cmdline.txt",
    "config.txt",
    "firmware-licence.txt",
    "fixup_cd.dat",
    "qey-kernel.img",
    "qey-system.img",
    "start_cd.elf",
    MANIFEST,
)


def checksums(files: Mapping[str, bytes]) -> bytes:
    """List the checksums of the software's files, as sha256sum writes them."""
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in SOFTWARE)
    return "".join(lines).encode()


def find(drive: Path) -> Path:
    if drive.drive and str(drive) == drive.drive:  # "E:" alone is the current directory on E:
        drive /= os.sep
    if not (drive / MARK).is_file():
        raise QeyError(
            f"{drive} is not a Qey's boot drive, which is named QEY and holds {MARK}; "
            "nothing was changed."
        )
    return drive


def glance(drive: Path) -> dict[str, bytes]:
    """Read the drive's small files, which tell one card from another."""
    small = (
        path for path in drive.glob("qey*") if path.is_file() and path.stat().st_size < 1 << 16
    )
    return {path.name: path.read_bytes() for path in small}


def require_same(drive: Path, before: dict[str, bytes]) -> None:
    """Refuse if the drive's small files have changed since ``before``.

    A question may stay open for long enough to put another card in the reader.
    """
    if glance(find(drive)) != before:
        raise QeyError(
            f"The card in {drive} is no longer as it was when this began, so start again; nothing "
            "was changed, and any new recovery code that you were shown is void."
        )


def mounted() -> list[Path]:
    """List the boot drives that are mounted in the usual places."""
    if sys.platform == "win32":
        places = [Path(f"{letter}:\\") for letter in string.ascii_uppercase[2:]]
    else:
        patterns = ("Volumes/QEY*", "media/*/QEY*", "run/media/*/QEY*")
        places = [place for pattern in patterns for place in Path("/").glob(pattern)]
    return [place for place in places if os.path.isfile(place / MARK)]


def replace(drive: Path, files: Mapping[str, bytes]) -> None:
    """Replace all of the files, or none. None takes its name before all have been read back."""
    drafts = {name: drive / f"{name}.new" for name in files}
    try:
        for name, draft in drafts.items():
            _write(draft, files[name])
            if draft.read_bytes() != files[name]:
                raise QeyError(
                    f"{drive} gave back another {name} than was written, so the card or its "
                    "reader is failing; nothing was replaced."
                )
        _swap_in({drive / name: draft for name, draft in drafts.items()})
    except BaseException:
        _discard(drafts.values())
        with contextlib.suppress(OSError):  # which would hide the advice
            _sync(drive)
        raise
    _sync(drive)


def _sync(drive: Path) -> None:
    if sys.platform != "win32":
        directory = os.open(drive, os.O_RDONLY)
        os.fsync(directory)
        os.close(directory)


def last_of(path: Path) -> Path | None:
    """Find the file, or where it was left if the card was pulled while it was being replaced."""
    return next(filter(os.path.lexists, (path, _aside(path))), None)


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.replaced")


def _swap_in(drafts: Mapping[Path, Path]) -> None:
    """Move each draft into its file's place, and undo every move if one fails.

    Windows renames no file that a program holds open, so each step must be one to take back.
    """
    aside = {path: _aside(path) for path in drafts}
    moves: list[tuple[Path, Path]] = []
    try:
        for path, draft in drafts.items():
            for source, target in ((path, aside[path]), (draft, path)):
                if source == draft or source.exists():
                    moves.append((source, target))
                    source.replace(target)
    except OSError as error:
        _take_back(moves)
        raise QeyError(
            f"{path} cannot be replaced ({error.strerror}); close any program that has it open, "
            "and try again (nothing was replaced)."
        ) from None
    except KeyboardInterrupt:
        _take_back(moves)
        raise
    _discard(aside.values())


def _take_back(moves: list[tuple[Path, Path]]) -> None:
    for source, target in reversed(moves):
        try:
            if not source.exists():  # or else this move never happened
                target.replace(source)
        except OSError as error:
            raise QeyError(
                f"{target} could be neither replaced nor put back ({error.strerror}); run this "
                "command again before you use the card."
            ) from None


def _discard(paths: Iterable[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # a leftover does no harm, and the next run clears it
            path.unlink()


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "linux":  # so that the next read comes from the card
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
