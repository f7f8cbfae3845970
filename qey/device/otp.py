"""Keeps the accounts for one-time codes, whichever interface asks for them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import cbor2

from qey.crypto import hmacs
from qey.device.owner import Action, Approval
from qey.device.proposal import Proposal
from qey.shared.kinds import Purpose
from qey.shared.otp import MAX_ACCOUNTS, PASSWORD, Account, Outcome, Stored
from qey.shared.words import counted
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked
from qey.storage.store import Store


class NoSuchAccount(Exception):
    pass


class NameTaken(Exception):
    pass


class NoRoom(Exception):
    pass


class Accounts:
    """Reads the accounts, and proposes each change with the touch that it needs. Raises Locked.

    An account is found by its id alone, so a one-time code costs the same however many there are.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._records = store.records(Purpose.OTP)
        self.settings = store.records(Purpose.SETTING)

    def __iter__(self) -> Iterator[tuple[Account, bool]]:
        """Give each account, and whether the PIN seals it."""
        self._require_unlocked()
        return ((account_in(record), sealed) for record, sealed in self._records)

    def get(self, id: str) -> Account:
        return account_in(self._record(id))

    def mac(self, account: Account, challenge: Callable[[], bytes]) -> Proposal[bytes]:
        """Compute the HMAC that a one-time code is cut from.

        The challenge is read after the touch. A counter is stored before its code is given.
        """

        def compute() -> bytes:
            if not account.is_hotp:
                return hmacs.digest(account.algorithm, account.secret, challenge())
            record = self._record(account.id)
            self._records.count_on(record)
            return hmacs.digest(account.algorithm, account.secret, record.counter.to_bytes(8))

        approval = Approval(Action.GIVE_OTP, user=account.name) if account.touch else None
        return Proposal(approval, compute)

    def add(self, accounts: Sequence[Account], *, numbering: bool) -> Proposal[list[Outcome]]:
        """Add accounts with one touch, never in place of another, and never a second time."""
        self._require_unlocked()
        held = [record for record, _ in self._records]
        taken = {account_in(each).name for each in held}  # the owner sees no period in a name
        known = {_origin_of(each) for each in held} | {_origin(account_in(each)) for each in held}
        outcomes = []
        new: list[SealedRecord] = []
        # Each name goes on from its last number, or a file of one name would take quadratic time.
        numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
        for account in accounts:
            if (origin := _origin(account)) in known:
                outcomes.append(Outcome.KNOWN)
            elif account.name in taken and not numbering:
                outcomes.append(Outcome.NAME_TAKEN)
            elif len(held) + len(new) >= MAX_ACCOUNTS:
                raise NoRoom
            else:
                numbered = (account.shortened(f" ({n})") for n in numbers[account.name])
                choices = itertools.chain([account], numbered)
                free = next(each for each in choices if each.name not in taken)
                outcomes.append(Outcome.ADDED if free == account else Outcome.RENAMED)
                new.append(_sealed(free, origin))
                taken.add(free.name)
                known.add(origin)
        if not new:
            return Proposal(None, lambda: outcomes)
        name = new[0].name if len(new) == 1 else None
        notes = () if name else (f"{len(new):,} accounts.",)
        approval = Approval(Action.ADD_ACCOUNTS, user=name, notes=notes)
        return Proposal(approval, lambda: self._records.put(*new)).then(lambda _: outcomes)

    def put(self, account: Account) -> Proposal[None]:
        """Store an account as YKOATH does: with no touch, unless it takes the place of another."""
        self._require_unlocked()
        approval = None
        if self._records.get(account.id.encode()):
            approval = Approval(Action.REPLACE_ACCOUNT, user=account.name)
        elif self._records.count() >= MAX_ACCOUNTS:
            raise NoRoom
        return Proposal(approval, lambda: self._records.put(_sealed(account, _origin(account))))

    def rename(self, id: str, new_id: str) -> Proposal[None]:
        """Rename an account. With no touch, a program could choose what the screen calls one."""
        record = self._record(id)
        if self._records.get(new_id.encode()):
            raise NameTaken
        renamed = record._replace(handle=new_id.encode(), name=new_id)
        approval = Approval(Action.RENAME_ACCOUNT, user=id, read=("to", new_id))
        return Proposal(approval, lambda: self._records.update(record.handle, renamed))

    def delete(self, id: str) -> Proposal[None]:
        record = self._record(id)
        approval = Approval(Action.DELETE, user=id, notes=(Purpose.OTP.noun,))
        return Proposal(approval, lambda: self._records.delete(record.handle))

    def erase(self) -> Proposal[None]:
        """Erase all accounts and their password. Even a locked key does that."""
        held = counted(self._records.count(), "account", "accounts")
        rows = self._records.credentials() + self.settings.credentials(PASSWORD)
        approval = Approval(Action.ERASE_ACCOUNTS, notes=(f"{held}.",))
        return Proposal(approval, lambda: self._store.erase(*rows))

    @property
    def has_password(self) -> bool:
        """Say whether YKOATH has set a password, even if the card has lost its label."""
        return PASSWORD in self.settings.labels() or self.settings.get(PASSWORD) is not None

    def _record(self, id: str) -> SealedRecord:
        self._require_unlocked()
        if record := self._records.get(id.encode()):
            return record
        raise NoSuchAccount

    def _require_unlocked(self) -> None:
        """Refuse on a locked key, which would seem to hold fewer than it does."""
        if self._store.needs_pin:
            raise Locked


def _sealed(account: Account, origin: bytes) -> SealedRecord:
    kind = account.is_hotp, account.algorithm, account.digits
    data = Stored(account.secret, *kind, account.touch, origin).encode()
    return SealedRecord(account.id.encode(), account.id, data, account.counter)


def account_in(record: SealedRecord) -> Account:
    """Read the account that a record of this purpose holds."""
    return Stored.decode(record.data).account(record.name, record.counter)


def _origin(account: Account) -> bytes:
    """Name an account as it was first added, so that a file adds nothing twice, even renamed."""
    kind = cbor2.dumps(["origin", account.id, account.is_hotp, account.algorithm, account.digits])
    return hmacs.digest("SHA256", account.secret, kind)[:16]


def _origin_of(record: SealedRecord) -> bytes:
    return Stored.decode(record.data).origin
