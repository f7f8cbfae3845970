"""The key as a whole: its PIN, its lock and its settings."""

from fido2.ctap2 import ClientPin, Config, Ctap2

from qey.errors import QeyError
from qey.host.client import status, vendor
from qey.host.client.access import (
    PERMISSION,
    PinSession,
    announcing,
    has_pin,
    is_locked,
    pin_client,
    require_attempt_left,
    worth_a_try,
)
from qey.host.client.entries import new_pin
from qey.host.client.person import Person
from qey.host.client.session import NO_PIN, require_feature
from qey.shared.kinds import NO_SITE
from qey.shared.wire import Subcommand

_ENABLE_LONG_TOUCH_FOR_RESET = 0x04
_FOR_GOOD = "Only a reset, which erases the key, undoes this."


class _Config(Config):
    def enable_long_touch_for_reset(self) -> None:
        """CTAP 2.3; python-fido2 has no method for it."""
        self._call(_ENABLE_LONG_TOUCH_FOR_RESET)  # type: ignore[no-untyped-call]


class Management:
    """Each method checks what it can before it asks the person anything, and then does one job.

    Use it within ``connected`` or ``conversation``, which put the key's refusals into words.
    """

    def __init__(self, ctap: Ctap2, person: Person) -> None:
        self._ctap = ctap
        self._person = person

    # The PIN and the lock

    def set_pin(self) -> None:
        ctap = self._ctap
        self._require(ClientPin.is_supported(ctap.info), "a PIN")
        if has_pin(ctap):
            raise QeyError("The key has a PIN already; replace it with: qey pin change")
        state = status.read(ctap)
        if not self._pin_on_the_key(state):
            pin = new_pin(self._person, state.min_new_pin_length)
            pin_client(ctap, self._person.tell).set_pin(pin)

    def change_pin(self) -> None:
        ctap = self._ctap
        self._require(ClientPin.is_supported(ctap.info), "a PIN")
        require_attempt_left(ctap)
        state = status.read(ctap)
        if self._pin_on_the_key(state):
            return
        require_attempt_left(ctap)  # some may have gone on the key
        current = worth_a_try(self._person.ask_secret("current PIN"))
        must_differ = ctap.info.force_pin_change or state.needs_new_pin
        new = new_pin(self._person, state.min_new_pin_length, current if must_differ else None)
        pin_client(ctap, self._person.tell).change_pin(current, new)

    def _pin_on_the_key(self, state: status.Status) -> bool:
        if not state.has_screen or state.fault:
            return False
        tell, sentence = self._person.tell, "Enter the PIN on the key."
        return vendor.on_the_key(self._ctap, Subcommand.enterNewPin, {}, tell, sentence) is not None

    def unlock(self) -> bool:
        """Return whether it was locked."""
        ctap = self._ctap
        self._require("clientPin" in ctap.info.options, "a PIN")
        if not has_pin(ctap) and ctap.info.options.get("alwaysUv"):
            raise QeyError(NO_PIN)
        if was_locked := is_locked(ctap):
            PinSession.of(ctap, self._person).token(PERMISSION.GET_ASSERTION, NO_SITE)
        return was_locked

    def lock(self) -> bool:
        """Return whether it has anything sealed, and so is locked now."""
        vendor.call(self._ctap, Subcommand.lock)
        return status.of_qey(self._ctap).locked

    # Settings

    def set_always_uv(self, wanted: bool) -> None:
        ctap = self._ctap
        self._require_setting("alwaysUv" in ctap.info.options, "always-UV")
        may_be_the_lock = is_locked(ctap) and ctap.info.options["alwaysUv"]
        unlocked = self._config() if may_be_the_lock else None
        if ctap.get_info().options["alwaysUv"] != wanted:
            if wanted and not has_pin(ctap):  # the key would refuse every sign-in
                raise QeyError(NO_PIN)
            (unlocked or self._config()).toggle_always_uv()

    def raise_min_pin_length(self, length: int) -> None:
        info = self._ctap.info
        self._require_setting("setMinPINLength" in info.options, "a minimum PIN length")
        if length < (current := info.min_pin_length):
            raise QeyError(f"The minimum PIN length is {current}, and it can only be raised.")
        if length > info.max_pin_length:
            raise QeyError(f"The minimum PIN length can be at most {info.max_pin_length}.")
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
        """Call it after any question: a token that is not used within 30 seconds expires."""
        waiting = announcing(self._ctap, self._person.tell, "Touch the key's button.")
        if not has_pin(self._ctap):
            return _Config(waiting)
        session = PinSession.of(self._ctap, self._person)
        return _Config(waiting, *session.token(PERMISSION.AUTHENTICATOR_CFG))

    def _require_setting(self, offered: bool, setting: str) -> None:
        self._require(offered and Config.is_supported(self._ctap.info), setting)

    def _require(self, supported: bool, feature: str) -> None:
        require_feature(self._ctap, supported, feature, self._person.tell)
