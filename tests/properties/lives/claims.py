"""Checks each sentence that Qey says about the owner's safety against the model."""

import contextlib
import io
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from qey import cli, process
from qey.host.client import connection
from qey.host.client.erasing import Erasing
from qey.host.client.session import Session
from qey.host.commands import restore
from qey.host.terminal import prompts
from qey.shared.words import counted
from tests.properties.lives import things
from tests.properties.lives.model import Model
from tests.properties.lives.using import opens
from tests.properties.lives.world import Plugged
from tests.support.rig import ERR, PERMISSION, RP, fails, verify


def qey(world, key, *arguments, code=None):
    """Run a command with this key plugged in, and return all that it prints."""
    printed, device = io.StringIO(), Plugged(key.rig)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "open_key", lambda *_: device)
        patch.setattr(connection, "all_qeys", lambda *_: contextlib.nullcontext([device]))
        patch.setattr(prompts, "ask_secret", lambda what: str(code))
        patch.setattr(restore, "has_piped_input", lambda: False)
        patch.setattr(process, "guard_memory", lambda: None)
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            cli.main([*map(str, arguments)])
    world.notice_a_refresh(key)
    return printed.getvalue()


def _row(text, title):
    return re.search(rf"(?m)^{title}  +(.*)$", text)[1]


def is_said_to_be_backed_up(world, key):
    return _row(qey(world, key, "info"), "Last backup") == "up to date"


def has_one_code(world):
    return len({world.written_as(each).model.code for each in world.paths()}) == 1


# What is said of a key


def of_the_key(world, key, *, every=False):
    """Ask ``qey info``, and one or all of ``qey doctor`` and ``qey reset``."""
    said = qey(world, key, "info")
    assert _row(said, "Name") == key.model.name
    assert _row(said, "Protection") == key.model.mode.name
    _of_the_last_backup(world, key.model, last := _row(said, "Last backup"))
    _of_twins(world, key.model, said, last)
    for check in (_doctor, _reset) if every else world.chance.sample([_doctor, _reset], 1):
        check(world, key)
    _of_the_seal(world, key, _row(said, "Sealed"))


def _doctor(world, key):
    said = qey(world, key, "doctor", "--usb")
    last = re.search(r"a recovery code; last backup: (.*?)(\. |; make|; run|; to |$)", said, re.M)[
        1
    ]
    _of_the_last_backup(world, key.model, last)
    _of_twins(world, key.model, said, last)
    assert ("sealed only in part" in said) >= bool(_weaker_twins(world, key.model))
    assert ("FAIL" in said) == bool(key.model.damaged), said


def _reset(world, key):
    class Declined(Exception):
        pass

    def confirm(question):
        raise Declined

    owner, model = key.owner(), key.model
    owner.confirm = confirm
    with pytest.raises(Declined):
        Erasing(Session(None, owner, device=key.rig), None).reset()
    [said] = owner.told
    if whole := re.search(r"holds (all .*): (.*)\. Its recovery code restores that", said):
        backup = world.whole(code=model.code)[Path(whole[2])]
        assert backup.holds_all_of(model) and (whole[1] == "all of it") == (not backup.damaged)
        world.done["a reset that loses nothing"] += 1
    else:
        assert said.startswith("Warning"), said
        _of_what_is_lacking(world, model, said)


def _of_the_last_backup(world, model, said):
    if said.startswith(("up to date", "has all that can be read")):
        here = world.whole(code=model.code).values()
        assert any(each.holds_all_of(model) for each in here), "it is not backed up"
        world.done["up to date"] += 1
    else:
        assert said.startswith(("lacks", "made", "none")), said
        _of_what_is_lacking(world, model, said)


def _of_what_is_lacking(world, model, said):
    """A file that is said to be elsewhere is not here, and whatever no backup has is named."""
    if elsewhere := re.search(r" as (\S+), and not on this computer", said):
        assert elsewhere[1] not in {each.name for each in world.whole()}
        assert world.backups[elsewhere[1]].model.life == model.life
        world.done["a backup that is elsewhere"] += 1
    if not said.startswith("none"):
        saved = {thing for each in world.every_backup() for thing in each.known()}
        for thing in model.held().keys() - saved:
            assert not thing.kind.purpose or thing.kind.purpose.noun in said
            world.done["a thing that no backup has"] += 1


def _twins_here(world, model):
    """Map the name of each twin that this computer can tell from the others to its backups."""
    backups = [world.written_as(each).model for each in world.paths()]
    lives, whole = defaultdict(list), world.whole().values()
    for each in (it for it in backups if it.family == model.family):
        lives[each.life].append(each)
    names = Counter(name for own in lives.values() for name in {each.name for each in own})
    return {
        own[0].name: own
        for life, own in lives.items()
        if life != model.life and all(each in whole for each in own)
        if all(names[it.name] == 1 and it.name == own[0].name for it in own)
        if own[0].name not in {model.name, *world.forgotten}
    }


def _of_twins(world, model, said, last):
    """A twin that is behind or ahead is named, and no key that is not there."""
    behind = re.findall(r"Its twin '(.*)' lacks some", said)
    ahead = re.findall(r"A backup here of '(.*)' may have something", said)
    family = world.every_backup(model.family)
    for name in behind + ahead:
        assert name in {each.name for each in family if each.life != model.life}
    for name, backups in _twins_here(world, model).items() if last == "up to date" else ():
        own = {each for each in model.held() if each.kind.purpose}
        if all(own - each.known() for each in backups):
            assert name in behind
            world.done["a twin that is behind"] += 1
        theirs = [{it for it in each.held() if it.kind.purpose} for each in backups]
        if all(each - model.known() - model.damaged for each in theirs):
            assert name in ahead
            world.done["a twin that is ahead"] += 1


def _weaker_twins(world, model):
    twins = _twins_here(world, model).values()
    return [each for each in twins if all(model.mode.outranks(it.mode) for it in each)]


def _of_the_seal(world, key, said):
    """Play the thief with each card that the key has heard of."""
    model = key.model
    if said != "yes":
        family = world.every_backup(model.family)
        assert said.startswith("only in part") and any(
            model.mode.outranks(it.mode) for it in family
        )
        world.done["sealed only in part"] += 1
    elif model.mode.seals_all:
        assert not _weaker_twins(world, model)
        made = key.rig.register(token=key.token(PERMISSION.MAKE_CREDENTIAL, RP))
        rings = {*model.open_rings, key.rig.store._files.vital.record.ring}
        assert not any(opens(each, made, RP) for each in rings), "it is not sealed"
        world.done["sealed"] += 1


# What is said of backups


def dry_run(world, key):
    """Check one named file or all for a code, and compare the verdict with the model."""
    if not (here := world.whole()):
        return
    path, is_named = world.chance.choice([*here]), world.chance.random() < 0.5
    code = here[path].code
    key.rig.fit_screen(key.has_screen and (is_named or has_one_code(world)))
    key.rig.hand.answers = key.owner(code)
    said = qey(world, key, "restore", "--dry-run", *[path] * is_named, code=code)
    key.rig.fit_screen(False)
    sources = [here[path]] if is_named else [*world.whole(code=code).values()]
    if "There are backups of several keys" in said:
        assert len({world.written_as(each).model.family for each in world.paths()}) > 1
        return
    joined, model = Model().learnt(sources), key.model
    assert sorted(re.split(", | and ", _row(said, "Stored on the key"))) == sorted(
        _counts(joined) or ["0 passkeys"]
    )
    _of_being_partial("PARTIAL" in said, sources)
    assert ("is NOT a backup of" in said) == (sources[0].family != model.family)
    if "It holds all of" in said:
        assert model.secrets <= joined.secrets and model.held().keys() <= joined.known()
        world.done["a dry run that holds all"] += 1


def _counts(model):
    kinds = Counter(kind.purpose for kind, _ in model.may_show() if kind.purpose)
    return [counted(number, each.noun, f"{each.noun}s") for each, number in kinds.items()]


def _of_being_partial(is_said, sources):
    assert all(each.damaged for each in sources) <= is_said <= any(it.damaged for it in sources)


def of_a_restore(summary, model, sources):
    assert sorted(summary.held.parts()) == sorted(_counts(model))
    _of_being_partial(summary.partial, sources)


def losses(after, shown):
    """List what an update takes from a key, as the kinds and labels of which it must ask."""
    guards = things.ALWAYS_UV, things.OPENPGP_KEYS, things.PIN_STATUS
    allowed = after.may_show()

    def is_lost(kind, label):
        old, new = shown[kind, label], allowed.get((kind, label))
        if kind is things.ACCOUNTS_PASSWORD:
            return old not in (new or ())
        if new is None:
            return bool(kind.purpose)
        return kind in guards and max(new) < old

    return [each for each in shown if is_lost(*each)]


def of_an_update(done, asked, losses, old, after):
    """The owner was asked about each loss, and the last line counts what has happened."""
    assert len(asked) == len(losses), (asked, losses)
    before, now = ({it for it in each.may_show() if it[0].purpose} for each in (old, after))
    if done.source is None:
        assert (after.deeds, after.secrets) == (old.deeds, old.secrets)
    else:
        assert re.search(
            rf": {len(now - before)} added, .* and {len(before - now)} deleted", str(done)
        )


def of_a_refused_update(world, said, model, offered):
    """The reason must be true. That the key has lost no chance by it, its state shows."""
    twins = [each for each in offered.values() if each.family == model.family]
    reasons = {
        "does not have that backup's recovery code": any(
            it.code != model.code for it in offered.values()
        ),
        "is no twin of": not twins,
        "This is the key that made the backups here": all(it.life == model.life for it in twins),
        "There is no backup in": not offered,
    }
    [reason] = [each for each in reasons if each in said] or [said]
    assert reasons.get(reason), said
    world.done[reason] += 1


# What works


def of_what_works(world, key):
    """Use a few of the key's things, and try some that it does not hold."""
    model, sample = key.model, lambda some, most: world.chance.sample(some, min(len(some), most))
    held = model.held()
    for thing in sample([each for each in held if each.label in world.made], 1):
        thing.kind.prove(key, thing, world.made[thing.label])
    own = [made for made, secrets in world.second_factors if secrets <= model.secrets]
    for made in sample(own, 1):
        verify(made, key.rig.sign_in(made, token=key.token(None)))
    others = [it for it in world.secrets_at if it.kind is things.PASSKEYS and it not in held]
    for thing in sample([each for each in others if each not in model.damaged], 1):
        made = world.made[thing.label]
        if thing in model.known():
            with fails(ERR.NO_CREDENTIALS):
                key.rig.sign_in(made, token=key.token(None))
            world.done["a deleted passkey"] += 1
        elif world.secrets_at[thing] <= model.secrets:
            verify(made, key.rig.sign_in(made, token=key.token(None)))
            world.done["a passkey that outlives its backup"] += 1
