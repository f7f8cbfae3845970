"""Words what a restore or an update has done, and what the owner must know after it."""

from collections.abc import Iterator, Sequence

from qey.host.client.failures import Remark, Remedy
from qey.host.folders.standing import Standing
from qey.shared.changes import Cautions, Change, Effect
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


def of_change(change: Change) -> str:
    """Say in one line what an update is about to take away."""
    return f"{'delete' if change.effect is Effect.DELETED else 'weaken'}  {_named(change)}"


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


def of_twins_behind(standing: Standing) -> list[str | Remark]:
    names = (visible(each.summary.key_name) for each in standing.behind() if each.summary)
    lacks = "lacks some of what this key has, by its last backup here"
    return [Remark(f"Its twin '{name}' {lacks}.", Remedy.UPDATE_TWIN, (name,)) for name in names]


def of_twins_ahead(standing: Standing) -> list[Remark]:
    names = dict.fromkeys(visible(each.about.key_name) for each in standing.ahead())
    more = "may have something that this key lacks"
    return [Remark(f"A backup here of '{name}' {more}.", Remedy.UPDATE) for name in names]


def of_standing(state: Status, standing: Standing) -> list[str | Remark]:
    """List what the owner can mend of a key's twins, slots and places for backups."""
    if state.empty or state.mode is None:
        return []
    said = [*of_twins_behind(standing), *of_twins_ahead(standing)]
    if standing.is_partial:
        said.append(Remark("Earlier backups may hold what its card has lost.", Remedy.UPDATE))
    if standing.uncopied():
        lacking = f"The second place for backups, {standing.shelf.places.second}, lacks the latest."
        said.append(Remark(lacking, Remedy.BACK_UP))
    said += [of_keys_aside(state.keys_aside)] if state.keys_aside else []
    return [*said, *(f"Warning: {each}" for each in standing.shelf.troubles)]
