"""What the vendor command keeps for a channel between two messages, such as a backup under way."""

from typing import NamedTuple, TypeVar

T = TypeVar("T")

_MOST_OF_A_RANK = 4
_TIME_TO_BACK_UP = 30.0


class _Kept(NamedTuple):
    state: object
    earned: bool  # by the PIN or a touch
    outlasts_lock: bool


class Transfers:
    """Each channel has a place of its own, and nothing in it runs out with time.

    So no other program can end a transfer, however long it keeps the key busy. To bound the memory,
    a new transfer displaces the one that has been idle longest, but only among those of its rank:
    what anyone may begin never displaces what took the PIN or a touch.
    """

    def __init__(self) -> None:
        self._kept: dict[object, _Kept] = {}
        self._backup_allowed: dict[object, float] = {}  # until when, for the last channel only

    def keep(
        self, channel: object, state: object, *, earned: bool = False, outlasts_lock: bool = True
    ) -> None:
        self._kept.pop(channel, None)
        self._kept[channel] = _Kept(state, earned, outlasts_lock)
        rivals = [each for each, kept in self._kept.items() if kept.earned == earned]
        if len(rivals) > _MOST_OF_A_RANK:
            del self._kept[rivals[0]]

    def peek(self, channel: object, kind: type[T]) -> T | None:
        kept = self._kept.get(channel)
        return kept.state if kept and isinstance(kept.state, kind) else None

    def take(self, channel: object, kind: type[T]) -> T | None:
        """Remove the channel's state, if it is of this kind. It ends unless it is kept again."""
        if (state := self.peek(channel, kind)) is not None:
            del self._kept[channel]
        return state

    def allow_backup(self, channel: object, now: float) -> None:
        """Let the PIN and the touch that have made a secret serve for one backup of it too.

        That is kept apart from the channel's state, which a long reply may still need.
        """
        self._backup_allowed = {channel: now + _TIME_TO_BACK_UP}

    def spend_backup(self, channel: object, now: float) -> bool:
        """Tell whether the channel is allowed a backup, and end that."""
        return now < self._backup_allowed.pop(channel, now)

    def withdraw_permissions(self) -> None:
        """End what rests on the PIN. A backup that has been made is encrypted, and may go on."""
        self._backup_allowed = {}
        self._kept = {each: kept for each, kept in self._kept.items() if kept.outlasts_lock}
