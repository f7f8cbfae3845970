"""Random lives of two keys, against a plain model of what each must hold and who can read it."""

import contextlib
import itertools
import random
import shutil
from collections import Counter
from typing import NamedTuple

import pytest
from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.backup import saving
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.failures import NeedsReplug
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.shared import envelope
from qey.shared.advice import NO_MORE_SECRETS
from qey.shared.modes import FILE, MODES, PIN, TPM, Mode
from qey.shared.recovery_code import RecoveryCode
from qey.storage.backups import archive
from qey.storage.contents.vault import Ciphers
from qey.storage.errors import TpmError, WrongProtection
from qey.storage.medium import disk
from qey.storage.medium.connection import Connection
from qey.storage.secrets import protection
from qey.storage.secrets.recovery_codes import RecoveryCodes
from tests.properties.kinds import KINDS, names_in, token
from tests.support import vendor
from tests.support.rig import PERMISSION, RP, descriptor, sha256, verify
from tests.support.sessions import Answers, SessionRig
from tests.support.swtpm import Swtpm


class Model(NamedTuple):
    """What the owner has been told that a key holds."""

    mode: Mode = FILE
    pin: str | None = None
    code: bytes | None = None
    secrets: frozenset = frozenset()  # one number for each time that the key took fresh ones
    stored: frozenset = frozenset()  # names
    deleted: frozenset = frozenset()
    newest_taken: int = -1  # of the backups
    sealed: frozenset = frozenset()  # those of the secrets that came with a PIN

    def visible(self):
        return bool(self.secrets), self.pin, self.code, self.stored, self.secrets and self.mode


class Backup(NamedTuple):
    file: object
    model: Model
    writer: object  # one life of one key


class Former(NamedTuple):
    """All that a thief has of an earlier card, even with its PIN."""

    ring: object
    card: object
    signs: bool  # only its code has been replaced


class Unplugged(BaseException):
    pass


class Key:
    def __init__(self, directory, chip, code):
        self.chip, self.life, self.formers = chip, object(), []
        self.model = Model(code=code and code.secret)
        self.rig = SessionRig(directory, recovery=code and code.recipient(), tpm=chip.tcti)
        self.setting = None

    def replug(self):
        self.rig.replug(self.setting)

    def remember_card(self, *, signs=False):
        return Former(self.rig.store.pin.ring, self.rig.core.recovery, signs)


class Lives:
    """Each step is a method that acts on one key. ``change`` says what it must lead to."""

    def __init__(self, directory, chips, chance, patch):
        self.chance, self.numbers, self.done = chance, itertools.count(), Counter()
        self.codes = [RecoveryCode.new()]
        self.keys = [
            Key(directory / "a", chips[0], self.codes[0]),
            Key(directory / "b", chips[1], None),
        ]
        self.backups, self.made, self.second_factors = [], {}, []
        self.writes_left = None
        self._cut_writes(patch)

    def _cut_writes(self, patch):
        def tick():
            if self.writes_left is not None:
                self.writes_left -= 1
                if self.writes_left < 0:
                    raise Unplugged

        def overwrite(path, content, real=disk.overwrite):
            tick()
            real(path, content)

        @contextlib.contextmanager
        def changing(connection, real=Connection._changing):
            with real(connection):
                yield
                tick()

        patch.setattr(disk, "overwrite", overwrite)
        patch.setattr(Connection, "_changing", changing)

    def change(self, key, act, after, between=()):
        """Now and then the key is unplugged at some write. Return whether the step has counted."""
        self.writes_left = self.chance.randrange(12) if self.chance.random() < 0.3 else None
        try:
            act()
        except Unplugged:
            self.writes_left = None
            self.done["unplug"] += 1
            key.replug()
            possible = [key.model, after(), *between]
            found = self.observe(key, [each.pin for each in possible])
            matching = [each for each in possible if each.visible() == found]
            assert matching, found
            key.model = matching[0]
            return key.model == possible[1]
        finally:
            self.writes_left = None
        key.model = after()
        return True

    def observe(self, key, pins):
        rig, pin = key.rig, None
        for each in dict.fromkeys(filter(None, pins)) if rig.store.pin.is_set else ():
            with contextlib.suppress(CtapError), rig.without_screen():
                pin = rig.token(pin=each) and each
                break
        assert bool(pin) == rig.store.pin.is_set, "no PIN opens the key"
        card, in_use = rig.core.recovery, not rig.store.empty
        code = card and next(each.secret for each in self.codes if card.belongs_to(each))
        stored = names_in(rig.store)
        return in_use, pin, code, stored, rig.store.protection.mode if in_use else frozenset()

    def check(self, key):
        model, rig = key.model, key.rig
        found = self.observe(key, [model.pin])
        assert found[2] == model.code, "another code holds"
        assert found == model.visible()
        with rig.without_screen():
            for name in model.stored:
                kind, made = self.made[name]
                if made:  # or the key was unplugged before it had answered
                    kind.prove(rig, model.pin, name, made)
            for made, secrets in self.second_factors:
                if secrets <= model.secrets:
                    verify(made, rig.sign_in(made, token=token(rig, model.pin, None)))
        if model.secrets and vendor.status(rig).backed_up:
            self.done["a true claim"] += 1
            assert any(self.holds_all(each, key) for each in self.backups), "it is not backed up"

    def holds_all(self, backup, key):
        if (backup.model.code, backup.model.stored) != (key.model.code, key.model.stored):
            return False
        saved = archive.open_backup(backup.file.read_bytes(), RecoveryCode(key.model.code), "")
        return {each.value for each in key.rig.store.pin.ring} <= {
            each.value for each in saved.contents.record.ring
        }

    def answers(self, key, code=None):
        return Answers(key.model.pin, f"a long PIN, number {next(self.numbers)}", code)

    def fresh(self, model):
        return model.secrets | {next(self.numbers)}

    def sealing(self, model):
        """With fresh secrets, of which one is for the PIN."""
        fresh = {next(self.numbers)}
        return model._replace(secrets=model.secrets | fresh, sealed=model.sealed | fresh)

    def note_code(self, answers):
        if answers.code and all(answers.code.secret != each.secret for each in self.codes):
            self.codes.append(answers.code)
        return answers.code and answers.code.secret

    def do(self, key, job, answers):
        """As the owner does when they are told to replug."""
        try:
            return key.rig.do(job, answers)
        except NeedsReplug:
            self.done["a replug for a code"] += 1
            left, self.writes_left = self.writes_left, None
            key.replug()
            self.writes_left = left
            return key.rig.do(job, answers)

    def note_backup(self, key, file):
        assert key.model.code, "a backup was made for a code that has no hold"
        data = file.read_bytes()
        for code in self.codes:
            with contextlib.suppress(QeyError):
                archive.open_backup(data, code, "")
                assert code.secret == key.model.code, "a former code opens a newer backup"
        for former in (each for each in key.formers if each.card):
            keys = (envelope.pairing_key(each.value, former.card) for each in former.ring)
            assert envelope.paired_file_key(data, keys) is None
        self.backups.append(Backup(file, key.model, key.life))

    def note_credential(self, key, made, rp):
        for former in (each for each in key.formers if not each.signs):
            self.done["a former card"] += 1
            for cipher in Ciphers(former.ring).values():
                assert cipher.ids.unwrap(descriptor(made)["id"], sha256(rp)) is None

    # The steps

    def set_up(self, key):
        mode, answers = self.chance.choice([FILE, FILE, PIN, TPM]), self.answers(key)

        def act():
            self.do(key, lambda session: Protecting(session).set_up(mode), answers)

        def after():
            return self.sealing(Model(mode, answers.new_pin, self.note_code(answers)))

        if key.model.secrets:
            with pytest.raises(QeyError, match="in use"):
                act()
        elif self.change(key, act, after):
            if file := key.rig.do(saving.after_new_secret, answers):
                self.note_backup(key, file)
            else:  # it was unplugged in between
                assert "run: qey backup" in answers.told[-1]

    def new_pin(self, key):
        answers, old = self.answers(key), key.model
        job = Management.change_pin if old.pin else Management.set_pin
        new, mode = old if old.pin else self.sealing(old), key.rig.store.protection.mode
        self.change(
            key,
            lambda: key.rig.do(lambda session: job(Management(session)), answers),
            lambda: new._replace(pin=answers.new_pin, mode=mode),
        )

    def ready_to_make(self, key, *, needs_pin=False):
        while not key.model.pin and (needs_pin or key.rig.store.protection.mode.seals_all):
            self.new_pin(key)
        model = key.model
        return model if model.secrets else model._replace(secrets=self.fresh(model), mode=FILE)

    def make_second_factor(self, key):
        key.model = model = self.ready_to_make(key)
        with key.rig.without_screen():
            made = key.rig.register(token=token(key.rig, model.pin, PERMISSION.MAKE_CREDENTIAL, RP))
        self.second_factors.append((made, model.secrets))
        self.note_credential(key, made, RP)

    def make_stored(self, key):
        taken = [kind for kind, _ in self.made.values() if kind.only_one]
        kind = self.chance.choice([each for each in KINDS if each not in taken])
        name = f"name {next(self.numbers)}"
        model = self.ready_to_make(key, needs_pin=kind.needs_pin)
        self.made[name] = kind, None

        def act():
            with key.rig.without_screen():
                self.made[name] = kind, kind.make(key.rig, model.pin, name)
            if hasattr(kind, "rp"):
                self.note_credential(key, self.made[name][1], kind.rp)

        self.change(key, act, lambda: model._replace(stored=model.stored | {name}), [model])

    def delete(self, key):
        model, names = key.model, sorted(each for each in key.model.stored if self.made[each][1])
        if names and model.pin:
            kind, made = self.made[name := self.chance.choice(names)]

            def act():
                with key.rig.without_screen():
                    kind.delete(key.rig, model.pin, name, made)

            on_twins = set() if hasattr(kind, "is_erased") else {name}
            gone = {"stored": model.stored - {name}, "deleted": model.deleted | on_twins}
            self.change(key, act, lambda: model._replace(**gone))

    def protect(self, key):
        old, answers = key.model, self.answers(key)
        if not old.secrets:
            return
        mode = self.chance.choice([each for each in MODES.values() if each != old.mode])
        former, stronger = key.remember_card(), mode.outranks(old.mode)
        new = old._replace(mode=mode)
        if stronger:
            new = self.sealing(new._replace(pin=answers.new_pin))

        def act():
            key.rig.do(
                lambda session: Protecting(session).protect(mode, allow_weaker=True), answers
            )

        with self.unless_the_ring_is_full():
            if self.change(key, act, lambda: new):
                key.formers += [former] * stronger
                self.done[f"{old.mode.name} to {mode.name}"] += 1

    @contextlib.contextmanager
    def unless_the_ring_is_full(self):
        try:
            yield
        except QeyError as error:
            if str(error) != NO_MORE_SECRETS:
                raise

    def back_up(self, key):
        if not key.model.secrets:
            return
        try:
            saved = key.rig.do(saving.from_key, self.answers(key))
        except QeyError as error:
            assert key.model.code is None and "no recovery code" in str(error)
        else:
            self.note_backup(key, saved.file)
            assert vendor.status(key.rig).backed_up

    def new_code(self, key):
        """By the card reader, which any key allows."""
        former = key.remember_card(signs=True)
        self.codes.append(code := RecoveryCode.new())
        key.rig.recovery = code.recipient()
        key.model = key.model._replace(code=code.secret)
        key.formers.append(former)
        key.replug()

    def reset(self, key):
        key.replug()
        self.observe(key, [key.model.pin])
        former = key.remember_card()
        with key.rig.without_screen():
            self.change(key, key.rig.ctap.reset, Model)
        if key.model == Model():
            key.life = object()
            key.formers.append(former)

    def restore(self, key, backup=None, *, as_spare=False):
        if not self.backups:
            return
        while key.model.secrets:
            self.reset(key)
        backup = backup or self.chance.choice(self.backups)
        old, mode = backup.model, self.chance.choice(list(MODES.values()))
        answers, choices = (
            self.answers(key, RecoveryCode(old.code)),
            Choices(mode.name, allow_weaker=True),
        )
        new = self.sealing(old) if mode.outranks(old.mode) or not old.pin else old
        new = new._replace(mode=mode, pin=answers.new_pin)

        def job(session):
            if as_spare:
                return Spare(backup.file, choices, session.person).bring_up_to_date(session)
            return Restore(backup.file, choices, session.person).to_key(session)

        with self.unless_the_ring_is_full():
            new = new._replace(newest_taken=self.backups.index(backup))
            if self.change(key, lambda: self.do(key, job, answers), lambda: new):
                key.formers = []
                self.done["restore"] += 1

    def spare(self, key):
        twin = self.keys[1 - self.keys.index(key)]
        if self.chance.random() < 0.2:  # which may end the pairing
            self.protect(twin)
        if self.chance.random() < 0.8:
            self.back_up(twin)
        if not self.backups:
            return
        backup = (
            self.backups[-1] if self.chance.random() < 0.8 else self.chance.choice(self.backups)
        )
        old, theirs, number = key.model, backup.model, self.backups.index(backup)
        if not old.pin:
            return self.restore(key, backup, as_spare=True)
        answers = self.answers(key, RecoveryCode(theirs.code))

        def act():
            spare = Spare(backup.file, Choices(allow_weaker=True), answers)
            key.rig.do(spare.bring_up_to_date, answers)

        if old.code != theirs.code:
            with pytest.raises(QeyError, match="takes none from a computer"):
                act()
            self.check(key)
            self.done["another code"] += 1
            key.rig.recovery = RecoveryCode(theirs.code).recipient()  # as the owner is told to
            key.rig.stamp = self.chance.randbytes(8)
            key.model, key.formers = (old := old._replace(code=theirs.code)), []
            key.replug()
        for applies, refusal in [
            (min(old.secrets) != min(theirs.secrets), "no twin"),
            (backup.writer is key.life, "the key that made the backup"),
            (not old.sealed & theirs.sealed, "could have forged"),
            (number < old.newest_taken, "never goes back"),
        ]:
            if applies:
                with pytest.raises(QeyError, match=refusal):
                    act()
                self.done[refusal] += 1
                again = refusal in ("no twin", "could have forged")
                return self.restore(key, backup, as_spare=True) if again else None
        renews = old.mode.outranks(theirs.mode) and not theirs.secrets <= old.secrets
        own = self.sealing(old) if renews else old
        paired = own._replace(secrets=own.secrets | theirs.secrets, newest_taken=number)
        paired = paired._replace(sealed=own.sealed | theirs.sealed)
        deleted = old.deleted | theirs.deleted
        new = paired._replace(stored=(old.stored | theirs.stored) - deleted, deleted=deleted)
        with self.unless_the_ring_is_full():
            key.formers = []
            while not self.change(key, act, lambda: new, [paired]):
                pass
            self.done["a pairing" if "recovery code" in answers.asked else "an update"] += 1

    def block_the_pin(self, key):
        """The advice must be true, and even a reset must give a working key."""
        model = key.model
        if not model.pin:
            return
        with key.rig.without_screen():
            while key.rig.store.pin.retries:
                key.replug()
                with pytest.raises(CtapError):
                    key.rig.token(pin="not the PIN")
            with pytest.raises(QeyError) as refusal:
                key.rig.do(lambda session: Management(session).unlock(), self.answers(key))
            advice = str(refusal.value)
            assert advice.endswith("run: qey pin reset")
            for made, secrets in self.second_factors:
                if secrets <= model.secrets:
                    works = False
                    with contextlib.suppress(CtapError):
                        verify(made, key.rig.sign_in(made))
                        works = True
                    assert works == ("Second factors still work" in advice)
            key.rig.ctap.reset()
        key.model, key.life = Model(), object()
        self.restore(key)

    def fit_or_remove_the_screen(self, key):
        key.rig.fit_screen(key.rig.person is not key.rig.hand)
        key.replug()

    def remove_and_fit_the_chip(self, key):
        key.chip.stop()
        needed = key.model.mode is TPM if key.model.secrets else key.setting == TPM.name
        with pytest.raises(TpmError, match="is fitted") if needed else contextlib.nullcontext():
            key.replug()
        key.chip.start()
        key.replug()

    def edit_the_setting(self, key):
        key.setting = self.chance.choice([None, *MODES])
        key.replug()

    def replug(self, key):
        key.replug()


STEPS = [
    *[Lives.make_stored, Lives.spare] * 5,
    *[Lives.set_up, Lives.protect, Lives.make_second_factor, Lives.back_up, Lives.delete] * 2,
    *(Lives.new_pin, Lives.new_code, Lives.reset, Lives.restore, Lives.block_the_pin),
    *(Lives.fit_or_remove_the_screen, Lives.remove_and_fit_the_chip, Lives.edit_the_setting),
    Lives.replug,
]


@pytest.fixture
def live(tmp_path, cheap_pins, monkeypatch, data_folder):
    def live(seed, steps=80):
        directory, chance = tmp_path / str(seed), random.Random(seed)
        shutil.rmtree(data_folder, ignore_errors=True)
        with contextlib.ExitStack() as ending, monkeypatch.context() as patch:
            chips = [ending.enter_context(Swtpm(directory / name)) for name in ("x", "y")]
            clock = itertools.count(1_800_000_000)  # so that the backups have an order
            patch.setattr(saving.time, "time", lambda: next(clock))
            lives = Lives(directory, chips, chance, patch)
            for key in lives.keys:
                ending.callback(key.rig.close)
            for step in chance.choices(STEPS, k=steps):
                key = chance.choice(lives.keys)
                print(step.__name__, key.rig.directory.name)
                step(lives, key)
                lives.check(key)
        return lives.done

    return live


def test_two_keys_hold_what_their_owner_was_told(live):
    done = sum([live(seed) for seed in range(6)], Counter())
    print(done)
    moves = {f"{old} to {new}" for old, new in itertools.permutations(MODES, 2)}
    assert done.keys() >= moves | {"unplug", "restore", "an update", "a pairing", "a true claim"}
    assert done.keys() >= {"a former card", "a replug for a code", "no twin", "another code"}


def test_it_finds_a_code_that_outlasts_a_reset(live, monkeypatch):
    monkeypatch.setattr(RecoveryCodes, "without_any", RecoveryCodes.carried_into)
    with pytest.raises(AssertionError, match="another code holds"):
        for seed in range(3):
            live(seed)


def test_it_finds_a_setting_that_stops_a_key_in_use(live, monkeypatch):
    def must_change(vital, protect, device_key, real=protection.must_change):
        if protect not in (None, vital.record.protect) and not vital.record.empty:
            raise WrongProtection("Reset the key.")
        return real(vital, protect, device_key)

    monkeypatch.setattr(protection, "must_change", must_change)
    with pytest.raises(WrongProtection):
        for seed in range(3):
            live(seed)
