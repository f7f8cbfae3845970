"""``qey config``: the key's policy, through authenticatorConfig."""

import argparse

from fido2.ctap import CtapError
from fido2.ctap2 import Config, Ctap2

from qey.errors import QeyError
from qey.host.arguments import add_action, add_yes
from qey.host.client.access import PERMISSION, announcing, has_pin, is_locked
from qey.host.client.session import ERR, NO_PIN, is_qey
from qey.host.dialogue import connected, pin_session, require_feature
from qey.host.terminal import confirm, tell

_ENABLE_LONG_TOUCH_FOR_RESET = 0x04
_FOR_GOOD = "Only a reset, which erases the key, undoes this."
_ONE_PIN_PER_PLUG_IN = (
    "What is sealed then takes one PIN per plug-in: once a browser or `qey unlock` has given it, "
    "a touch is enough until the key is unplugged."
)


class _Config(Config):
    def enable_long_touch_for_reset(self) -> None:
        """CTAP 2.3; python-fido2 has no method for it."""
        self._call(_ENABLE_LONG_TOUCH_FOR_RESET)  # type: ignore[no-untyped-call]


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="SETTING")

    always_uv = add_action(actions, "always-uv", "ask for the PIN at every use", _always_uv)
    always_uv.add_argument("state", choices=("on", "off"))

    length = add_action(actions, "min-pin-length", "raise the minimum PIN length", _min_pin_length)
    length.add_argument("length", type=int, metavar="N", help="in characters")
    add_yes(length)

    add_yes(add_action(actions, "long-touch", "make a reset need a hold of 5 seconds", _long_touch))


def _always_uv(args: argparse.Namespace) -> None:
    wanted = args.state == "on"
    with connected(args.udp) as ctap:
        _require_setting(ctap, "alwaysUv" in ctap.info.options, "always-UV")
        may_be_the_lock = is_locked(ctap) and ctap.info.options["alwaysUv"]
        unlocked = _authorized(ctap) if may_be_the_lock else None
        if ctap.get_info().options["alwaysUv"] != wanted:
            if wanted and not has_pin(ctap):  # the key would refuse every sign-in
                raise QeyError(NO_PIN)
            _toggle_always_uv(ctap, unlocked or _authorized(ctap))
    print(f"Always-UV is {args.state}.")
    if not wanted and is_qey(ctap):
        tell(_ONE_PIN_PER_PLUG_IN)


def _toggle_always_uv(ctap: Ctap2, config: Config) -> None:
    try:
        config.toggle_always_uv()
    except CtapError as error:
        if error.code == ERR.OPERATION_DENIED and is_qey(ctap):
            raise QeyError(
                "This key's firmware keeps always-UV on while its secrets are sealed under the "
                "PIN; upgrade it."
            ) from None
        raise


def _min_pin_length(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        current, limit = ctap.info.min_pin_length, ctap.info.max_pin_length
        _require_setting(ctap, "setMinPINLength" in ctap.info.options, "a minimum PIN length")
        if args.length < current:
            raise QeyError(f"The minimum PIN length is {current}, and it can only be raised.")
        if args.length > limit:
            raise QeyError(f"The minimum PIN length can be at most {limit}.")
        if args.length > current:
            confirm(f"{_FOR_GOOD} Raise the minimum PIN length to {args.length}?", yes=args.yes)
            _authorized(ctap).set_min_pin_length(args.length)
        must_change = ctap.get_info().force_pin_change
    print(f"The minimum PIN length is {args.length}.")
    if must_change:
        tell("The key accepts its PIN again only once you change it; run: qey pin change")


def _long_touch(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        offered = ctap.info.authenticator_config_commands or []
        _require_setting(ctap, _ENABLE_LONG_TOUCH_FOR_RESET in offered, "a long touch for reset")
        if not ctap.info.long_touch_for_reset:
            confirm(f"{_FOR_GOOD} Make a reset need a long touch?", yes=args.yes)
            _authorized(ctap).enable_long_touch_for_reset()
    print("A reset needs a long touch.")


def _require_setting(ctap: Ctap2, offered: bool, setting: str) -> None:
    require_feature(ctap, offered and Config.is_supported(ctap.info), setting)


def _authorized(ctap: Ctap2) -> _Config:
    """Call it after any question: a token that is not used within 30 seconds expires."""
    waiting = announcing(ctap, tell, "Touch the key's button.")
    if not has_pin(ctap):
        return _Config(waiting)
    return _Config(waiting, *pin_session(ctap).token(PERMISSION.AUTHENTICATOR_CFG))
