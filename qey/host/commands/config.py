"""Defines ``qey config``, which changes the key's policy through authenticatorConfig."""

import argparse

from qey.host.client.features import is_qey
from qey.host.client.management import Management
from qey.host.commands.arguments import add_action, add_yes
from qey.host.terminal import tell
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for

_ONE_PIN_PER_PLUG_IN = (
    "What is sealed then takes one PIN per plug-in: once a browser or `qey unlock` has given it, "
    "a touch is enough until the key is unplugged."
)


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="SETTING")

    always_uv = add_action(actions, "always-uv", "ask for the PIN at every use", _always_uv)
    always_uv.add_argument("state", choices=("on", "off"))

    length = add_action(actions, "min-pin-length", "raise the minimum PIN length", _min_pin_length)
    length.add_argument("length", type=int, metavar="N", help="in characters")
    add_yes(length)

    add_yes(add_action(actions, "long-touch", "make a reset need a hold of 5 seconds", _long_touch))


def _always_uv(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        Management(session).set_always_uv(args.state == "on")
    print(f"Always-UV is {args.state}.")
    if args.state == "off" and is_qey(session.ctap):
        tell(_ONE_PIN_PER_PLUG_IN)
    refresh_backup(session.person, args.udp)


def _min_pin_length(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        Management(session).raise_min_pin_length(args.length)
        must_change = session.ctap.get_info().force_pin_change
    print(f"The minimum PIN length is {args.length}.")
    if must_change:
        tell("The key accepts its PIN again only once you change it; run: qey pin change")
    refresh_backup(session.person, args.udp)


def _long_touch(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        Management(session).enable_long_touch()
    print("A reset needs a long touch.")
    refresh_backup(session.person, args.udp)
