"""The steps of a life with PINs, protections, cards, backups and spares."""

import contextlib
import shutil

import pytest
from fido2.ctap import CtapError

from qey.errors import QeyError
from qey.host.backup import refreshing, saving, spares
from qey.host.backup.pin_reset import PinReset
from qey.host.backup.restoring import Choices, Restore
from qey.host.backup.spares import Spare
from qey.host.client.erasing import Erasing
from qey.host.client.management import Management
from qey.host.client.protecting import Protecting
from qey.host.client.session import Session
from qey.host.folders.shelf import File
from qey.shared.advice import NO_MORE_SECRETS
from qey.shared.modes import FILE, MODES, PIN, TPM
from qey.shared.recovery_code import RecoveryCode
from qey.storage.errors import TpmError
from tests.properties.lives import claims, things, using
from tests.properties.lives.model import Model, Thing
from tests.properties.lives.things import ACCOUNTS, CHALLENGES, OPENPGP_KEYS
from tests.support.rig import verify

_MODES = [FILE, FILE, PIN, PIN, TPM]


def _twins_of(world, key):
    return [it for it in world.keys if it is not key and it.model.family == key.model.family]


@contextlib.contextmanager
def _unless_the_ring_is_full():
    try:
        yield
    except QeyError as error:
        if str(error) != NO_MORE_SECRETS:
            raise


# An empty key


def _new(world, **members):
    """Give the model of a key that has just got its first secrets."""
    model, number = Model(**members), world.number()
    first = {things.ALWAYS_UV: model.mode is PIN, things.PIN_LENGTH: 4, things.LONG_TOUCH: False}
    for setting, value in {**first, things.PIN_LENGTH_SITES: ()}.items():
        model = model.did(Thing(setting, setting.field), value)
    return model._replace(family=number, life=number)


def set_up(world, key):
    existing = (
        world.chance.choice(world.codes) if world.codes and world.chance.random() < 0.5 else None
    )
    mode, owner = world.chance.choice(_MODES), key.owner(existing)

    def job(session):
        Protecting(session).set_up(mode, existing_code=bool(existing))

    def after():
        if owner.code and owner.code not in world.codes:
            world.codes.append(owner.code)
        return _new(world, name="main", mode=mode, pin=owner.new_pin, code=owner.code)

    world.change(key, lambda: key.do(job, owner, screen=True), after, renews=True)


def begin_in_a_browser(world, key):
    """Make a second factor with no PIN, and only then give the key a PIN and a code."""
    if key.rig.store.protection.mode is not FILE:
        return
    made = key.rig.register()
    secrets = world.observe(key, []).model.secrets
    world.second_factors.append((made, secrets))
    key.model = _new(world, mode=FILE, secrets=secrets)
    while not key.pin:
        new_pin(world, key)
    _give_code(world, key, RecoveryCode.new())


def fit_or_remove_a_device_key(world, key):
    if key.rig.device_key:  # without which nothing reads its card, so it gets a new one
        key.rig.close()
        shutil.rmtree(key.rig.directory)
        key.rig.recovery = None
    key.rig.device_key = None if key.rig.device_key else world.chance.randbytes(32)
    key.replug()
    world.done["a device key"] += bool(key.rig.device_key)


def clone_a_card(world, key):
    """Copy another key's card, and with it that key's settings."""
    others = [each for each in world.keys if each.model.family and each.model.mode is not TPM]
    if others:
        original = world.chance.choice(others)
        key.rig.close()
        shutil.rmtree(key.rig.directory)
        shutil.copytree(original.rig.directory, key.rig.directory)
        for setting in ("device_key", "recovery", "stamp"):
            setattr(key.rig, setting, getattr(original.rig, setting))
        key.model, key.formers = original.model, []
        key.replug()
        world.done["a clone"] += 1


def restore(world, key, *, as_spare=False):
    """Restore one named file, or all that this computer has for one key."""
    if not (here := world.whole()):
        return
    others = {each.model.family for each in world.keys}
    path = world.chance.choice([it for it in here if here[it].family in others] or [*here])
    family, code = here[path].family, here[path].code
    named = [File.read(path)] if world.chance.random() < 0.25 else []
    sources = [here[path]] if named else [*world.whole(family, code).values()]
    mode, owner = (
        world.chance.choice(_MODES),
        key.owner(code, takes_offers=world.chance.random() < 0.3),
    )

    def choose(question, options):
        world.done["a choice of keys"] += 1
        meant = world.whole(family, code)
        return next(n for n, it in enumerate(options) if any(str(each) in it for each in meant))

    owner.on_screen = {"* Keep": "down"}  # so a twin's deletions count there too
    owner.choose, choices, results = choose, Choices(mode.name, False, False, True, True), []
    after = Model(family, world.number(), None, mode, owner.new_pin, code).learnt(sources)
    if named and not as_spare:
        after = after.kept(each for each in after.held() if each.kind.purpose)

    def job(session):
        if as_spare:
            results.append(Spare(named, choices, owner).bring_up_to_date(session).source)
        else:
            results.append(Restore(named, choices, owner).to_key(session).summary)

    screen = bool(named) or claims.has_one_code(world)
    with _unless_the_ring_is_full():
        if world.change(key, lambda: key.do(job, owner, screen=screen), lambda: after, renews=True):
            key.formers = []
            names = {each.name for each in sources}
            assert key.model.name.startswith("spare") if as_spare else key.model.name in names
            world.done["a spare" if as_spare else "a named restore" if named else "a restore"] += 1
    for summary in results:
        claims.of_a_restore(summary, after, sources)
        world.notice_backups(key)
        assert claims.is_said_to_be_backed_up(world, key) or after.damaged


def make_a_spare(world, key):
    if others := [each for each in world.keys if each.model.family]:
        back_up(world, world.chance.choice(others))
    restore(world, key, as_spare=True)


FOR_AN_EMPTY_KEY = {
    make_a_spare: 10,
    restore: 6,
    clone_a_card: 2,
    fit_or_remove_a_device_key: 3,
    set_up: 2,
    begin_in_a_browser: 1,
}


# The PIN, the protection and the code


def new_pin(world, key):
    owner, job = key.owner(), Management.change_pin if key.pin else Management.set_pin
    after = key.model._replace(pin=owner.new_pin)

    def act():
        key.do(lambda session: job(Management(session)), owner, screen=True)

    world.change(key, act, lambda: after, renews=True)


def protect(world, key):
    old, owner = key.model, key.owner()
    mode = world.chance.choice([each for each in MODES.values() if each != old.mode])
    former, stronger = key.remember_card(), mode.outranks(old.mode)
    after = old._replace(mode=mode, pin=owner.new_pin if stronger else old.pin)

    def act():
        key.do(lambda it: Protecting(it).protect(mode, allow_weaker=True), owner, screen=True)

    with _unless_the_ring_is_full():
        if world.change(key, act, lambda: after, renews=stronger):
            key.formers += [former] * stronger
            world.done[f"{old.mode.name} to {mode.name}"] += 1


def _give_code(world, key, code):
    """By the card reader, which any key allows."""
    world.codes += [code] * (code not in world.codes)
    key.rig.recovery, key.rig.stamp = code.recipient(), world.chance.randbytes(8)
    key.model = key.model._replace(code=code)
    key.replug()


def new_code(world, key):
    """Give a key a new code. Its twins may get that now, or later, or never."""
    key.formers.append(key.remember_card(signs=True))
    code = RecoveryCode.new()
    for each in (key, *(it for it in _twins_of(world, key) if world.chance.random() < 0.7)):
        _give_code(world, each, code)


def forget_the_pin(world, key):
    """The paper and any backup with the key's secrets give it a new PIN, and it keeps all."""
    model, owner = key.model, key.owner()
    owner.pin = None
    serves = any(model.secrets <= it.secrets for it in world.whole(code=model.code).values())
    key.replug()

    def act():
        key.do(lambda session: PinReset(session).run(), owner, screen=True)

    if serves:
        key.model = model._replace(pin=owner.new_pin)
        while not world.survives(key, act):
            world.notice_backups(key)
        world.done[f"a PIN reset with {model.mode.name}"] += 1
    else:
        with pytest.raises(QeyError, match=r"no backup for this key|No other backup here serves"):
            act()
        world.done["no backup for a PIN reset"] += 1
    return serves


def block_the_pin(world, key):
    """The advice must be true, and even a reset must give a working key."""
    while key.rig.store.pin.retries:
        key.replug()
        with pytest.raises(CtapError):
            key.rig.token(pin="not the PIN")
    with pytest.raises(QeyError, match=r"run: qey pin reset$") as refusal:
        key.do(lambda session: Management(session).unlock())
    for made, secrets in world.second_factors:
        if secrets <= key.model.secrets:
            works = False
            with contextlib.suppress(CtapError):
                verify(made, key.rig.sign_in(made))
                works = True
            assert works == ("Second factors still work" in str(refusal.value))
    if forget_the_pin(world, key):
        world.done["a blocked PIN replaced"] += 1
    else:
        key.replug()
        key.rig.ctap.reset()
        key.model = Model()


def reset(world, key):
    """Where the owner takes the offer of a backup, that holds all that the reset erases."""
    former, before = key.remember_card(), key.model
    owner = key.owner(takes_offers=world.chance.random() < 0.5 and not before.damaged)
    key.replug()

    def back_up_first(session):
        with world.steady():
            saving.after_new_secret(session)
        world.notice_backups(key)

    erasing = Erasing(Session(None, owner, device=key.rig), back_up_first)
    if world.change(key, erasing.reset, Model):
        key.formers.append(former)
        assert not owner.takes_offers or any(
            it.holds_all_of(before) for it in world.whole().values()
        )


# The hardware


def fit_or_remove_the_screen(world, key):
    key.has_screen = not key.has_screen


def remove_and_fit_the_chip(world, key):
    key.chip.stop()
    needed = key.model.mode is TPM
    with pytest.raises(TpmError, match="is fitted") if needed else contextlib.nullcontext():
        key.replug()
    key.chip.start()
    key.replug()
    erasing = Erasing(Session(None, key.owner(), device=key.rig), None)
    with pytest.raises(QeyError, match="depend on its TPM") if needed else contextlib.nullcontext():
        erasing.erase_tpm()
    key.replug()


def edit_the_setting(world, key):
    key.setting = world.chance.choice([None, *MODES])
    key.replug()


def damage_a_row(world, key):
    """The owner then backs up what is left."""
    held = key.model.held()
    named = [it for it in held if it.kind in (*things.CREDENTIALS, ACCOUNTS)]
    if not (alone := [each for each in named if each.label not in world.rivals]):
        return
    thing, vault = world.chance.choice(alone), key.rig.store.credentials.vault()
    if thing.kind is ACCOUNTS:
        found, _ = vault.row_with_handle(thing.kind.purpose, ACCOUNTS.id(key, thing).encode())
    else:
        [found] = (it for it in vault.passkeys() if it.passkey.user.display_name == thing.label)
    sql, spoil = key.rig.store._files.database.sql, "packed = zeroblob(length(packed))"
    with sql.transaction():
        sql.query(f"UPDATE passkey SET {spoil} WHERE position = ?", found.position)
    key.replug()
    world.ever_damaged.add(thing)
    key.model = key.model.forgot({thing})._replace(damaged=key.model.damaged | {thing})
    claims.of_the_key(world, key, every=True)
    back_up(world, key)
    world.done["a damaged row"] += 1


# Backups and spares


def back_up(world, key):
    saved = key.do(saving.from_key)
    assert world.notice_backups(key) == 1
    assert any(saved.damage) == bool(key.model.damaged)
    assert bool(saved.copy) == bool(world.second and world.second.is_dir())
    assert key.model.damaged or claims.is_said_to_be_backed_up(world, key)


def refresh(world, key):
    """After one backup, this computer gets an unlocked key's next with no PIN and no touch."""
    back_up(world, key)
    before = key.model
    ending = world.chance.choice([None, None, None, new_code, protect])
    using.make_named(world, key)
    if ending:
        ending(world, key)
    key.unlock()
    if is_locked := world.chance.random() < 0.25:
        key.do(lambda session: Management(session).lock())
    owner, touches = key.owner(), len(key.rig.button.asked)
    is_whole = world.survives(key, lambda: key.do(refreshing.fresh_status, owner))
    refreshed = world.notice_a_refresh(key)
    assert owner.asked == [] and len(key.rig.button.asked) == touches
    assert not (is_locked and refreshed)
    if is_whole and not (is_locked or ending or before.damaged):
        assert any(each.holds_all_of(key.model) for each in world.whole().values())


def lose_or_damage_a_file(world, key):
    if paths := world.paths():
        path = world.chance.choice(paths[-3:] if world.chance.random() < 0.5 else paths)
        data, how = path.read_bytes(), world.chance.choice(["lost", "cut short", "altered"])
        at = world.chance.randrange(world.chance.choice([200, len(data) + 1]))
        flipped = bytes(each ^ 1 for each in data[at : at + 1])
        path.write_bytes(data[:at] + (flipped + data[at + 1 :] if how == "altered" else b""))
        if how == "lost":
            path.unlink()
        world.done[f"a file that is {how}"] += 1


def update_without_the_second_place(world, key):
    if world.second:
        world.second.rename(away := world.directory / "away")
        update(world, key)
        world.notice_backups(key)
        claims.of_the_key(world, key)
        away.rename(world.second)
        world.done["an absent place"] += 1


def forget_a_twin(world, key):
    if names := sorted({each.name for each in world.whole(key.model.family).values()}):
        with contextlib.suppress(QeyError):  # if that key has been renamed since
            name = world.chance.choice(names)
            spares.forget(name, lambda: key.do(lambda session: session.qey_status()))
        world.forgotten.add(name)


def update(world, key, *, from_a_twin=True):
    """Take in one named file, or all that this computer has of the key and its twins."""
    if from_a_twin and (twins := _twins_of(world, key)) and world.chance.random() < 0.8:
        twin = world.chance.choice(twins)
        if twin.model.code != key.model.code and world.chance.random() < 0.5:
            key.formers = []
            _give_code(world, key, twin.model.code)  # as the owner is told to
        back_up(world, twin)
    old, here = key.model, world.whole()
    path = world.chance.choice([*here]) if here and world.chance.random() < 0.15 else None
    fit = world.whole(old.family, old.code)
    sources = [model for each, model in fit.items() if path in (None, each)]
    shown = world.observe(key, [old.pin]).shown
    in_use = {kind: kind.in_use(key) for kind in (CHALLENGES, OPENPGP_KEYS)}
    losses = claims.losses(old.learnt(sources), shown)
    keeps = bool(losses) and world.chance.random() < 0.4
    kept = [
        it
        for it, values in old.held().items()
        if shown[it.kind, it.label] in values and it[:2] in losses
    ]
    after = old.kept({it[:2]: it for it in kept}.values() if keeps else ()).learnt(sources)
    owner, results = key.owner(keeps=[""] * keeps), []

    def act():
        spare = Spare(
            [File.read(path)] if path else [], Choices(None, False, False, True, True), owner
        )
        results.append(key.do(spare.bring_up_to_date, owner, screen=True))

    if world.chance.random() < 0.5:
        key.replug()
    was_cut, key.model = False, after
    try:
        if keeps:
            act()
        elif was_cut := not world.survives(key, act):
            now = world.observe(key, [old.pin]).shown
            assert now.keys() >= shown.keys() & after.may_show().keys()
            act()
    except QeyError as error:
        claims.of_a_refused_update(
            world, str(error), old, here if path is None else {path: here[path]}
        )
    world.require(key, after)
    for kind, labels in in_use.items():
        assert labels & {each.label for each in after.held(kind)} <= kind.in_use(key)
    if results and not was_cut:
        claims.of_an_update(results[0], owner.losses, losses, old, after)
        world.done["an update" if results[0].source else "nothing to take in"] += 1
        world.done["a loss that is kept" if keeps else "a loss"] += len(losses)


def _exchange(world, key, twin):
    for source, target in ((key, twin), (twin, key)):
        back_up(world, source)
        update(world, target, from_a_twin=False)
        world.notice_backups(target)


def use_both_twins(world, key):
    """Bring two twins in step, do the same sort of thing with each, and do that again."""
    if not (twins := [it for it in _twins_of(world, key) if it.model.code == key.model.code]):
        return
    twin = world.chance.choice(twins)
    prepare, *steps = world.chance.choice(using.QUARRELS)
    prepare(world, key)
    _exchange(world, key, twin)
    for each, step in zip((key, twin), steps, strict=True):
        print(" ", step.__name__, each.rig.directory.name)
        each.unlock()
        step(world, each)
    _exchange(world, key, twin)
    if key.model.deeds == twin.model.deeds:
        own, twins = key.shown(), twin.shown()
        may_differ = things.BLOBS, things.ACCOUNTS_PASSWORD  # each key goes on with its own
        assert all(own[it] == twins[it] for it in own if it[0] not in may_differ)
        world.done["twins that agree"] += 1


def pair_again(world, key):
    """A twin's stronger protection ends the pairing."""
    for twin in _twins_of(world, key)[:1]:
        twin.unlock()
        protect(world, twin)
        back_up(world, twin)
    update(world, key)


STEPS = {
    update: 12,
    use_both_twins: 8,
    back_up: 4,
    refresh: 3,
    lose_or_damage_a_file: 4,
    pair_again: 2,
    protect: 2,
    reset: 4,
    damage_a_row: 2,
    forget_the_pin: 2,
    block_the_pin: 1,
    new_pin: 2,
    new_code: 1,
    forget_a_twin: 1,
    update_without_the_second_place: 1,
    fit_or_remove_the_screen: 2,
    remove_and_fit_the_chip: 1,
    edit_the_setting: 1,
}
