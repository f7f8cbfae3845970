"""``qey smartcard``"""

import argparse
import shutil
import subprocess

from fido2.ctap2 import Ctap2

from qey.errors import QeyError
from qey.host.client import libccid, status
from qey.host.client.smart_card import SmartCard
from qey.host.commands.arguments import add_action
from qey.host.terminal import tell
from qey.host.terminal.dialogue import AtTerminal, connected


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_action(actions, "on", "be a smart card too, from the next plug-in", _switch).set_defaults(
        on=True
    )
    add_action(actions, "off", "be a FIDO key only, and keep all", _switch).set_defaults(on=False)
    add_action(actions, "driver", "on Linux, as root: make libccid know this key", _driver)


def _switch(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        SmartCard(ctap, AtTerminal()).switch(args.on)
        steps = next_steps(ctap)
    print(f"The smart card is {'on' if args.on else 'off'}.")
    for step in steps:
        tell(step)


def next_steps(ctap: Ctap2) -> list[str]:
    """Until the smart card is as the owner has set it."""
    state, usb_id = status.of_qey(ctap), libccid.UsbId.of(ctap)
    steps = ["Unplug the key and plug it in again."] * (state.smart_card != state.has_smart_card)
    try:
        missing = libccid.missing_step(usb_id) if state.smart_card and usb_id else None
    except (QeyError, OSError) as error:
        missing = str(error)
    return [*steps, missing] if missing else steps


def _driver(args: argparse.Namespace) -> None:
    with connected(args.udp) as ctap:
        status.of_qey(ctap)
        usb_id = libccid.UsbId.of(ctap)
    if usb_id is None:
        print("Only a key on USB under Linux needs this; nothing was changed.")
    elif changed := libccid.add(usb_id):
        if shutil.which("systemctl"):  # pcscd reads the file only when it starts
            subprocess.run(["systemctl", "try-restart", "pcscd.service"], capture_output=True)
        print(f"The key is now in {changed[0]}. Run this again if an upgrade of libccid undoes it.")
    else:
        print("libccid knows the key already.")
