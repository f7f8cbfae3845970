"""Manages the key as a whole: its PIN, its lock and its settings."""

from fido2.ctap2 import ClientPin, Config

from qey.host.client.entries import new_pin, offer_pin
from qey.host.client.failures import Failure, PinNotSet, Remedy
from qey.host.client.features import announcing, has_pin, is_locked
from qey.host.client.pin import PERMISSION, pin_client, require_attempt_left, worth_a_try
from qey.host.client.session import Session
from qey.shared.vendor import table
from qey.shared.vendor.messages import Nothing
from qey.shared.vendor.status import Status

_ENABLE_LONG_TOUCH_FOR_RESET = 0x04
_FOR_GOOD = "Only a reset, which erases the key, undoes this."


class _Config(Config):
    def enable_long_touch_for_reset(self) -> None:
        """Send CTAP 2.3's subcommand, for which python-fido2 has no method."""
        self._call(_ENABLE_LONG_TOUCH_FOR_RESET)  # type: ignore[no-untyped-call]


class Management:
    """Manages a key's PIN, its lock and its policy.

    Each method checks what it can before it asks the person anything, and then does one job.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._ctap = session.ctap
        self._person = session.person

    # The PIN and the lock

    def set_pin(self, *, allow_weaker: bool = False) -> None:
        ctap = self._ctap
        self._session.require_feature(ClientPin.is_supported(ctap.info), "a PIN")
        if has_pin(ctap):
            raise Failure("The key has a PIN already.", Remedy.CHANGE_PIN)
        state = self._session.status()
        if not self._pin_on_the_key(state):
            pin = self._new_pin(state, None, allow_weaker)
            pin_client(ctap, self._person).set_pin(pin)

    def change_pin(self, *, allow_weaker: bool = False) -> None:
        ctap = self._ctap
        self._session.require_feature(ClientPin.is_supported(ctap.info), "a PIN")
        require_attempt_left(ctap)
        state = self._session.status()
        if self._pin_on_the_key(state):
            return
        require_attempt_left(ctap)  # some may have gone on the key
        current = worth_a_try(self._person.ask_secret("current PIN"))
        must_differ = ctap.info.force_pin_change or state.needs_new_pin
        new = self._new_pin(state, current if must_differ else None, allow_weaker)
        pin_client(ctap, self._person).change_pin(current, new)

    def _new_pin(self, state: Status, other_than: str | None, allow_weaker: bool) -> str:
        person, length, mode = self._person, state.min_new_pin_length, state.mode
        if mode:
            offer_pin(person, mode, length)
        return new_pin(person, length, other_than, mode=mode, allow_weaker=allow_weaker)

    def _pin_on_the_key(self, state: Status) -> bool:
        if not state.has_screen or state.fault:
            return False
        enter = "Enter the PIN on the key."
        return self._session.on_the_screen(table.NEW_PIN_ON_KEY, Nothing(), enter) is not None

    def unlock(self) -> bool:
        """Give the key its PIN if it is locked, and return whether it was."""
        ctap = self._ctap
        self._session.require_feature("clientPin" in ctap.info.options, "a PIN")
        if not has_pin(ctap) and ctap.info.options.get("alwaysUv"):
            raise PinNotSet
        if was_locked := is_locked(ctap):
            self._session.unlock()
        return was_locked

    def lock(self) -> bool:
        """Lock the key, and return whether it has anything sealed to lock."""
        self._session.call(table.LOCK, Nothing())
        return self._session.qey_status().locked

    # Settings

    def set_always_uv(self, wanted: bool) -> None:
        ctap = self._ctap
        self._require_setting("alwaysUv" in ctap.info.options, "always-UV")
        may_be_the_lock = is_locked(ctap) and ctap.info.options["alwaysUv"]
        unlocked = self._config() if may_be_the_lock else None
        if ctap.get_info().options["alwaysUv"] != wanted:
            if wanted and not has_pin(ctap):  # the key would refuse every sign-in
                raise PinNotSet
            (unlocked or self._config()).toggle_always_uv()

    def raise_min_pin_length(self, length: int) -> None:
        info = self._ctap.info
        self._require_setting("setMinPINLength" in info.options, "a minimum PIN length")
        if length < (current := info.min_pin_length):
            raise Failure(f"The minimum PIN length is {current}, and it can only be raised.")
        if length > info.max_pin_length:
            raise Failure(f"The minimum PIN length can be at most {info.max_pin_length}.")
        if length > current:
            self._person.confirm(f"{_FOR_GOOD} Raise the minimum PIN length to {length}?")
            self._config().set_min_pin_length(length)

    def enable_long_touch(self) -> None:
        offered = self._ctap.info.authenticator_config_commands or []
        self._require_setting(_ENABLE_LONG_TOUCH_FOR_RESET in offered, "a long touch for reset")
        if not self._ctap.info.long_touch_for_reset:
            self._person.confirm(f"{_FOR_GOOD} Make a reset need a long touch?")
            self._config().enable_long_touch_for_reset()

    def _config(self) -> _Config:
        """Get ready to change a setting. Its token must be used within 30 seconds, so ask first."""
        waiting = announcing(self._ctap, self._person, "Touch the key's button.")
        if not has_pin(self._ctap):
            return _Config(waiting)
        return _Config(waiting, *self._session.token(PERMISSION.AUTHENTICATOR_CFG))

    def _require_setting(self, offered: bool, setting: str) -> None:
        self._session.require_feature(offered and Config.is_supported(self._ctap.info), setting)
