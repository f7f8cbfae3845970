"""The power goes at every TPM command and every card write. See docs/testing.md."""

import contextlib
import itertools
import shutil
import sqlite3
from typing import NamedTuple

import pytest

from qey.host.backup.restoring import Choices
from qey.host.backup.spares import Spare
from qey.host.client.protecting import Protecting
from qey.host.folders.shelf import File
from qey.shared.modes import MODES
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.medium.vital import VitalFiles
from tests.storage.tpm import wire as tpm
from tests.storage.tpm.thief import Thief
from tests.support import vendor
from tests.support.rig import ERR, PIN, CoreRig, fails
from tests.support.sessions import Answers, open_session
from tests.support.vendor import NEW_PIN
from tests.usb.owner import RETRIES, Holdings, Owner, examine

PINS = (PIN, NEW_PIN)


class Moment(NamedTuple):
    """What a cut leaves, and how many guesses the chip has answered since the recording began."""

    card: frozenset
    chip: bytes
    answered: int


class Loss(AssertionError):
    pass


class Cuts:
    def __init__(self, directory, chip, wire):
        self._directory, self._chip, self._wire = directory, chip, wire
        self._recording = False
        self.moments = []

    def watch(self, patch):
        """Before the key starts, since it keeps its database open."""

        def connect(*arguments, real=sqlite3.connect, **options):
            connection = real(*arguments, **options)
            connection.set_trace_callback(lambda _: self._cut())
            return connection

        def write(real):
            def cut_around(path, content):
                self._cut()
                if path.exists():
                    self._cut({path.name: content[:512] + path.read_bytes()[512:]})
                real(path, content)
                self._cut()

            return cut_around

        def pass_on(command):
            self._cut()
            return self._wire.send(command)

        self._wire.meddle = pass_on
        patch.setattr(sqlite3, "connect", connect)
        patch.setattr(disk, "overwrite", write(disk.overwrite))
        patch.setattr(disk, "create", write(disk.create))

    @contextlib.contextmanager
    def recording(self):
        self.moments, self._recording = [], True
        self._wire.log.clear()
        yield
        self._cut()
        self._recording = False

    def _cut(self, torn=()):
        if self._recording:
            card = {path.name: path.read_bytes() for path in self._directory.iterdir()} | dict(torn)
            answered = sum(tpm.code(c) == tpm.POLICY_SECRET for c, _ in self._wire.log)
            self.moments.append(Moment(frozenset(card.items()), self._chip.state, answered))

    def put_back(self, moment):
        shutil.rmtree(self._directory)
        self._directory.mkdir(0o700)
        for name, content in moment.card:
            (self._directory / name).write_bytes(content)
        self._chip.become(moment.chip)

    def survey(self, registrations):
        """What the owner finds after each cut."""
        found = {}
        for moment in self.moments:
            if moment[:2] not in found:
                self.put_back(moment)
                found[moment[:2]] = self._power_up(registrations)
        print(f"{len(self.moments)} cuts left {len(found)} states of card and chip")
        return [found[moment[:2]] for moment in self.moments]

    def _power_up(self, registrations):
        try:
            with contextlib.closing(CoreRig(self._directory, "tpm", tpm=self._chip.tcti)) as rig:
                if not rig.store.empty:
                    return examine(rig, PINS, registrations)[0]
                assert rig.store.credentials.count() == 0
                assert self._chip.tool("getcap", "handles-nv-index").stdout == b""
                return Holdings()  # which it starts as only beside a blank chip
        except Exception as error:
            raise Loss(repr(error)) from error


@pytest.fixture
def cuts(tmp_path, chip, wire, monkeypatch):
    cuts = Cuts(tmp_path / "card", chip, wire)
    cuts.watch(monkeypatch)
    return cuts


@pytest.fixture
def owner(cuts, plug_in, wire):
    return Owner(plug_in(wire))


@pytest.fixture
def settled(owner):
    """Of a locked key with credentials, after one wrong PIN."""
    owner.set_pin(PIN)
    owner.register("ann", True)
    owner.register("bob", False)
    owner.write_blob(100)
    owner.mistype_pin()
    owner.replug()
    return owner


def live_through(cuts, owner, action):
    """Each state that the owner may find, in order. None comes back once it has passed."""
    with cuts.recording():
        action()
    owner.rig.close()
    found = cuts.survey(owner.registrations)
    return [now for now, before in zip(found, [None, *found], strict=False) if now != before]


def test_set_up(cuts, owner):
    assert live_through(cuts, owner, lambda: owner.set_pin(PIN)) == [Holdings(), Holdings(PIN)]


def test_the_right_pin_never_costs_a_try(cuts, settled):
    old = settled.expected
    assert live_through(cuts, settled, settled.rig.token) == [old, old._replace(retries=RETRIES)]


def test_a_wrong_pin_is_counted_before_it_is_answered(cuts, settled):
    old = settled.expected
    assert live_through(cuts, settled, settled.mistype_pin) == [old, settled.expected]
    left = [found.retries for found in cuts.survey(settled.registrations)]
    assert left == [old.retries - moment.answered for moment in cuts.moments]


def test_a_change_of_pin(cuts, settled, chip):
    old = settled.expected
    found = live_through(cuts, settled, lambda: settled.change_pin(NEW_PIN))
    assert found == [old, old._replace(retries=RETRIES), settled.expected]

    # A thief who comes before the next start, and has the old card and the new: one PIN has tries.
    first, last = cuts.moments[0], cuts.moments[-1]
    for state in dict.fromkeys(moment.chip for moment in cuts.moments):
        opened = []
        for card, pin in (first.card, PIN), (last.card, NEW_PIN):
            cuts.put_back(Moment(card, state, 0))
            opened.append(bool(Thief(settled.rig.directory, chip).guess([pin])))
        assert sorted(opened) == [False, True]


def test_a_reset(cuts, settled):
    old = settled.expected
    assert live_through(cuts, settled, settled.reset) == [old, Holdings()]


def test_a_restore(cuts, settled, paper):
    backup = vendor.backup(settled.rig)
    restored = settled.expected._replace(pin=NEW_PIN, retries=RETRIES)
    settled.reset()
    found = live_through(cuts, settled, lambda: vendor.restore(settled.rig, backup, paper.code))
    assert found == [Holdings(), restored]


def cut_pin_reset(cuts, owner, backup, code):
    """Each state of card and chip that a cut in a PIN reset leaves, in order."""
    with cuts.recording():
        owner.reset_pin(backup, code, NEW_PIN)
    owner.rig.close()
    return list(dict.fromkeys(Moment(*each[:2], 0) for each in cuts.moments))


@pytest.fixture
def backup(settled):
    """From before the last passkey."""
    file = vendor.backup(settled.rig)
    settled.register("cy", True)
    settled.mistype_pin()
    settled.replug()
    return file


def test_a_pin_reset_leaves_a_working_pin_or_can_be_repeated(cuts, settled, backup, paper):
    old, found = settled.expected, []
    moments = cut_pin_reset(cuts, settled, backup, paper.code)
    for moment in moments:
        cuts.put_back(moment)
        settled.replug()
        rig = settled.rig
        is_blocked = rig.pin.get_pin_retries()[0] == 0
        if is_blocked:
            with fails(ERR.PIN_BLOCKED):
                rig.token()
            assert rig.store.pin.guard(MODES["tpm"]).examine()[1] == 0
            settled.reset_pin(backup, paper.code, NEW_PIN)
            settled.replug()
        found.append((is_blocked, examine(rig, PINS, settled.registrations)[0]))
        assert not rig.store.pin.guard(MODES["tpm"])._state.resetting and rig.faults == []
        rig.close()
    print(f"{len(cuts.moments)} cuts left {len(moments)} states of card and chip")
    new = settled.expected
    assert [each for each, _ in itertools.groupby(found)] == [
        (False, old),
        (True, new),
        (False, new),
    ]


def test_a_second_cut_in_a_pin_reset_and_a_reset_in_its_place(cuts, settled, backup, paper):
    moments = cut_pin_reset(cuts, settled, backup, paper.code)
    cuts.put_back(moments[len(moments) // 2])
    settled.replug()
    again = cut_pin_reset(cuts, settled, backup, paper.code)
    tries = []
    for moment in again:
        cuts.put_back(moment)
        settled.replug()
        tries.append(settled.rig.pin.get_pin_retries()[0])
        settled.reset()
        settled.replug()  # which an empty key does only beside a blank chip
        settled.rig.close()
    assert [each for each, _ in itertools.groupby(tries)] == [0, RETRIES]


def test_a_pin_reset_never_clears_another_chip(cuts, settled, backup, paper, chip, plug_in):
    moments = cut_pin_reset(cuts, settled, backup, paper.code)
    cuts.put_back(moments[len(moments) // 2])
    settled.replug()
    assert chip.tool("clear", "-c", "p").returncode == 0
    other = plug_in(chip, "another card")
    other.pin.set_pin(PIN)
    with fails(ERR.OTHER):
        settled.reset_pin(backup, paper.code, NEW_PIN)
    other.replug()
    assert other.token()


def test_a_pin_reset_whose_last_write_fails_is_not_called_done(settled, backup, paper, monkeypatch):
    def refuse(vital, record):
        raise StoreError("The card has failed.")

    with monkeypatch.context() as patch, fails(ERR.OTHER):
        patch.setattr(VitalFiles, "commit", refuse)
        settled.reset_pin(backup, paper.code, NEW_PIN)
    assert settled.rig.pin.get_pin_retries()[0] == 0
    settled.reset_pin(backup, paper.code, NEW_PIN)
    assert examine(settled.rig, PINS, settled.registrations)[0] == settled.expected


def move(owner, mode):
    """Return the PIN that the key then has."""
    answers = Answers(PIN, NEW_PIN)
    Protecting(open_session(owner.rig, answers)).protect(MODES[mode], allow_weaker=True)
    return NEW_PIN if "new PIN" in answers.asked else PIN


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(MODES, 2)))
def test_a_change_of_protection(cuts, plug_in, wire, chip, old, new):
    """The PIN and the mode change together, and a chip that the key does not need is left blank."""
    owner = Owner(plug_in(wire))
    owner.rig.replug(old)
    owner.set_pin(PIN)
    owner.register("ann", True)
    owner.register("bob", False)
    owner.write_blob(100)
    with cuts.recording():
        pin = move(owner, new)
    owner.rig.close()
    found, moments = [], dict.fromkeys(Moment(*each[:2], 0) for each in cuts.moments)
    for moment in moments:
        cuts.put_back(moment)
        with contextlib.closing(CoreRig(owner.rig.directory, old, tpm=chip.tcti)) as rig:
            mode = rig.store.protection.mode.name
            holdings = examine(rig, PINS, owner.registrations)[0]
        assert holdings.retries >= RETRIES - 1
        assert bool(chip.tool("getcap", "handles-nv-index").stdout) == (mode == "tpm")
        found.append((mode, holdings._replace(retries=RETRIES)))
    print(f"{len(cuts.moments)} cuts left {len(moments)} states of card and chip")
    expected = [(old, owner.expected), (new, owner.expected._replace(pin=pin))]
    assert [state for state, _ in itertools.groupby(found)] == expected


def test_the_update_of_a_spare(cuts, owner, paper, tmp_path):
    with contextlib.closing(CoreRig(tmp_path / "main", recovery=paper.code.recipient())) as rig:
        main = Owner(rig)
        main.set_pin(PIN)
        main.register("ann", True)
        vendor.restore(owner.rig, vendor.backup(rig), paper.code, pin=PIN)
        old = main.expected
        main.delete("ann")
        main.register("bob", True)
        main.write_blob(100)
        (tmp_path / "backup").write_bytes(vendor.backup(rig))
    spare, owner.registrations = (
        Spare([File.read(tmp_path / "backup")], Choices(), Answers(PIN)),
        main.registrations,
    )
    found = live_through(
        cuts, owner, lambda: spare.bring_up_to_date(open_session(owner.rig, Answers(PIN)))
    )
    signs_for_bob = old._replace(credentials=frozenset(["bob"]))  # where the site names him
    assert found == [signs_for_bob, main.expected]


def test_a_second_cut_in_the_start_that_clears_up(cuts, owner):
    with cuts.recording():
        owner.set_pin(PIN)
    owner.rig.close()
    cuts.put_back(cuts.moments[len(cuts.moments) // 2])
    assert live_through(cuts, owner, owner.replug) == [Holdings()]
    assert len({moment.chip for moment in cuts.moments}) > 1
    owner.replug()
    owner.set_pin(PIN)


@pytest.mark.parametrize("delivered", [False, True])
def test_a_chip_that_drops_out_of_a_change_of_pin_while_the_key_runs(settled, wire, delivered):
    def drop(command):
        if tpm.code(command) != tpm.NV_CHANGE_AUTH:
            return wire.send(command)
        return wire.send(command) and None if delivered else None

    rig, wire.meddle = settled.rig, drop
    with fails(ERR.OTHER):
        rig.pin.change_pin(PIN, NEW_PIN)
    wire.meddle = wire.send
    assert rig.store.pin.locked  # so that no second change comes before the first is known
    assert examine(rig, PINS, settled.registrations)[0].pin == PINS[delivered]
    assert rig.store._files.vital.record.pin_length == len(PINS[delivered])


@pytest.mark.parametrize("action", ["set_pin", "change_pin"])
def test_without_its_first_note_on_the_card_the_key_is_lost(cuts, owner, monkeypatch, action):
    from qey.storage.secrets.tpm.guard import TpmGuard

    if action == "change_pin":
        owner.set_pin(PIN)
    monkeypatch.setattr(TpmGuard, "_note", lambda *_: None)
    with pytest.raises(Loss):
        live_through(cuts, owner, lambda: getattr(owner, action)(NEW_PIN))
