"""Lets a browser's touch count once for the step that it sends next without asking for one."""

from collections.abc import Callable

from qey.device.owner import Action

_TIME_TO_CHOOSE_A_PIN = 120.0
_TIME_TO_WRITE_A_BLOB = 30.0


class LastTouch:
    """Remembers what the last touch was for, and when it came.

    It is not tied to a channel, since a platform may open a new one for each step.
    """

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.clear()

    def clear(self) -> None:
        self._action: Action | None = None
        self._time = 0.0
        self._large_blob_keys: list[bytes] = []

    def note(self, action: Action) -> None:
        self._action, self._time, self._large_blob_keys = action, self._clock(), []

    def gave(self, large_blob_key: bytes) -> None:
        self._large_blob_keys.append(large_blob_key)

    def spend_selection(self) -> bool:
        """Use up the touch, and tell whether the owner has just chosen this key with it."""
        counts = self._is(Action.SELECT, _TIME_TO_CHOOSE_A_PIN)
        self.clear()
        return counts

    def spend_sign_in(self) -> list[bytes]:
        """Use up the touch, and return the large-blob keys that its sign-in has just given out."""
        keys = self._large_blob_keys if self._is(Action.SIGN_IN, _TIME_TO_WRITE_A_BLOB) else []
        self.clear()
        return keys

    def _is(self, action: Action, within: float) -> bool:
        return self._action is action and self._clock() - self._time <= within
