"""Measures each of the owner's commands: its USB reports, its time, and the memory of both ends.

Every command is the real one, in a process of its own, on a key that has just been plugged in.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.hid.framing import NEXT_PAYLOAD
from qey.host.client.emulator import Emulator
from qey.host.folders import places
from qey.host.terminal import markdown_table, tell
from qey.shared.kinds import AGE, SSH
from qey.shared.limits import hash_pin
from qey.storage.medium.power import PowerUp
from tools.targets import counting_tool, resources
from tools.targets.launch import ROOT, emulator
from tools.targets.result import Result
from tools.targets.stores import PIN, opened_in_memory
from tools.targets.things import Things

_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
_OTHER_PIN = f"{PIN}, and another"
_MADE_BY_COMMANDS = 4  # an account, a challenge secret, an SSH key and an age key
_SSH_PUBLIC_KEY_SIZE = 1344
_ONLY_PASSKEYS = 1000


class Cost(NamedTuple):
    reports: int
    seconds: float
    tool_mib: float | None
    key_mib: float | None


Costs = dict[str, Cost]  # by command


class _Mix(NamedTuple):
    """Counts the things of each kind in a store."""

    passkeys: int
    accounts: int
    keys: int  # for SSH, and as many for age

    @classmethod
    def of(cls, things: int) -> "_Mix":
        """Share out a number of things, and leave room for those that the commands make."""
        accounts, keys = things * 18 // 100, max(things // 100, 1)
        return cls(things - accounts - 2 * keys - _MADE_BY_COMMANDS, accounts, keys)


class _Owner:
    """Has a computer with a home of its own, so that no real folder of backups is touched."""

    def __init__(self, home: Path) -> None:
        home.mkdir()
        self.home = home.absolute()
        self.costs: Costs = {}
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("XDG_")}
        self._environment |= {"HOME": str(self.home), places.VARIABLE: str(self.home / "backups")}

    def key(self, name: str) -> Emulator:
        return emulator(self.home / name)

    def run(self, key: Emulator, command: str, *values: str, typed: Sequence[str] = (PIN,)) -> str:
        """Run a command, note its cost, and return its output. A capital word takes a value."""
        rest, cost_file = iter(values), self.home / "cost"
        words = [next(rest) if word.isupper() else word for word in command.split()]
        program = [sys.executable, "-m", counting_tool.__name__, str(cost_file)]
        key.replug()
        done = subprocess.run(
            [*program, *words, "--udp", str(key.port)],
            input="".join(f"{line}\n" for line in typed),
            capture_output=True,
            text=True,
            cwd=ROOT,
            env=self._environment,
            check=False,
        )
        if done.returncode != 0:
            cause = (done.stdout + done.stderr).strip().rpartition("\n")[2]
            raise QeyError(f"'qey {command}' failed: {cause}")
        reports, seconds, tool_mib = json.loads(cost_file.read_text())
        self.costs[command] = Cost(reports, seconds, tool_mib, resources.peak_mib(key))
        return done.stdout

    def set_up(self, key: Emulator) -> str:
        """Set a key up, and return its recovery code."""
        code = self.run(key, "setup").strip()
        del self.costs["setup"]  # which is always that of an empty key
        return code

    def require_listed(self, key: Emulator, command: str, count: int) -> None:
        if (listed := len(json.loads(self.run(key, f"{command} --json")))) != count:
            raise QeyError(f"'qey {command}' gave {listed:,} of {count:,}.")


@contextlib.contextmanager
def _filling(key: Emulator) -> Iterator[Things]:
    key.unplug()
    with opened_in_memory(key.state) as store:
        store.pin.attempt(hash_pin(PIN), PowerUp())
        yield Things(store)


def measure(directory: Path, things: int) -> Costs:
    """Take a key that holds so many things, its spare and its replacement through each command."""
    tell(f"The owner's commands, with {things:,} things...")
    owner, mix = _Owner(directory / f"things-{things}"), _Mix.of(things)
    with owner.key("main") as key, owner.key("spare") as spare, owner.key("new") as replacement:
        code = owner.set_up(key)
        with _filling(key) as adding:
            passkey, *_ = [adding.passkey() for _ in range(mix.passkeys)]
            account, *_ = adding.accounts(mix.accounts)
            names = {k: [adding.key(k).user.name for _ in range(mix.keys)] for k in (SSH, AGE)}

        owner.run(key, "backup")
        owner.run(spare, "spare", typed=(code, PIN))
        owner.costs["spare, on an empty key"] = owner.costs.pop("spare")
        for command in ("info", "doctor", "unlock", "lock", "openpgp list"):
            owner.run(key, command)

        owner.require_listed(key, "passkeys list", mix.passkeys + 2 * mix.keys)
        owner.run(key, "passkeys rename PASSKEY --name other", passkey.user.name)

        owner.require_listed(key, "otp list", mix.accounts)
        owner.run(key, "otp code NAME", account.name)
        owner.run(key, "otp code PART", account.name[1:-1])
        owner.run(key, "otp rename PART other", account.name[1:-1])
        owner.run(key, "otp add NAME", "Site:user", typed=(_SECRET, PIN))
        owner.run(key, "challenge new")

        for kind in (SSH, AGE):
            owner.require_listed(key, f"{kind.word} list", mix.keys)
            owner.run(key, f"{kind.word} list NAME", names[kind][0])
            owner.run(key, f"{kind.word} new NAME", "another")

        owner.run(spare, "spare")
        owner.run(replacement, "restore", typed=(code, PIN))
        for twin in (spare, replacement):
            _require_all(owner, twin, mix)
        owner.run(key, "passkeys delete PASSKEY --yes", passkey.credential_id.hex())
        owner.run(key, "otp delete PART --yes", "Site:us")
        owner.run(key, "pin change", typed=(PIN, _OTHER_PIN))
    return owner.costs


def _require_all(owner: _Owner, twin: Emulator, mix: _Mix) -> None:
    """Check that a twin has got everything, and leave the costs as they were."""
    costs = dict(owner.costs)
    owner.require_listed(twin, "passkeys list", mix.passkeys + 2 * (mix.keys + 1))
    owner.require_listed(twin, "otp list", mix.accounts + 1)
    owner.costs = costs


def passkey_targets(directory: Path) -> Iterator[Result]:
    """Count the reports of whole commands on a key that holds only passkeys."""
    owner, count = _Owner(directory / "only-passkeys"), _ONLY_PASSKEYS
    with owner.key("main") as key:
        owner.set_up(key)
        with _filling(key) as adding:
            for _ in range(count):
                adding.passkey()
        owner.run(key, "backup")  # first, or the listing would refresh it and count that too
        owner.require_listed(key, "passkeys list", count)
    for job, command, limit in ("listing", "passkeys list --json", 3), ("backup", "backup", 4):
        reports = owner.costs[command].reports
        name = f"Reports for each passkey in a {job}"
        yield Result(name, reports / count, limit, f"{reports:,} for {count:,}")


def look_up_targets(costs: dict[int, Costs]) -> Iterator[Result]:
    """Compare the reports of the largest store with those of the smallest."""
    least, most = min(costs), max(costs)
    few, many, sizes = _Mix.of(least), _Mix.of(most), f"{most:,} things / {least:,}"
    if few.keys == many.keys:  # there is nothing to compare
        return

    def more(command: str) -> int:
        return costs[most][command].reports - costs[least][command].reports

    def detail(command: str) -> str:
        return f"{costs[most][command].reports:,} against {costs[least][command].reports:,}"

    listing = "otp list --json"
    each = more(listing) / (many.accounts - few.accounts)
    yield Result("Reports for each further account in a listing", each, 1, detail(listing))
    listing = "ssh list --json"
    each = more(listing) / (many.keys - few.keys) - _SSH_PUBLIC_KEY_SIZE / NEXT_PAYLOAD
    name = "Reports for each further SSH key, beyond its public key"
    yield Result(name, each, 4, detail(listing))
    for command in ("otp code PART", "ssh list NAME"):
        ratio = costs[most][command].reports / costs[least][command].reports
        yield Result(f"Reports for {command}, {sizes}", ratio, 1.2, detail(command))
    # A deletion ends by refreshing the backup, which has a target of its own.
    small, large = (
        costs[size]["passkeys delete PASSKEY --yes"].reports - costs[size]["backup"].reports
        for size in (least, most)
    )
    name = f"Reports for a deletion without its backup, {sizes}"
    yield Result(name, large / small, 1.2, f"{large:,} against {small:,}")


def table(costs: dict[int, Costs]) -> str:
    """Lay the costs out with a row for each command, and the sizes side by side in each cell."""

    def cell(command: str, figure: str, form: str) -> str:
        values = (getattr(each[command], figure) for each in costs.values())
        return " / ".join("?" if value is None else format(value, form) for value in values)

    figures = {"reports": ",", "seconds": ".2f", "key_mib": ".0f", "tool_mib": ".0f"}
    rows = [
        (command, *(cell(command, *each) for each in figures.items()))
        for command in sorted(next(iter(costs.values())))
    ]
    return markdown_table(["Command", "Reports", "Seconds", "Key's MiB", "Computer's MiB"], rows)
