"""Makes, checks and restores a backup, and updates a spare."""

import base64
import contextlib

from qey.host.backup import checking, opened, saving
from qey.host.backup.finding import Finder
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.failures import NoKey, OtherRelease
from qey.host.client.replugging import after_any_replug
from qey.host.folders.shelf import File
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.summary import Summary
from qey.shared.words import dated


def backup(request: Request) -> Json:
    with request.session() as session:
        saved = saving.from_key(session)
    remarks = [f"It is in {saved.file}", "Keep a copy somewhere else; only your code opens it."]
    if any(saved.damage):
        remarks.insert(0, "Warning: the card is damaged, so this lacks something. Keep older ones.")
    copy = {"name": saved.file.name, "content": base64.b64encode(saved.file.read_bytes()).decode()}
    return request.done(f"The backup holds {opened.with_secrets(saved.held)}.", remarks, copy=copy)


def check_backup(request: Request) -> Json:
    named, finder, person = _named(request), Finder(request.person), request.person
    if named and not named[0].needs_code:
        rescued = opened.with_passphrase(named[0], person)
        return _checked(request, rescued.opened().summary._replace(held=rescued.contents.tally()))
    files, summary, state = named, None, None
    with contextlib.suppress(NoKey, OtherRelease), request.session() as session:
        if checking.takes_code_on_key(state := session.qey_status()):
            summary = checking.check_on_key(session, files := named or finder.unopened())
    if summary is None:
        found = opened.with_code(named, person) if named else finder.open_all(finder.ask_code())
        files, summary = [*found.files], found.backup.summary
    return _checked(request, summary, state and checking.compared(summary, files, state))


def _checked(request: Request, summary: Summary, compared: str | None = None) -> Json:
    made = f"It was made {dated(summary.created)}, and holds {opened.with_secrets(summary.held)}."
    verdict = f"The backup opens. {checking.PARTIAL}" if summary.partial else "The backup is whole,"
    ending = " Nothing was changed." if summary.partial else " and nothing was changed."
    return request.done(verdict + ending, [made, *filter(None, [compared])])


def restore(request: Request) -> Json:
    restoring = Restore(_named(request), _choices(request), request.person)
    restoring.require_fit_for_a_key()
    done = after_any_replug(request.session(), restoring.to_key)
    return request.done(f"Restored {opened.with_secrets(done.held)}.", done.remarks())


def spare(request: Request) -> Json:
    twin = Spare(_named(request), _choices(request), request.person)
    done = after_any_replug(request.session(), twin.bring_up_to_date)
    return request.done(str(done), done.remarks())


def _named(request: Request) -> list[File]:
    """Give the file that the owner has chosen, if any."""
    return [File.of(*request.file())] if "file" in request.given else []


def _choices(request: Request) -> Choices:
    mode, weaker = request.mode(), request.get("weaker", bool)
    unbound = request.get("without_device_key", bool)
    return Choices(mode and mode.name, allow_weaker=weaker, without_device_key=unbound)


ACTIONS = [backup, check_backup, restore, spare]
