"""An owner with several keys and computers, who runs the commands' jobs in this process."""

import contextlib
import time

from qey.host.backup import saving
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.protecting import Protecting
from qey.host.folders import places
from qey.host.folders.shelf import File
from qey.host.folders.standing import Standing
from qey.shared.modes import FILE
from tests.support.rig import PERMISSION, PIN, descriptor
from tests.support.sessions import Answers, SessionRig


class Owner(Answers):
    """At a terminal. They keep the things whose lines have one of ``keeps``."""

    can_answer_again = True

    def __init__(self, code=None, keeps=(), takes_offers=False, chooses=None, on_screen=()):
        super().__init__(PIN, PIN, code)
        self.on_screen.update(on_screen)
        self.keeps, self.takes_offers, self.chooses = keeps, takes_offers, chooses
        self.losses, self.options = [], []

    def offer(self, question):
        self.asked.append(question)
        return self.takes_offers

    def choose(self, question, options):
        self.options = options
        return next(
            (n for n, it in enumerate(options) if self.chooses and self.chooses in it), None
        )

    def choose_kept(self, losses):
        self.losses += losses
        return [n for n, line in enumerate(losses) if any(each in line for each in self.keeps)]


class Household(contextlib.ExitStack):
    """Every key has the same PIN. ``owner`` is who has done the last job."""

    def __init__(self, directory, monkeypatch):
        super().__init__()
        self._directory, self._monkeypatch, self._keys = directory, monkeypatch, 0
        self.code = None
        self.at("desktop")

    def at(self, computer, days_ahead=0):
        self.folder = self._directory / computer
        self._monkeypatch.setenv(places.VARIABLE, str(self.folder))
        for variable in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            self._monkeypatch.setenv(variable, str(self._directory / f"{computer}-data"))
        self._monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + days_ahead * 86400)
        return self

    def empty_key(self, *arguments, **more):
        self._keys += 1
        rig = SessionRig(self._directory / f"key-{self._keys}", *arguments, **more)
        return self.enter_context(contextlib.closing(rig))

    def do(self, key, job, **owner):
        self.owner = Owner(self.code, **owner)
        return key.do(job, self.owner)

    def set_up(self, mode=FILE, **more):
        """A new key, with the household's recovery code if it has one."""
        key, existing = self.empty_key(**more), self.code is not None
        self.do(key, lambda session: Protecting(session).set_up(mode, existing_code=existing))
        self.code = self.owner.code
        self.back_up(key)
        return key

    def back_up(self, key, file=None):
        return self.do(key, lambda session: saving.from_key(session, file)).file

    def restore(self, *files, key=None, choices=None, **owner):
        key, named = key or self.empty_key(), [*map(File.read, files)]
        job = lambda it: Restore(named, choices or Choices(), it.person).to_key(it)  # noqa: E731
        self.restored = self.do(key, job, **owner)
        return key

    def update(self, key, *files, choices=None, **owner):
        named = [*map(File.read, files)]
        job = lambda it: Spare(named, choices or Choices(), it.person).bring_up_to_date(it)  # noqa: E731
        return self.do(key, job, **owner)

    def spare_of(self, key, choices=None, **more):
        self.back_up(key)
        self.update(spare := self.empty_key(**more), choices=choices)
        return spare

    def carry(self, source, target, **more):
        """Back one key up, and update another."""
        self.back_up(source)
        return self.update(target, **more)

    def standing(self, key):
        return Standing(self.do(key, lambda session: session.qey_status()))

    @property
    def told(self):
        return " ".join(self.owner.told)


def make(key, name, **more):
    user = {"id": name.encode(), "name": name}
    return key.register(rk=True, user=user, token=key.token(), **more)


def delete(key, made):
    key.credman(key.token(PERMISSION.CREDENTIAL_MGMT)).delete_cred(descriptor(made))


def rename(key, made, handle, name):
    credman = key.credman(key.token(PERMISSION.CREDENTIAL_MGMT))
    credman.update_user_info(descriptor(made), {"id": handle.encode(), "name": name})


def passkeys(key):
    key.token()
    return sorted(each.passkey.user.name for each in key.store.credentials.vault().passkeys())
