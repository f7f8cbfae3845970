"""Gives an action of the manager what it works with."""

import base64
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from qey.errors import QeyError
from qey.host.client.failures import NoKey, Remark
from qey.host.client.session import Session
from qey.host.folders import places
from qey.host.folders.shelf import Shelf
from qey.host.manager import lists
from qey.host.manager.job import Job, Outdated
from qey.host.web import Json
from qey.shared.modes import MODES, Mode
from qey.shared.vendor.status import Status
from qey.shared.words import visible

T = TypeVar("T")


class Request(NamedTuple):
    udp_port: int | None
    person: Job
    given: Json
    identity: bytes | None  # of the key that the page shows, if it shows one
    stamp: str  # of that key's contents, as the page knows them

    def session(self) -> Session:
        """Make a session with the key that the page shows. It refuses any other."""
        if self.identity is None:
            raise NoKey("The page shows no key yet; plug in your Qey.")
        return Session(self.udp_port, self.person, only_qey=True, identity=self.identity)

    @contextlib.contextmanager
    def as_listed(self) -> Iterator[Session]:
        """Open the key for an action on a row of a list, if that list is still true.

        A name or a slot may by now be another thing's, so this checks after each answer too. The
        action's own change is then the only one, and the page can keep its lists under a new stamp.
        """

        def require_unchanged() -> None:
            if lists.stamp(session, session.working_qey()) != self.stamp:
                raise Outdated

        with self.session() as session:
            require_unchanged()
            self.person.after_answer = require_unchanged
            yield session
            with contextlib.suppress(QeyError):  # cancelled, too late to stop the change
                self.person.new_stamp = lists.stamp(session)

    def listed(self, read: Callable[[Session], list[Json]]) -> Json:
        """Read a list, with the stamp that the key had before."""
        with self.session() as session:
            stamp = lists.stamp(session)
        return {"stamp": stamp, "items": read(session)}

    def get(self, name: str, kind: type[T]) -> T:
        if not isinstance(value := self.given.get(name, kind()), kind):
            raise QeyError(f"The request's {name} is of the wrong type.")
        return value

    def binary(self, name: str) -> bytes:
        try:
            return base64.b64decode(self.get(name, str), validate=True)
        except ValueError:
            raise QeyError(f"The request's {name} is not in base 64.") from None

    def file(self) -> tuple[Path, bytes]:
        """Give the file that the owner has chosen. Its name is only for messages."""
        return Path(visible(self.get("file_name", str)[:200]) or "The file"), self.binary("file")

    def files(self) -> list[tuple[Path, bytes]]:
        """Give the files of a field that takes several."""
        uploads = self.get("files", list)
        if not all(isinstance(each, dict) for each in uploads):
            raise QeyError("The request's files are of the wrong type.")
        return [self._replace(given=each).file() for each in uploads]

    def second_place(self) -> Path:
        """Give the folder that the owner has typed, if it can take backups."""
        return places.require_fit_as_second(self._folder())

    def shelf(self) -> Shelf:
        """List this computer's backups, with those in the folder that the owner may have typed."""
        if not self.get("folder", str).strip():
            return Shelf()
        if not os.path.isdir(folder := self._folder()):
            raise QeyError(f"There is no folder {visible(str(folder))}; plug in its drive.")
        return Shelf([folder])

    def _folder(self) -> Path:
        folder = Path(os.path.expanduser(self.get("folder", str).strip().strip("\"'")))
        if not folder.is_absolute():
            raise QeyError("Give the folder's whole path, as your file manager shows it.")
        return folder

    def mode(self) -> Mode | None:
        return MODES.get(self.get("mode", str))

    def agree_to_no_backup(self, state: Status, at_stake: str) -> None:
        if not state.has_recovery:
            self.person.confirm(
                f"The key has no recovery code, and so no backup. {at_stake} Go on?"
            )

    def done(self, message: str, remarks: Sequence[str | Remark] = (), **more: object) -> Json:
        for remark in remarks:
            self.person.tell(remark)
        return {"message": message, **more}
