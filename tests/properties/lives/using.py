"""The steps of a life that change what one key holds. Each gets a key that is in use."""

import hmac

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from qey.host.client.naming import rename_key
from qey.host.client.otp import Otp
from qey.shared.vendor import table
from qey.shared.vendor.messages import Bytes, Nothing
from qey.storage.contents.vault import Ciphers
from tests.properties.lives import things
from tests.properties.lives.model import Thing
from tests.properties.lives.things import ACCOUNTS, CHALLENGES, OPENPGP_KEYS, PASSKEYS
from tests.support.card import OATH, SIGN, InReader
from tests.support.rig import PERMISSION, RP, descriptor, sha256


def _one_of(world, choices):
    return world.chance.choice([*choices] or [None])


def _in_use(key, kind):
    held = key.model.held(kind)
    return [each for each in held if not kind.places or each.label in kind.in_use(key)]


def _with_label(model, thing):
    return [each for each in model.held(thing.kind) if each.label == thing.label]


def _with_setting(model, setting, value):
    """To set what is set already is no edit."""
    if model.may_show().get((setting, setting.field)) == {value}:
        return model
    return model.did(Thing(setting, setting.field), value)


def _with_pins_of(model, length):
    [least] = model.may_show()[things.PIN_LENGTH, things.PIN_LENGTH.field]
    return _with_setting(model, things.PIN_LENGTH, max(least, length))


def opens(ring, made, rp):
    return Ciphers(ring).unwrap(descriptor(made)["id"], sha256(rp)) is not None


def _require_safe_from_formers(world, key, made, rp):
    for former in (each for each in key.formers if not each.signs):
        world.done["a former card"] += 1
        assert not opens(former.ring, made, rp)


def make_second_factor(world, key):
    made = key.rig.register(token=key.token(PERMISSION.MAKE_CREDENTIAL, RP))
    world.second_factors.append((made, key.model.secrets))
    _require_safe_from_formers(world, key, made, RP)


def make(world, key, thing, value, replaced=()):
    before, kind = key.model, thing.kind
    if kind is CHALLENGES:
        before = _with_setting(before, things.SMART_CARD, True)

    def act():
        world.made[thing.label] = kind.make(key, thing, value)
        world.secrets_at[thing] = key.model.secrets

    after = before.deleted(replaced).did(thing, value)
    world.change(key, act, lambda: after, [before])
    if kind in things.CREDENTIALS and (made := world.made.get(thing.label)):
        _require_safe_from_formers(world, key, made, kind.plain.rp)
        assert not opens(key.rig.store._files.vital.record.ring, made, kind.plain.rp)


def make_named(world, key):
    kind, number = (
        world.chance.choice([PASSKEYS, ACCOUNTS, *things.CREDENTIALS, ACCOUNTS]),
        world.number(),
    )
    make(world, key, Thing(kind, f"thing {number}", f"user {number}"), f"name {number}")


def make_rival(world, key):
    """Register an account that this key or a twin has, or add one of the same name or secret."""
    twins = (each.model for each in world.keys if each.model.family == key.model.family)
    held = {it: names for each in twins for it, names in each.held().items()}
    whole = (it for it in held if it.kind in (PASSKEYS, ACCOUNTS) and it not in world.ever_damaged)
    if (other := _one_of(world, whole)) is None:
        return
    number, own = world.number(), key.model.held(other.kind)
    thing, name, replaced = other._replace(label=f"thing {number}"), min(held[other]), []
    if other.kind is PASSKEYS:
        replaced = [each for each in own if each.place == other.place]
    elif world.chance.random() < 0.5 and other.label in world.made:
        thing, name = other._replace(copy=number), world.made[other.label]
    if other.kind is ACCOUNTS and (
        _with_label(key.model, thing) or any(name in it for it in own.values())
    ):
        return
    world.rivals |= {other.label, thing.label}
    world.done["a copy" if thing.copy else "a rival"] += 1
    make(world, key, thing, name, replaced)


def fill_a_challenge_slot(world, key):
    thing = Thing(CHALLENGES, f"thing {world.number()}", world.chance.choice([1, 2, 2]))
    replaced = [each for each in _in_use(key, CHALLENGES) if each.place == thing.place]
    make(world, key, thing, CHALLENGES.value, replaced)


def fill_the_openpgp_slot(world, key):
    kind, before = OPENPGP_KEYS, _with_pins_of(key.model, 8)
    touch, emptied = kind.touch_of_next(key), before.deleted(_in_use(key, kind))
    secret = world.chance.randbytes(32)
    point = Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()

    def act():
        if generated is None:
            things.admin(key).put_key(SIGN, secret)

    generated = things.admin(key).generate() if world.chance.random() < 0.4 else None
    thing = Thing(kind, (generated or point).hex(), kind.places[0])
    world.made[thing.label] = point
    world.change(key, act, lambda: emptied.did(thing, touch), [before])


def choose_a_key(world, key):
    def in_use():
        return CHALLENGES.in_use(key) | OPENPGP_KEYS.in_use(key)

    aside = key.do(lambda session: session.call(table.LIST_ASIDE, Nothing())).keys
    assert len(aside) == len(key.model.held(CHALLENGES) | key.model.held(OPENPGP_KEYS)) - len(
        in_use()
    )
    if chosen := _one_of(world, aside):
        before = in_use()
        if world.survives(
            key, lambda: key.do(lambda it: it.call(table.CHOOSE_KEY, Bytes(chosen.id)))
        ):
            assert len(in_use() - before) == 1


def _usable(world, key, kinds):
    """Choose a thing, but no credential whose id was lost by an unplug before the answer."""
    kind = _one_of(world, (each for each in kinds if _in_use(key, each)))
    held = _in_use(key, kind) if kind else ()
    return _one_of(
        world, (it for it in held if kind not in things.CREDENTIALS or it.label in world.made)
    )


def rename(world, key):
    if thing := _usable(world, key, [ACCOUNTS, ACCOUNTS, *things.CREDENTIALS]):
        name, after = f"name {world.number()}", key.model
        for each in _with_label(after, thing):
            after = after.did(each, name)
        world.change(key, lambda: thing.kind.edit(key, thing, name), lambda: after)


def delete(world, key):
    kinds = [ACCOUNTS, PASSKEYS, CHALLENGES, things.BLOBS, things.ACCOUNTS_PASSWORD]
    if thing := _usable(world, key, [ACCOUNTS, *things.CREDENTIALS, *kinds]):
        after = key.model.deleted(_with_label(key.model, thing))
        world.change(key, lambda: thing.kind.delete(key, thing), lambda: after)


def set_the_touch(world, key):
    if thing := _usable(world, key, [OPENPGP_KEYS]):
        old, for_good = key.shown()[OPENPGP_KEYS, thing.label], len(OPENPGP_KEYS.TOUCHES) - 1
        new = world.chance.choice([each for each in (0, 0, 1, 1, 2, for_good) if each != old])
        if old != for_good:
            after = key.model.did(thing, new)
            world.change(key, lambda: OPENPGP_KEYS.edit(key, thing, new), lambda: after)


def set_a_value(world, key):
    kind, number = world.chance.choice([things.BLOBS, *things.VALUES]), world.number()
    thing, value = Thing(kind, world.chance.choice(kind.labels), copy=number), f"value {number}"
    if kind.protects:
        value = not key.shown().get((kind, thing.label), False)
    make(world, key, thing, value, _with_label(key.model, thing))


def change_a_setting(world, key):
    setting, model = world.chance.choice([things.ALWAYS_UV, *things.SETTINGS]), key.model
    old = key.shown().get((setting, setting.field))
    if (new := setting.following(old, world.chance)) != old:
        model = _with_pins_of(model, 12) if setting is things.PIN_LENGTH_SITES else model
        after = model.did(thing := Thing(setting, setting.field), new)
        world.change(key, lambda: setting.edit(key, thing, new), lambda: after)


def get_codes(world, key):
    """An account that counts gives a new code each time, by either interface."""
    if not any(map(ACCOUNTS.counts, key.model.held(ACCOUNTS))):
        number = world.number()
        make(world, key, Thing(ACCOUNTS, f"counting thing {number}"), f"name {number}")
    if thing := _one_of(world, filter(ACCOUNTS.counts, key.model.held(ACCOUNTS))):
        macs = [hmac.digest(thing.label.encode(), n.to_bytes(8), "sha1") for n in range(100)]
        first = macs.index(ACCOUNTS.mac(key, thing))
        key.do(lambda session: Otp(session).code(ACCOUNTS.id(key, thing)))
        key.replug()
        key.token(None)
        assert ACCOUNTS.mac(key, thing) == macs[first + 2]


def _erase(world, key, kinds, act):
    """The reset of one application leaves twins and backups their own."""
    model = key.model
    after = model.forgot({each for each in model.held() if each.kind in kinds})
    after = after._replace(damaged=frozenset(it for it in model.damaged if it.kind not in kinds))
    if world.change(key, act, lambda: after):
        world.done["an erased application"] += 1


def reset_the_codes(world, key):
    if key.model.held(ACCOUNTS):
        kinds = ACCOUNTS, things.ACCOUNTS_PASSWORD
        _erase(world, key, kinds, lambda: InReader(key.rig).select(OATH).send(0x04, 0xDEAD))


def reset_openpgp(world, key):
    if key.model.held(OPENPGP_KEYS):
        kinds = OPENPGP_KEYS, things.CARDHOLDER, things.PIN_STATUS
        _erase(world, key, kinds, lambda: InReader(key.rig).verify().send(0xE6))


def name_the_key(world, key):
    after = key.model._replace(name=f"key {world.number()}")
    world.change(key, lambda: key.do(lambda it: rename_key(it, after.name)), lambda: after)


# What one key does first, and then what it and its twin do without seeing each other.
QUARRELS = [
    (make_named, rename, rename),
    (make_named, delete, rename),
    (make_named, delete, delete),
    (make_named, make_rival, make_rival),
    (make_named, reset_the_codes, delete),
    (fill_a_challenge_slot, fill_a_challenge_slot, fill_a_challenge_slot),
    (fill_the_openpgp_slot, fill_the_openpgp_slot, fill_the_openpgp_slot),
    (fill_the_openpgp_slot, set_the_touch, set_the_touch),
    (fill_the_openpgp_slot, set_the_touch, reset_openpgp),
    (set_a_value, set_a_value, set_a_value),
    (set_a_value, delete, set_a_value),
    (change_a_setting, change_a_setting, change_a_setting),
]
STEPS = {
    make_named: 10,
    make_rival: 4,
    make_second_factor: 2,
    fill_a_challenge_slot: 3,
    fill_the_openpgp_slot: 3,
    choose_a_key: 2,
    rename: 5,
    delete: 6,
    set_the_touch: 3,
    set_a_value: 5,
    change_a_setting: 5,
    get_codes: 2,
    reset_the_codes: 1,
    reset_openpgp: 1,
    name_the_key: 1,
}
