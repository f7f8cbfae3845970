"""Takes the accounts out of a backup, which is the only way that their secrets leave the key."""

from qey.errors import QeyError
from qey.host.client.person import Person
from qey.shared.kinds import Purpose
from qey.shared.limits import normalized
from qey.shared.otp import Account, Stored
from qey.shared.words import folded
from qey.storage.backups import reprotect
from qey.storage.backups.archive import Rescued
from qey.storage.backups.backup import Backup


def accounts_in(backup: Backup) -> list[Account]:
    """Give every account with its secret, sorted by name."""
    accounts = (
        Stored.decode(thing.data).account(thing.name, counter)
        for thing, counter, aside in backup.layout().values()
        if thing.purpose is Purpose.OTP and not aside
    )
    return sorted(accounts, key=lambda each: (folded(each.name), each.id))


def with_accounts_open(rescued: Rescued, person: Person) -> Backup:
    """Open a passphrase backup, with its PIN if the accounts need that."""
    if has_sealed_accounts(rescued):
        pin = normalized(person.ask_secret("PIN that the key had then"))
        if (unsealed := reprotect.unsealed(rescued.contents, pin)) is None:
            raise QeyError("That is not the PIN of this backup.")
        rescued = rescued._replace(contents=unsealed)
    return rescued.opened()


def has_sealed_accounts(rescued: Rescued) -> bool:
    contents = rescued.contents
    return contents.record.ring.locked and contents.tally().of(Purpose.OTP) > 0
