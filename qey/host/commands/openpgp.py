"""Defines ``qey openpgp``, which shows and sets what gpg cannot."""

import argparse

from qey.crypto.openpgp import algorithm
from qey.host.client.smart_card import SmartCard
from qey.host.commands.arguments import add_action, add_json, touch_seconds
from qey.host.terminal import print_json, print_table
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for
from qey.shared.limits import MAX_TOUCH_LASTS
from qey.shared.openpgp import Slot
from qey.shared.vendor.messages import OpenPgpSlot

_SLOTS = {slot.name.lower(): slot for slot in Slot}


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_json(add_action(actions, "list", "list the three keys, and their touches", _list))
    lasts = add_action(actions, "touch-lasts", "let one touch serve for a while", _touch_lasts)
    summary = f"up to {MAX_TOUCH_LASTS}; 0 is a touch for each use"
    lasts.add_argument("seconds", type=touch_seconds, metavar="SECONDS", help=summary)
    lasts.add_argument("--key", choices=tuple(_SLOTS), help="default: all three")


def _list(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        slots = SmartCard(session).openpgp()
    if args.json:
        print_json([as_json(each) for each in slots])
    else:
        print_table([("Key", "Algorithm", "Fingerprint", "Touch"), *map(_row, slots)])
    refresh_backup(session.person, args.udp, patient=True)


def _row(held: OpenPgpSlot) -> tuple[str, ...]:
    touch, shown = held.touch, as_json(held)
    when = f"lasts {touch.lasts} s" if touch.lasts else "each use" if touch.needed else "none"
    return *(str(shown[each] or "") for each in ("key", "algorithm", "fingerprint")), when


def as_json(held: OpenPgpSlot) -> dict[str, object]:
    """Give a slot's members, which are public."""
    key = held.key
    return {
        "key": held.slot.name.lower(),
        "algorithm": key and algorithm(key.attributes).name,
        "fingerprint": key and key.fingerprint.hex().upper(),
        "touch": held.touch.needed,
        "touch_lasts": held.touch.lasts,
    }


def _touch_lasts(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        SmartCard(session).let_touch_last(args.seconds, _SLOTS.get(args.key))
    print(f"A touch lasts {args.seconds} seconds." if args.seconds else "Each use needs a touch.")
    refresh_backup(session.person, args.udp)
