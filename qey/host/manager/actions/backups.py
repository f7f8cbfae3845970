"""Makes, checks and restores a backup, updates a spare, and keeps the second place."""

import base64
import contextlib

from qey.errors import QeyError
from qey.host.backup import checking, choosing, opened, saving
from qey.host.backup.finding import Finder
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.failures import NoKey, OtherRelease
from qey.host.client.replugging import after_any_replug
from qey.host.client.session import Session
from qey.host.folders import places
from qey.host.folders.shelf import File, Shelf, trouble_id
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.summary import Summary
from qey.shared.vendor.status import Status
from qey.shared.words import dated, visible


def backup(request: Request) -> Json:
    with request.session() as session:
        saved = saving.from_key(session)
    elsewhere = "Keep a copy somewhere else; only your code opens it."
    remarks = [f"It is in {saved.file}", f"A copy is in {saved.copy}" if saved.copy else elsewhere]
    if any(saved.damage):
        remarks.insert(0, "Warning: the card is damaged, so this lacks something. Keep older ones.")
    copy = {"name": saved.file.name, "content": base64.b64encode(saved.file.read_bytes()).decode()}
    holds = f"The backup holds {opened.with_secrets(saved.held)}."
    return request.done(holds, remarks, copy=copy, warns=any(saved.damage))


def check_backup(request: Request) -> Json:
    named, finder, person = _named(request), Finder(request.person, request.shelf()), request.person
    is_rescue = bool(named) and not named[0].needs_code
    files, summary = named, None
    with contextlib.suppress(NoKey, OtherRelease), request.session() as session:
        if checking.takes_code_on_key(session.qey_status()) and not is_rescue:
            summary = checking.check_on_key(session, files := named or finder.unopened())
    if is_rescue:
        rescued = opened.with_passphrase(named[0], person)
        summary = rescued.opened().summary._replace(held=rescued.contents.tally())
    elif summary is None:
        found = opened.with_code(named, person) if named else finder.open_all(finder.ask_code())
        files, summary = [*found.files], found.backup.summary
    compared = checking.compared(summary, files, state := _plugged_in_now(request))
    if not is_rescue and checking.is_for_another_code(files, [state]):
        compared = f"{checking.ANOTHER_CODE} {compared or ''}".strip()
    return _checked(request, summary, compared)


def _plugged_in_now(request: Request) -> Status:
    """Ask whichever key is there, since the owner may have swapped it during a question."""
    session = Session(request.udp_port, request.person, only_qey=True)
    with contextlib.suppress(NoKey, OtherRelease), session:
        return session.qey_status()
    return Status()


def _checked(request: Request, summary: Summary, compared: str | None) -> Json:
    verdict = f"The backup opens. {checking.PARTIAL}" if summary.partial else "The backup is whole."
    by = f" by '{visible(summary.key_name)}'" if summary.key_name else ""
    made = f"It was made {dated(summary.created)}{by}, and holds"
    remarks = [f"{made} {opened.with_secrets(summary.held)}.", "Nothing was changed."]
    lacks = compared is not None and not compared.startswith(checking.HOLDS_ALL)
    message = f"{verdict} {compared}" if compared else verdict
    return request.done(message, remarks, warns=summary.partial or lacks)


def restore(request: Request) -> Json:
    restoring = Restore(_named(request), _choices(request), request.person, request.shelf())
    restoring.require_fit_for_a_key()
    done = after_any_replug(request.session(), restoring.to_key)
    restored = f"Restored {opened.with_secrets(done.held)}."
    return request.done(restored, done.remarks(), warns=done.partial)


def spare(request: Request) -> Json:
    twin = Spare(_named(request), _choices(request), request.person, request.shelf())
    done = after_any_replug(request.session(), twin.bring_up_to_date)
    return request.done(str(done), done.remarks())


def dismiss(request: Request) -> Json:
    """Stop reporting the key that made one backup, or a file that cannot be read."""
    shelf, meant = Shelf(), request.get("id", str)
    summarised = [each for each in shelf.files if each.summary]
    if last := next((each for each in summarised if each.id.hex() == meant), None):
        request.person.confirm(_about_giving_up(last.about))
        places.dismiss(last.id)
        return {}
    shelf.heads(summarised)  # which adds the damaged ones to the troubles
    trouble = next((each for each in shelf.troubles if trouble_id(each).hex() == meant), None)
    if trouble is None:
        raise QeyError("That file has changed, or is no longer on this computer.")
    request.person.confirm(f"{trouble} The file is kept. Stop the reminders of it?")
    if trouble == shelf.unknown_places:
        places.set_second(None)
    else:
        places.dismiss(trouble_id(trouble))
    return {}


def _about_giving_up(last: Summary) -> str:
    name, made = f"'{visible(last.key_name)}'", dated(last.created)
    if last.partial:
        return (
            f"What the partial backup of {name} of {made} lacks stays lost, unless you find an "
            "earlier one. Stop the reminders of that?"
        )
    return (
        f"Qey stops reminding you of {name}, last backed up {made}, until that key makes another "
        "backup. None is deleted. Have you given that key up?"
    )


def choose_key(request: Request) -> Json:
    with request.as_listed() as session:
        if not (aside := choosing.kept_aside(session)):
            raise QeyError(choosing.NONE_ASIDE)
        options = [f"{it.slot}: {choosing.fingerprint(it) or it.id.hex()}" for it in aside]
        question = "Which is to take its slot? The one that is there now is then kept aside."
        return request.done(choosing.use(session, aside[request.person.choose(question, options)]))


def second_place(request: Request) -> Json:
    saving.copy_to(folder := request.second_place())
    return request.done(f"Backups go to {visible(str(folder))} too, from now on.")


def end_second_place(request: Request) -> Json:
    request.person.confirm("New backups will be only on this computer. No file is deleted. Go on?")
    places.set_second(None)
    return {}


def _named(request: Request) -> list[File]:
    """Give the file that the owner has chosen, if any."""
    return [File.of(*request.file())] if "file" in request.given else []


def _choices(request: Request) -> Choices:
    mode, weaker = request.mode(), request.get("weaker", bool)
    unbound = request.get("without_device_key", bool)
    return Choices(mode and mode.name, allow_weaker=weaker, without_device_key=unbound)


ACTIONS = [backup, check_backup, restore, spare, dismiss, choose_key]
ACTIONS += [second_place, end_second_place]
