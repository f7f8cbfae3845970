"""What a key or a backup must hold. It imports nothing of Qey's.

A key knows a set of the owner's deeds, and so does a backup. A deed stands until the key learns of
one that the owner did to the same thing afterwards, in full view of it.
"""

import itertools
from collections import defaultdict
from typing import NamedTuple

_numbers = itertools.count()


class Thing(NamedTuple):
    kind: object
    label: str  # what the owner takes it for; a key shows one value for each label
    place: object = None  # a slot or an account, in which a new thing replaces the old
    copy: int = 0  # tells apart the things of one label


class Deed(NamedTuple):
    number: int
    thing: Thing
    value: object  # None for a deletion
    after: frozenset  # the numbers of the deeds on that thing which its key knew of


class Model(NamedTuple):
    family: int | None = None  # the same for a key, its spares and their restores; None if empty
    life: int | None = None  # from a set-up or a restore to a reset; a cloned card shares it
    name: str | None = None
    mode: object = None
    pin: str | None = None
    code: object = None
    secrets: frozenset = frozenset()
    deeds: frozenset = frozenset()
    damaged: frozenset = frozenset()  # the things whose rows cannot be read
    open_rings: frozenset = frozenset()  # what it has heard that some card shows without a PIN

    def held(self, kind=None):
        """Map each thing that has not been deleted to the values that stand."""
        overtaken = {number for deed in self.deeds for number in deed.after}
        held = defaultdict(set)
        for deed in sorted(self.deeds):
            stands = deed.value is not None and deed.number not in overtaken
            if stands and kind in (None, deed.thing.kind):
                held[deed.thing].add(deed.value)
        return dict(held)

    def may_show(self):
        """Map each label to the values of which a key may show one. Of a protection, the safer."""
        shown = defaultdict(set)
        for thing, values in self.held().items():
            shown[thing.kind, thing.label] |= values
        return {it: {max(values)} if it[0].protects else values for it, values in shown.items()}

    def known(self):
        return {deed.thing for deed in self.deeds}

    def did(self, thing, *values):
        """Make or edit a thing, or with None delete it."""
        after = frozenset(deed.number for deed in self.deeds if deed.thing == thing)
        new = {Deed(next(_numbers), thing, value, after) for value in values}
        return self._replace(deeds=self.deeds | new)

    def deleted(self, things):
        model = self
        for thing in things:
            model = model.did(thing, None)
        return model

    def kept(self, things):
        model, held = self, self.held()
        for thing in things:
            model = model.did(thing, *sorted(held[thing]))
        return model

    def forgot(self, things):
        """Lose things without a trace, as by damage or a reset of one application."""
        return self._replace(deeds=frozenset(it for it in self.deeds if it.thing not in things))

    def learnt(self, others):
        model = self
        for other in others:
            model = model._replace(
                secrets=model.secrets | other.secrets,
                deeds=model.deeds | other.deeds,
                damaged=model.damaged - other.known(),
                open_rings=model.open_rings | other.open_rings,
            )
        return model

    def holds_all_of(self, key):
        """Tell whether a restore of this backup would give all that the key shows, and no more."""
        own, keys = self.forgot(key.damaged).may_show(), key.may_show()
        same = own.keys() == keys.keys() and all(own[each] & keys[each] for each in own)
        return same and key.secrets <= self.secrets
