"""The accounts for one-time codes, whichever interface asks for them."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import cbor2

from qey.crypto import hmacs
from qey.device.device import Device
from qey.device.owner import Action, Approval, Approve
from qey.shared.kinds import Purpose
from qey.shared.limits import LONG_TOUCH
from qey.shared.otp import MAX_ACCOUNTS, Account, Outcome
from qey.shared.words import counted
from qey.storage.contents.records import SealedRecord
from qey.storage.errors import Locked

PASSWORD = b"otp/password"  # the handle of the setting, which YKOATH calls a code


class NoSuchAccount(Exception):
    pass


class NameTaken(Exception):
    pass


class NoRoom(Exception):
    pass


class Accounts:
    """This decides what needs a touch, and ``approve`` collects it or raises. Raises Locked.

    An account is found by its id alone, so a code costs the same however many there are.
    """

    def __init__(self, device: Device, approve: Approve) -> None:
        self._device = device
        self._approve = approve
        self._records = device.store.records(Purpose.OTP)
        self.settings = device.store.records(Purpose.SETTING)

    def __iter__(self) -> Iterator[tuple[Account, bool]]:
        """Each with whether the PIN seals it."""
        self._require_unlocked()
        return ((_account(record), sealed) for record, sealed in self._records)

    def get(self, id: str) -> Account:
        return _account(self._record(id))

    def mac(self, account: Account, challenge: Callable[[], bytes]) -> bytes:
        """The challenge is read after the touch. A counter is stored before its code is given."""
        if account.touch:
            self._approve(Approval(Action.GIVE_CODE, user=account.name))
        if not account.is_hotp:
            return hmacs.digest(account.algorithm, account.secret, challenge())
        record = self._record(account.id)
        self._records.count_on(record)
        return hmacs.digest(account.algorithm, account.secret, record.counter.to_bytes(8))

    def add(self, accounts: Sequence[Account], *, numbering: bool) -> list[Outcome]:
        """With one touch, and never in place of another. One that was added before is left."""
        self._require_unlocked()
        held = [record for record, _ in self._records]
        taken = {record.name for record in held}
        known = {_origin_of(each) for each in held} | {_origin(_account(each)) for each in held}
        outcomes, new = [], []
        for account in accounts:
            if (origin := _origin(account)) in known:
                outcomes.append(Outcome.KNOWN)
            elif account.id in taken and not numbering:
                outcomes.append(Outcome.NAME_TAKEN)
            else:
                numbered = (account.shortened(f" ({n})") for n in itertools.count(2))
                free = next(it for it in itertools.chain([account], numbered) if it.id not in taken)
                outcomes.append(Outcome.ADDED if free == account else Outcome.RENAMED)
                new.append(_sealed(free, origin))
                taken.add(free.id)
                known.add(origin)
        if len(held) + len(new) > MAX_ACCOUNTS:
            raise NoRoom
        if new:
            name = new[0].name if len(new) == 1 else None
            notes = () if name else (f"{len(new):,} accounts.",)
            self._approve(Approval(Action.ADD_ACCOUNTS, user=name, notes=notes))
            self._records.put(*new)
            self._device.allow_backup()
        return outcomes

    def put(self, account: Account) -> None:
        """As YKOATH does it: with no touch, unless it takes the place of another."""
        self._require_unlocked()
        if self._records.get(account.id.encode()):
            self._approve(Approval(Action.REPLACE_ACCOUNT, user=account.name))
        elif self._records.count() >= MAX_ACCOUNTS:
            raise NoRoom
        self._records.put(_sealed(account, _origin(account)))

    def rename(self, id: str, new_id: str) -> None:
        """It takes a touch, or a program could choose the name that the screen shows for a code."""
        record = self._record(id)
        if self._records.get(new_id.encode()):
            raise NameTaken
        self._approve(Approval(Action.RENAME_ACCOUNT, user=id, read=("to", new_id)))
        self._records.update(record.handle, record._replace(handle=new_id.encode(), name=new_id))

    def delete(self, id: str) -> None:
        record = self._record(id)
        self._approve(Approval(Action.DELETE, user=id, notes=(Purpose.OTP.noun,)))
        self._records.delete(record.handle)

    def erase(self) -> None:
        """All accounts and their password. This alone needs no PIN."""
        held = counted(self._records.count(), "account", "accounts")
        self._approve(Approval(Action.ERASE_ACCOUNTS, hold=LONG_TOUCH, notes=(f"{held}.",)))
        self._device.store.erase(self._records.credentials(), self.settings.credentials(PASSWORD))

    @property
    def has_password(self) -> bool:
        """Even if the card has lost its label."""
        return PASSWORD in self.settings.labels() or self.settings.get(PASSWORD) is not None

    def _record(self, id: str) -> SealedRecord:
        self._require_unlocked()
        if record := self._records.get(id.encode()):
            return record
        raise NoSuchAccount

    def _require_unlocked(self) -> None:
        """A locked key would seem to hold fewer than it does."""
        if self._device.store.needs_pin:
            raise Locked


def _sealed(account: Account, origin: bytes) -> SealedRecord:
    data = cbor2.dumps([*account[1:-1], origin])
    return SealedRecord(account.id.encode(), account.id, data, account.counter)


def _account(record: SealedRecord) -> Account:
    return Account._make((record.name, *cbor2.loads(record.data)[:-1], record.counter))


def _origin(account: Account) -> bytes:
    """It stays through a rename, so that the same file adds nothing a second time."""
    kind = cbor2.dumps(["origin", account.id, account.is_hotp, account.algorithm, account.digits])
    return hmacs.digest("SHA256", account.secret, kind)[:16]


def _origin_of(record: SealedRecord) -> bytes:
    origin: bytes = cbor2.loads(record.data)[-1]
    return origin
