"""Compares a key that has many passkeys or accounts with a key that has few."""

import contextlib
import io
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

from fido2.ctap2 import ClientPin, CredentialManagement, Ctap2

from qey.errors import QeyError
from qey.host.client.emulator import Emulator
from qey.host.client.otp import Otp
from qey.host.client.pin import PERMISSION
from qey.shared.otp import Account
from tools.targets import resources, stores
from tools.targets.client import Client, sign_in
from tools.targets.launch import emulator
from tools.targets.result import LINEAR, Result, ratio
from tools.targets.stores import PIN, Filled
from tools.targets.timing import alternate


def many_sites(small: Filled, large: Filled, rounds: int) -> Iterator[Result]:
    sizes = f"{len(large.passkeys):,} passkeys / {len(small.passkeys):,}"
    with emulator(large.state) as full, emulator(small.state) as sparse:
        with Client(full.port) as to_full, Client(sparse.port) as to_sparse:
            for how, named in {"by credential id": True, "by site alone": False}.items():
                name = f"Sign-in {how}, {sizes}"
                many, few = alternate(
                    name,
                    rounds,
                    partial(_sign_in_anywhere, to_full, large, named=named),
                    partial(_sign_in_anywhere, to_sparse, small, named=named),
                )
                yield ratio(name, many, few, 1.2)
        yield _listing(f"Listing, per passkey, {sizes}", (full, large), (sparse, small), rounds)
        yield resources.resident(full, len(large.passkeys))


def many_accounts(small: Filled, large: Filled, rounds: int) -> Result:
    name = f"Listing one site, per account, {len(large.passkeys):,} / {len(small.passkeys):,}"
    with emulator(large.state) as full, emulator(small.state) as sparse:
        return _listing(name, (full, large), (sparse, small), rounds)


def many_codes(directory: Path, rounds: int) -> Result:
    name = "A one-time code, 1,000 accounts / 10"
    with emulator(directory / "codes-1000") as full, emulator(directory / "codes-10") as sparse:
        many, few = alternate(name, rounds, _asker(full, 1000), _asker(sparse, 10))
    return ratio(name, many, few, LINEAR)


def _asker(key: Emulator, count: int) -> Callable[[], float]:
    """Add accounts, and return a function that times getting the code of one at random."""
    names = [f"site{n}.invalid:user" for n in range(count)]
    otp = Otp(stores.session_with(key.connect()))
    with contextlib.redirect_stderr(io.StringIO()):
        otp.add([Account(each, os.urandom(20), touch=False) for each in names])

    def ask() -> float:
        start = time.perf_counter()
        otp.code(random.choice(names))
        return time.perf_counter() - start

    return ask


def _sign_in_anywhere(client: Client, store: Filled, *, named: bool) -> float:
    """Time a sign-in with a random passkey, so that no cache holds it more often than in use."""
    passkey = random.choice(store.passkeys)
    return client.ask(sign_in(passkey.credential_id if named else None, passkey.rp_id)).seconds


def _listing(
    name: str, large: tuple[Emulator, Filled], small: tuple[Emulator, Filled], rounds: int
) -> Result:
    """Compare the time per passkey of listing a large store and a small one.

    The short listing is repeated, so that both meet as much of the machine's noise.
    """
    long, short = _lister(*large), _lister(*small)
    repeats = len(large[1].passkeys) // len(small[1].passkeys)
    many, few = alternate(
        name, max(rounds // 500, 1), long, lambda: fmean(short() for _ in range(repeats))
    )
    return ratio(name, many, few, LINEAR)


def _lister(key: Emulator, store: Filled) -> Callable[[], float]:
    """Make a function that lists every passkey of every site, and returns the time for each."""

    def list_all() -> float:
        manager = CredentialManagement(session.ctap, *session.token(PERMISSION.CREDENTIAL_MGMT))
        start = time.perf_counter()
        sites = [site[CredentialManagement.RESULT.RP_ID_HASH] for site in manager.enumerate_rps()]
        listed = sum(len(manager.enumerate_creds(site)) for site in sites)
        seconds = time.perf_counter() - start
        if listed != len(store.passkeys):
            raise QeyError(f"The key listed {listed:,} of its {len(store.passkeys):,} passkeys.")
        return seconds / listed

    device = key.connect()
    ClientPin(Ctap2(device)).set_pin(PIN)
    session = stores.session_with(device)
    session.ctap = Ctap2(device, strict_cbor=False)
    return list_all
