"""The keys, the computers and the files of one life, and the hand that pulls the plug."""

import contextlib
import itertools
import os
import random
import time
from collections import Counter
from typing import NamedTuple

from fido2.ctap import CtapError
from fido2.hid import CtapHidDevice

from qey.ctap.vendor import dispatcher
from qey.errors import QeyError
from qey.host.client.failures import NeedsReplug
from qey.host.folders import places
from qey.shared import envelope
from qey.smartcard.card import Card
from qey.storage.backups import archive
from qey.storage.medium import disk
from qey.storage.medium.connection import Connection
from tests.properties.lives import things
from tests.properties.lives.model import Model
from tests.support.household import Owner
from tests.support.sessions import SessionRig
from tests.support.swtpm import Swtpm

DAY = 86400


class Unplugged(BaseException):
    pass


class Backup(NamedTuple):
    data: bytes
    model: Model
    computer: object


class Former(NamedTuple):
    """All that a thief has of an earlier card, even with its PIN."""

    ring: object
    recipient: object
    signs: bool  # only its code has been replaced


class Plugged(CtapHidDevice):
    """A key in this process, as a command finds it."""

    capabilities, device_version = SessionRig.capabilities, (0, 0, 0)
    descriptor = type("Descriptor", (), {"vid": 0})

    def __init__(self, rig):
        self.call = rig.call

    def ping(self, message):
        return message

    def close(self):
        pass


class Key:
    def __init__(self, world, directory, chip):
        self.world, self.chip, self.made = world, chip, world.made
        self.rig = SessionRig(directory, tpm=chip.tcti)
        self.model, self.formers = Model(), []
        self.setting, self.has_screen, self._last_pin = None, False, None

    @property
    def chance(self):
        return self.world.chance

    @property
    def pin(self):
        return self.model.pin

    def token(self, permission, rp=None):
        return self.rig.token(permission, rp, self.pin) if self.pin else None

    def unlock(self, *pins):
        """Give the key these PINs in turn, unless it is open. Return the one that is right."""
        pins, store = [*dict.fromkeys(filter(None, pins or [self.pin]))], self.rig.store
        if not store.pin.is_set:
            return None
        if pins == [self._last_pin] and not store.pin.locked:
            return self._last_pin
        for pin in pins:
            with contextlib.suppress(CtapError):
                self.rig.token(pin=pin)
                self._last_pin = pin
                return pin
        raise AssertionError("no PIN opens the key")

    def replug(self):
        self.rig.replug(self.setting)

    def owner(self, code=None, **more):
        owner = Owner(code or self.model.code, **more)
        owner.pin, owner.new_pin = self.pin, f"a long PIN, number {self.world.number()}"
        return owner

    def do(self, job, owner=None, *, screen=False):
        """Do a job, if need be after a replug. With ``screen``, on that if the key has one."""
        self.rig.fit_screen(screen and self.has_screen)
        try:
            return self.rig.do(job, owner or self.owner())
        except NeedsReplug:
            with self.world.steady():
                self.replug()
            self.world.done["a replug for a code"] += 1
            return self.rig.do(job, owner)
        finally:
            self.rig.fit_screen(False)

    def remember_card(self, *, signs=False):
        store = self.rig.store
        return Former(store.pin.ring, store.recovery_codes.current, signs)

    def shown(self):
        return things.shown_by(self)


class World(contextlib.ExitStack):
    """``done`` counts what has happened, and every request that a key has carried out."""

    def __init__(self, directory, seed, patch):
        super().__init__()
        self.directory, self.patch, self.seed = directory, patch, seed
        self.chance, self.number = random.Random(seed), itertools.count(1).__next__
        patch.setattr(os, "urandom", random.Random(seed).randbytes)
        patch.setattr(os, "fsync", lambda file: None)  # an unplug here loses no cache
        self.done, self.made, self.secrets_at = Counter(), {}, {}
        self.second_factors, self.codes, self.backups = [], [], {}
        self.rivals, self.ever_damaged, self.forgotten = set(), set(), set()
        self._writes_left, self._clock = None, itertools.count(1_800_000_000)
        self._cut_writes()
        self._record_requests()

        self.second = directory / "synced" if seed % 2 else None
        self.computers = {directory / "desktop": 900 * DAY, directory / "laptop": -40 * DAY}
        for folder in self.computers:
            self.go_to(folder)
            folder.mkdir(parents=True)
            if self.second:
                self.second.mkdir(exist_ok=True)
                places.set_second(self.second)
        self.keys = []
        for name in "abc":
            chip = self.enter_context(Swtpm(directory / f"chip {name}"))
            self.keys.append(Key(self, directory / name, chip))
            self.callback(self.keys[-1].rig.close)

    # The computers

    def go_to(self, folder):
        self.folder = folder
        self.patch.setenv(places.VARIABLE, str(folder))
        self.patch.setattr(time, "time", lambda: next(self._clock) + self.computers[folder])

    def paths(self):
        """List the files that this computer can see."""
        folders = filter(None, (self.folder, self.second))
        return [path for folder in folders for path in sorted(folder.glob("*.backup"))]

    def written_as(self, path):
        """Find the backup that a file was, before any damage. A second copy has a longer name."""
        return self.backups.get(path.name.replace("-copy", ""))

    def whole(self, family=None, code=None):
        """Map each file here that is as it was written to what it must hold."""
        found = ((path, self.written_as(path)) for path in self.paths())
        return {
            path: model
            for path, (data, model, _) in found
            if family in (None, model.family) and code in (None, model.code)
            if path.read_bytes() == data
        }

    def every_backup(self, family=None):
        """List what each backup has held that was ever made, on either computer."""
        return [each.model for each in self.backups.values() if family in (None, each.model.family)]

    def notice_a_refresh(self, key):
        """Only a computer that has had a backup for this code and these secrets can get one so."""
        terms = key.model.life, key.model.code, key.model.secrets
        here = (each.model for each in self.backups.values() if each.computer == self.folder)
        may = any((each.life, each.code, each.secrets) == terms for each in here)
        refreshed = self.notice_backups(key)
        assert refreshed <= may, "a computer with no right has got a backup"
        self.done["a refresh" if refreshed else "no refresh"] += 1
        return refreshed

    def notice_backups(self, key):
        """Take each new file for a backup of the key as it is now, and count them."""
        new = {path.name: path for path in self.paths() if not self.written_as(path)}
        for name, path in new.items():
            data, model = path.read_bytes(), key.model
            assert model.code, "a backup was made for a code that has no hold"
            for code in self.codes:
                with contextlib.suppress(QeyError):
                    archive.open_backup(data, code, "")
                    assert code == model.code, "a former code opens a newer backup"
            for former in (each for each in key.formers if each.recipient):
                keys = (envelope.pairing_key(each.value, former.recipient) for each in former.ring)
                assert envelope.paired_file_key(data, keys) is None
            stored = key.rig.store._files.vital.record.ring
            model = model._replace(open_rings=model.open_rings | {stored})
            self.backups[name] = Backup(data, model, self.folder)
        return len(new)

    # The plug

    def _cut_writes(self):
        def tick():
            if self._writes_left is not None:
                self._writes_left -= 1
                if self._writes_left < 0:
                    raise Unplugged

        def overwrite(path, content, real=disk.overwrite):
            tick()
            real(path, content)

        @contextlib.contextmanager
        def changing(connection, real=Connection._changing):
            with real(connection):
                yield
                tick()

        self.patch.setattr(disk, "overwrite", overwrite)
        self.patch.setattr(Connection, "_changing", changing)

    @contextlib.contextmanager
    def steady(self):
        left, self._writes_left = self._writes_left, None
        yield
        self._writes_left = left

    def survives(self, key, act):
        """Now and then unplug the key at some write. Return whether the act came to its end."""
        if self.chance.random() < 0.35:
            self._writes_left = self.chance.randrange(self.chance.choice([6, 16]))
        try:
            act()
        except Unplugged:
            self._writes_left = None
            print("  unplugged")
            self.done["an unplug"] += 1
            key.replug()
            return False
        finally:
            self._writes_left = None
        return True

    def change(self, key, act, after, between=(), *, renews=False):
        """Act, and require the key to be as ``after()`` says. Return whether it is.

        After an unplug it may also be as it was, or ``between``. Only an act that ``renews`` may
        give the key fresh secrets.
        """
        possible = [] if self.survives(key, act) else [key.model, *between]
        possible.append(last := after())
        found = self.observe(key, [each.pin for each in possible])
        flaws = [_differences(each, found, renews) for each in possible]
        assert [] in flaws, flaws[-1]
        model = possible[flaws.index([])]
        key.model = model._replace(secrets=found.model.secrets, name=found.model.name)
        return model is last

    def require(self, key, model):
        assert _differences(model, self.observe(key, [model.pin]), renews=False) == []

    def observe(self, key, pins):
        """Unlock the key with one of these PINs, and read what it holds."""
        store, pin = key.rig.store, key.unlock(*pins)
        name = store.recovery_codes.name
        code = name and next(each for each in self.codes if each.recipient().name == name)
        if store.empty:
            return _Found(Model(code=code), {})
        secrets = frozenset(each.value for each in store.pin.ring)
        model = Model(0, 0, store.name, store.protection.mode, pin, code, secrets)
        return _Found(model, key.shown())

    def _record_requests(self):
        def serve(context, incoming, real=dispatcher._serve):
            outgoing = real(context, incoming)
            self.done[incoming.row.name] += 1
            return outgoing

        def run(card, context, apdu, real=Card._run):
            answer = real(card, context, apdu)
            self.done[type(card._selected).__name__, apdu.ins] += 1
            return answer

        self.patch.setattr(dispatcher, "_serve", serve)
        self.patch.setattr(Card, "_run", run)


class _Found(NamedTuple):
    model: Model
    shown: dict


def _differences(model, found, renews):
    """List how a key is not as a model says. A model with no name allows any."""
    seen, expected = found.model, model.may_show()
    flaws = [
        f"another {it} holds"
        for it in ("mode", "pin", "code")
        if getattr(model, it) != getattr(seen, it)
    ]
    flaws += [f"it is named {seen.name}"] * (model.name not in (None, seen.name))
    flaws += ["it has lost a secret"] * (not model.secrets <= seen.secrets)
    flaws += ["it has a secret more"] * (not renews and bool(seen.secrets - model.secrets))
    flaws += [f"it should not have {each}" for each in found.shown.keys() - expected.keys()]
    return flaws + [
        f"{each} is {found.shown.get(each, 'missing')}, and should be in {values}"
        for each, values in expected.items()
        if found.shown.get(each) not in values
    ]
