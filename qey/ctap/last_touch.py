"""A browser's own touch, which counts once for the step that it sends next without a word."""

from collections.abc import Callable

from qey.device.owner import Action

_TIME_TO_CHOOSE_A_PIN = 120.0
_TIME_TO_WRITE_A_BLOB = 30.0


class LastTouch:
    """It is not tied to a channel, since a platform may open a new one for each step."""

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
        """Whether the owner has just chosen this key."""
        counts = self._is(Action.SELECT, _TIME_TO_CHOOSE_A_PIN)
        self.clear()
        return counts

    def spend_sign_in(self) -> list[bytes]:
        """The large-blob keys that a sign-in has just given out."""
        keys = self._large_blob_keys if self._is(Action.SIGN_IN, _TIME_TO_WRITE_A_BLOB) else []
        self.clear()
        return keys

    def _is(self, action: Action, within: float) -> bool:
        return self._action is action and self._clock() - self._time <= within
