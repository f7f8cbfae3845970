"""Counts the work that is not timed: decryptions, and syncs to the card."""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from qey.errors import QeyError
from qey.host.terminal import progress
from tools.targets import counting_key
from tools.targets.client import Client, registration, sign_in
from tools.targets.launch import launch, run_arguments
from tools.targets.result import Result
from tools.targets.stores import Filled

_SYNC_CALLS = ("fsync", "fdatasync", "sync", "syncfs", "msync")
_NUMBER_OF_CREDENTIALS = 0x05


def decryptions(directory: Path, store: Filled) -> Result:
    """Count the decryptions up to the first assertion.

    The count begins with the process, so that opening them all early would show too.
    """
    tally, accounts = directory.absolute() / "decryptions", len(store.passkeys)
    command = [sys.executable, "-m", counting_key.__name__, str(tally)]
    with launch(*command, *run_arguments(store.state)) as key, Client(key.port) as client:
        at_start = len(tally.read_bytes())
        reply = client.ask(sign_in(None, store.passkeys[0].rp_id)).decoded()
        count = len(tally.read_bytes())
    if count == at_start or reply.get(_NUMBER_OF_CREDENTIALS) != accounts:
        raise QeyError("The first assertion showed no decryption, or not every account.")
    name = f"Decryptions up to the first assertion, {accounts:,} accounts"
    return Result(name, count, min(accounts - 1, 100), f"{at_start} of them at start-up")


def syncs(directory: Path, requests: int) -> Iterator[Result]:
    """Count the syncs of registrations and of sign-ins.

    They are counted as system calls, which takes in SQLite's own.
    """
    registering = "Syncs for non-discoverable registrations after the first"
    signing_in = "Syncs for sign-ins"
    if shutil.which("strace") is None:
        yield Result(registering, None, 0, "needs strace")
        yield Result(signing_in, None, 0, "needs strace")
        return

    log = directory.absolute() / "syncs.log"

    def so_far() -> int:
        return len(re.findall(rf"\b(?:{'|'.join(_SYNC_CALLS)})\(", log.read_text()))

    def syncs_for(label: str, request: bytes) -> int:
        before = so_far()
        for _ in progress(label, requests):
            client.ask(request)
        return so_far() - before

    # With -D the key is our child, not strace's, so stopping it stops both.
    strace = ["strace", "-D", "-f", "-o", str(log), "-e", f"trace={','.join(_SYNC_CALLS)}"]
    with (
        launch(*strace, sys.executable, "-m", "qey", *run_arguments(directory / "syncs")) as key,
        Client(key.port) as client,
    ):
        at_start = so_far()
        credential_id = client.ask(registration("ES256")).credential_id()
        first = so_far() - at_start
        if first == 0:
            raise QeyError("strace saw no sync for the first registration, which must have one.")
        count = syncs_for(registering, registration("ES256"))
        yield Result(registering, count, 0, f"in {requests:,}; the first took {first}")
        count = syncs_for(signing_in, sign_in(credential_id))
        yield Result(signing_in, count, 0, f"in {requests:,}")
