"""``qey backup`` and ``qey restore``: they work on the store itself, never over CTAP."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from qey import config, process
from qey.errors import QeyError
from qey.prompts import ask_new_secret, ask_secret
from qey.storage import archive, medium
from qey.storage.store import Store, read_device_key

MIN_PASSPHRASE_LENGTH = 12


def backup_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to write; it must not exist yet")
    config.add_store_arguments(parser, installed=True)
    parser.set_defaults(run=_backup)


def restore_command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to read")
    config.add_store_arguments(parser, installed=True)
    parser.set_defaults(run=_restore)


def _backup(args: argparse.Namespace) -> None:
    process.guard_memory()
    settings = config.from_arguments(args)
    if args.file.exists():
        raise QeyError(f"{args.file} exists; choose another name, so that no backup is lost.")
    if not args.file.parent.is_dir():
        raise QeyError(f"There is no directory {args.file.parent} to write the backup in.")
    if not settings.state.is_dir() or not any(settings.state.iterdir()):
        raise QeyError(f"There is no store in {settings.state}.")
    with _store(settings) as store:
        contents = store.export()
        damaged = store.passkey_count() - len(contents.rows)
    if contents.record.empty:
        raise QeyError(f"The store in {settings.state} is empty, so there is nothing to back up.")

    passphrase = ask_new_secret("passphrase")
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise QeyError(f"The passphrase needs at least {MIN_PASSPHRASE_LENGTH} characters.")
    medium.create(args.file, archive.pack(contents, passphrase))
    print(f"Saved the key's secrets and {_passkeys(len(contents.rows))} to {args.file}.")
    if damaged:
        print(f"Left out as damaged: {_passkeys(damaged)}.", file=sys.stderr)


def _restore(args: argparse.Namespace) -> None:
    process.guard_memory()
    settings = config.from_arguments(args)
    contents = archive.unpack(args.file.read_bytes(), ask_secret("passphrase"), args.file)
    mode = contents.record.protect
    if settings.protect not in (None, mode):
        raise QeyError(
            f'The backup has protect = "{mode}" and the settings ask for "{settings.protect}"; '
            "a restore keeps the backup's mode, so change the setting."
        )
    with _store(settings) as store:
        if store.record.empty and store.sealed_under_pin and "file" == mode != settings.protect:
            raise QeyError(
                'The backup has protect = "file", which is weaker than this store; '
                'set protect = "file" to restore it all the same.'
            )
        store.restore(contents)
    print(f"Restored the key's secrets and {_passkeys(len(contents.rows))} to {settings.state}.")


def _passkeys(count: int) -> str:
    return "1 passkey" if count == 1 else f"{count:,} passkeys"


@contextlib.contextmanager
def _store(settings: config.Settings) -> Iterator[Store]:
    device_key = read_device_key(settings.device_key)
    with _as_owner_of(settings.state), Store(settings.state, device_key=device_key) as store:
        yield store


@contextlib.contextmanager
def _as_owner_of(directory: Path) -> Iterator[None]:
    """Under sudo, make no file that the service's own user could not open."""
    with contextlib.ExitStack() as undo:
        if sys.platform != "win32" and os.geteuid() == 0 and directory.exists():
            owner = directory.stat()
            undo.callback(os.setegid, os.getegid())
            os.setegid(owner.st_gid)
            undo.callback(os.seteuid, 0)
            os.seteuid(owner.st_uid)
        yield
