"""Decides which rows of a twin's backup a key takes, and which of its own give way."""

from collections.abc import Iterable

from qey.shared.kinds import Purpose
from qey.shared.wire import SpareReport
from qey.storage.backups.ledger import entry_of
from qey.storage.backups.open_row import OpenRow
from qey.storage.backups.snapshot import Contents
from qey.storage.contents.ids import record_site
from qey.storage.contents.records import SealedRecord
from qey.storage.contents.vault import Ciphers
from qey.storage.errors import StoreFull
from qey.storage.medium import database
from qey.storage.medium.database import DELETED, Entry
from qey.storage.medium.files import Files
from qey.storage.medium.row import Row

_ACCOUNTS, _SETTINGS = record_site(Purpose.OTP), record_site(Purpose.SETTING)


class Merge:
    """Plans a merge, by finding the rows and the edits that the database lacks.

    It writes nothing.
    """

    def __init__(self, files: Files, ciphers: Ciphers, contents: Contents) -> None:
        held, self._ciphers, self._contents = files.database, ciphers, contents
        self._power_up_key, self._epoch, known = files.vital.power_up_key, held.epoch, held.edits()
        self.edits = {key: n for key, n in contents.edits.items() if n > known.get(key, 0)}
        self.entries: list[Entry] = []
        self._conflicts: list[tuple[str, str]] = []
        before = {row.credential: row for row in held.rows() if row}
        kept = {key: row for key, row in before.items() if self.edits.get(key) != DELETED}
        absent = [row for row in contents.rows if row.credential not in kept]
        wanted = [row for row in absent if known.get(row.credential) != DELETED]
        settings = (row for row in wanted if row.rp == _SETTINGS)
        matches = self._match_settings(kept.values(), settings)
        erased = matches.keys() & (known.keys() | contents.edits.keys())
        wanted = [row for row in wanted if row.credential not in erased]
        self.replaced = {own for theirs, own in matches.items() if theirs not in erased}
        kept = {key: row for key, row in kept.items() if key not in self.replaced}
        self._accounts = {row.account for row in kept.values()}

        shared = ((kept[row.credential], row) for row in contents.rows if row.credential in kept)
        self._rewrite((own, row) for own, row in shared if self._may_differ(own))
        changed, position = len(self.entries), held.next_position()
        for opened in filter(None, map(self._open, wanted)):
            if self._accounts & self._indexes(opened):
                self._conflicts.append(opened.names())
            else:
                self._place(opened, position + len(self.entries))
        added = len(self.entries) - changed
        if len(kept) + added > database.CAPACITY:
            raise StoreFull("The spare has no room for all that the backup holds.")
        own = len(kept.keys() - {row.credential for row in contents.rows})
        removed, lacking = len(before) - len(kept), len(absent) - len(wanted)
        self.report = SpareReport(added, removed, changed, own, lacking, self._conflicts)

    def _match_settings(self, own: Iterable[Row], settings: Iterable[Row]) -> dict[bytes, bytes]:
        """Map each incoming setting to the local row with the same name.

        No owner can delete a setting, so the two cannot be left in conflict. The twin's holds,
        unless one of the two keys has erased it.
        """
        held = {row.account: row.credential for row in own}
        return {
            row.credential: held[index]
            for row in settings
            if (opened := self._open(row))
            for index in self._indexes(opened) & held.keys()
        }

    def _may_differ(self, own: Row) -> bool:
        """Tell whether the twin's row may be newer. An account's counter moves without an edit."""
        return own.credential in self.edits or own.rp == _ACCOUNTS

    def _rewrite(self, pairs: Iterable[tuple[Row, Row]]) -> None:
        """Plan the rewrite of each row of which the twin has a newer state.

        A rename may take a name that another gives up, unless that one is held back itself.
        """
        newer = {own: opened for own, row in pairs if (opened := self._newer(own, row))}
        self._accounts -= {own.account for own in newer}
        while blocked := [own for own in newer if self._accounts & self._indexes(newer[own])]:
            for own in blocked:
                self._conflicts.append(newer.pop(own).names())
                self._accounts.add(own.account)
                self.edits.pop(own.credential, None)
        for own, opened in newer.items():
            self._place(opened, own.position)

    def _newer(self, own_row: Row, their_row: Row) -> OpenRow | None:
        """Choose the state with more edits, and for a record the higher counter.

        Returns None if that is what the key has already.
        """
        own, theirs = self._open(own_row), self._open(their_row)
        if not (own and theirs):
            return None
        is_edited = own_row.credential in self.edits
        content = theirs.content if is_edited else own.content
        if isinstance(content, SealedRecord):
            records = [it for it in (own.content, theirs.content) if isinstance(it, SealedRecord)]
            content = content._replace(counter=max(each.counter for each in records))
        return own._replace(content=content) if is_edited or content != own.content else None

    def _open(self, row: Row) -> OpenRow | None:
        return OpenRow.of(self._ciphers, row)

    def _indexes(self, opened: OpenRow) -> set[bytes]:
        return set(self._ciphers.account_indexes(opened.fields()))

    def _place(self, opened: OpenRow, position: int) -> None:
        cipher, level = self._ciphers[opened.found.secret], opened.found.credential.cred_protect
        row = cipher.seal(opened.fields(), level, position, self._epoch)
        self._accounts.add(row.account)
        self.entries.append(entry_of(self._power_up_key, row, self._contents))
