"""Takes the accounts out of a backup, which is the only way that their secrets leave the key."""

from qey.device.otp import account_in
from qey.errors import QeyError
from qey.host.client.person import Person
from qey.shared.kinds import Purpose
from qey.shared.limits import normalized
from qey.shared.otp import Account
from qey.shared.words import folded
from qey.storage.backups import reprotect
from qey.storage.backups.snapshot import Contents
from qey.storage.contents.ids import record_site
from qey.storage.contents.records import SealedRecord
from qey.storage.contents.vault import Ciphers


def accounts_in(contents: Contents, person: Person) -> list[Account]:
    """Give every account with its secret, sorted by name."""
    if _are_sealed(contents):
        pin = normalized(person.ask_secret("PIN that the key had then"))
        if (unsealed := reprotect.unsealed(contents, pin)) is None:
            raise QeyError("That is not the PIN of this backup.")
        contents = unsealed
    return sorted(_readable(contents), key=lambda each: (folded(each.name), each.id))


def backup_may_have_hotp(contents: Contents) -> bool:
    """Tell whether any account counts its codes, or is sealed so that nobody can tell."""
    return _are_sealed(contents) or any(each.is_hotp for each in _readable(contents))


def _are_sealed(contents: Contents) -> bool:
    """Tell whether the accounts need the PIN, as they do in a passphrase backup."""
    return contents.record.ring.locked and contents.tally().of(Purpose.OTP) > 0


def _readable(contents: Contents) -> list[Account]:
    site = record_site(Purpose.OTP)
    rows = [each for each in contents.rows if each.rp == site]
    opened = filter(None, map(Ciphers(contents.record.ring).unseal, rows))
    return [account_in(SealedRecord.from_row(fields)) for _, fields in opened]
