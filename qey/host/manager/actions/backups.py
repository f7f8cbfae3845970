"""Makes, checks and restores a backup, and updates a spare."""

import base64
import contextlib
from pathlib import Path

from qey.host.backup import folder, opened, saving
from qey.host.backup.checking import check_on_key
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.failures import NoKey, OtherRelease
from qey.host.client.replugging import after_any_replug
from qey.host.manager.request import Request
from qey.host.web import Json
from qey.shared.vendor.messages import Checked


def backup(request: Request) -> Json:
    with request.session() as session:
        saved = saving.from_key(session)
    remarks = [f"It is in {saved.file}", "Keep a copy somewhere else; only your code opens it."]
    if any(saved.damage):
        remarks.insert(0, "Warning: the card is damaged, so this lacks something. Keep older ones.")
    copy = {"name": saved.file.name, "content": base64.b64encode(saved.file.read_bytes()).decode()}
    return request.done(f"The backup holds {opened.with_secrets(saved.held)}.", remarks, copy=copy)


def check_backup(request: Request) -> Json:
    (name, data), checked = _chosen(request), None
    if opened.needs_code(data):
        with contextlib.suppress(NoKey, OtherRelease), request.session() as session:
            checked = check_on_key(session, data)
    if checked is None:
        whole = opened.unlock(data, name, request.person).backup
        checked = Checked(whole.contents.tally(), whole.created)
    held = opened.with_secrets(checked.held)
    made = f"It was made {opened.date(checked.created)}, and holds {held}."
    return request.done("The backup is whole, and nothing was changed.", [made])


def restore(request: Request) -> Json:
    name, data = _chosen(request)
    others = [] if "file" in request.given else folder.of_other_keys()
    restoring = Restore(name, _choices(request), request.person, data, others)
    restoring.require_fit_for_a_key()
    done = after_any_replug(request.session(), restoring.to_key)
    return request.done(f"Restored {opened.with_secrets(done.held)}.", done.remarks())


def spare(request: Request) -> Json:
    name, data = _chosen(request)
    twin = Spare(name, _choices(request), request.person, data)
    done = after_any_replug(request.session(), twin.bring_up_to_date)
    return request.done(str(done), done.remarks())


def _chosen(request: Request) -> tuple[Path, bytes]:
    """Read the newest backup in the usual folder, unless the owner has chosen a file."""
    if "file" in request.given:
        name, data = request.file()
        return name, opened.require_backup(data, name)
    file = folder.newest()
    for sentence in folder.alternatives():
        request.person.tell(sentence)
    return file, opened.read(file)


def _choices(request: Request) -> Choices:
    mode, weaker = request.mode(), request.get("weaker", bool)
    unbound = request.get("without_device_key", bool)
    return Choices(mode and mode.name, allow_weaker=weaker, without_device_key=unbound)


ACTIONS = [backup, check_backup, restore, spare]
