"""Stores that are filled with passkeys."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from fido2.ctap import CtapDevice

from qey.crypto.algorithms import ES256
from qey.host.client.person import Person
from qey.host.client.session import Session
from qey.storage.contents.credential import Passkey
from qey.storage.store import Store
from tools.targets.things import Things

PIN = "a throwaway PIN of quartz, moss and tin"
_MEMORY = Path("/dev/shm")


class Filled(NamedTuple):
    state: Path
    passkeys: list[Passkey]


def with_sites(directory: Path, count: int) -> Filled:
    return _fill(directory / f"sites-{count}", _sites(count))


def with_accounts(directory: Path, count: int) -> Filled:
    return _fill(directory / f"accounts-{count}", ["site.invalid"] * count)


def with_pin(directory: Path, count: int, protect: str) -> Filled:
    return _fill(directory / f"{protect}-{count}", _sites(count), protect)


def _sites(count: int) -> Iterable[str]:
    return (f"site{n}.invalid" for n in range(count))


def _fill(state: Path, rp_ids: Iterable[str], protect: str | None = None) -> Filled:
    """Fill a store with a passkey for each RP id.

    A store that is given a mode also gets the PIN.
    """
    with opened_in_memory(state, protect) as store:
        if protect:
            store.pin.set(PIN)
        things = Things(store)
        return Filled(state, [things.passkey(rp_id, ES256) for rp_id in rp_ids])


@contextlib.contextmanager
def opened_in_memory(state: Path, protect: str | None = None) -> Iterator[Store]:
    """Open or make a store, by way of a copy in memory, where thousands of syncs take no time."""
    with tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as scratch:
        copy = Path(scratch) / "store"
        if state.exists():
            shutil.move(state, copy)
        with Store.open(copy, protect) as store:
            yield store
        shutil.move(copy, state)


class _KnowsThePin(Person):
    def ask_pin(self, question: str) -> str:
        return PIN


def session_with(device: CtapDevice) -> Session:
    """Open a session that lasts as long as the device does."""
    return Session(None, _KnowsThePin(), device=device).__enter__()
