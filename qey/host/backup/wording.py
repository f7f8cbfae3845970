"""Words what a restore or an update has done, and what the owner must know after it."""

from collections.abc import Iterator, Sequence

from qey.host.client.failures import Remark, Remedy
from qey.host.client.person import Person
from qey.host.folders import places
from qey.host.folders.shelf import Listed, trouble_id
from qey.host.folders.standing import Standing
from qey.shared.changes import Cautions, Change, Effect
from qey.shared.limits import FIRST_KEY_NAME
from qey.shared.vendor.status import Status
from qey.shared.words import counted, visible

MAKE_IT_AGAIN = (
    "give the main key a PIN that seals, back up both keys, reset the spare, and make it again "
    "from the two files, by naming both. Then update the main key from the spare."
)
_HEADINGS = {
    Effect.DELETED: "Deleted, as on its twin:",
    Effect.WEAKENED: "Weakened, as on its twin:",
    Effect.CHANGED: "Changed:",
    Effect.SET_ASIDE: "Kept aside, since another key has the slot:",
}


def ask_what_to_keep(person: Person, losses: Sequence[Change]) -> list[bytes]:
    """Show what a twin's backup is about to take away, and return the items that are to stay."""
    verbs = {Effect.DELETED: "delete", Effect.WEAKENED: "weaken"}
    lines = [f"{verbs[each.effect]}  {_named(each)}" for each in losses]
    return [losses[number].item for number in person.choose_kept(lines)] if losses else []


def of_changes(changes: Sequence[Change]) -> Iterator[str]:
    for effect, heading in _HEADINGS.items():
        if lines := [_named(each) for each in changes if each.effect is effect]:
            yield "\n  ".join([heading, *lines])


def _named(change: Change) -> str:
    detail = f": {visible(change.detail)}" if change.detail else ""
    return f"{visible(change.site)}  {visible(change.name)}".rstrip() + detail


def of_keys_aside(count: int) -> Remark:
    keys = counted(count, "key is", "keys are")
    return Remark(f"{keys} kept aside, since twins each made one for a slot.", Remedy.CHOOSE_KEY)


def for_a_twin(cautions: Cautions) -> Iterator[str | Remark]:
    """Say what follows from two keys' holding the same."""
    if not cautions.can_be_updated:
        yield (
            "It cannot be updated, because the main key had no PIN that seals its passkeys. For "
            f"a spare that stays in step, {MAKE_IT_AGAIN}"
        )
    if cautions.keys_aside:
        yield of_keys_aside(cautions.keys_aside)
    if cautions.has_hotp:
        yield (
            "If an account counts its codes (HOTP) and does not go by the time, a site refuses "
            "those that the other key has given since that backup; ask for the next."
        )
    if cautions.counting:
        lines = (
            f"\n  {visible(site)}  {visible(user)}".rstrip() for site, user in cautions.counting
        )
        yield (
            "These passkeys are from an earlier release and count their signatures, so use each "
            f"with only one of the two keys, or register it again:{''.join(lines)}"
        )
    if cautions.others_may_count:
        yield (
            "There may be others that count, and that the key cannot list: second factors made by "
            "U2F or by an earlier release. A site may refuse those once both keys have used them."
        )


def of_twins_behind(standing: Standing) -> list[Remark]:
    lacks = "lacks some of what this key has, by its last backup here"
    return [
        Remark(f"Its twin '{name}' {lacks}.", Remedy.UPDATE_TWIN, (name, id))
        for name, id in map(_name_and_id, standing.behind())
    ]


def _name_and_id(backup: Listed) -> tuple[str, str]:
    return visible(backup.about.key_name), backup.id.hex()


def of_twins_ahead(standing: Standing) -> list[Remark]:
    names = dict.fromkeys(visible(each.about.key_name) for each in standing.ahead())
    more = "may have something that this key lacks"
    return [Remark(f"A backup here of '{name}' {more}.", Remedy.UPDATE) for name in names]


def of_standing(state: Status, standing: Standing) -> list[Remark]:
    """List what the owner can mend of a key's twins, slots and places for backups."""
    return [said for _, said in titled(state, standing)]


def titled(state: Status, standing: Standing) -> Iterator[tuple[str, Remark]]:
    """Give each of those with a title that sums it up. One that leaves the key safe has none."""
    if state.empty or state.mode is None:
        return
    for said in of_twins_behind(standing):
        yield f"Your {'main key' if said.details[0] == FIRST_KEY_NAME else 'spare'} is behind", said
    for said in of_twins_ahead(standing):
        yield "This key may be behind", said
    for name, id in map(_name_and_id, standing.with_another_code()):
        other = (
            f"The last backup here of its twin '{name}' needs another recovery code than this "
            "key's. Give the newer code to the key that lacks it, and then back that key up."
        )
        yield "The twins have different codes", Remark(other, Remedy.SHARE_CODE, (name, id))
    if standing.is_partial:
        earlier = "Earlier backups may hold what its card has lost."
        anew = f"{earlier} A restore to a new card takes them in, if you name no file."
        said = Remark(anew) if state.damage.database else Remark(earlier, Remedy.UPDATE)
        yield "The last backup is partial", said
    if source := standing.partial_source:
        lacking = "It was filled from the backup of a damaged card, and lacks what was unreadable."
        said = Remark(lacking, Remedy.UPDATE_FROM_EARLIER, _name_and_id(source))
        yield "This key came from a partial backup", said
    shelf = standing.shelf
    if second := shelf.places.second:
        for which, place in ("usual folder", places.location()), ("second place", second):
            if standing.uncopied(place):
                lacking = f"The {which} for backups, {place}, lacks the latest."
                yield "A backup has no second copy", Remark(lacking, Remedy.BACK_UP)
    if state.keys_aside:
        yield "", of_keys_aside(state.keys_aside)
    for trouble in shelf.troubles:
        warning, id = f"Warning: {trouble}", trouble_id(trouble).hex()
        if trouble == shelf.absence:
            yield "The second place is missing", Remark(warning, Remedy.CHOOSE_SECOND_PLACE)
        elif trouble == shelf.unknown_places:
            yield "The second place is unknown", Remark(warning, Remedy.NAME_SECOND_PLACE, (id,))
        elif id not in shelf.places.dismissed:
            yield "A file among the backups is unreadable", Remark(warning, Remedy.MEND_FILE, (id,))
