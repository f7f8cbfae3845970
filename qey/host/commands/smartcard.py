"""Defines ``qey smartcard``, which turns the smart card on or off, and tells libccid of it."""

import argparse
import shutil
import subprocess

from qey.host.client import libccid
from qey.host.client.smart_card import SmartCard, next_steps
from qey.host.commands.arguments import add_action
from qey.host.terminal.afterwards import refresh_backup
from qey.host.terminal.person import session_for


def command(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    add_action(actions, "on", "be a smart card too, from the next plug-in", _switch).set_defaults(
        on=True
    )
    add_action(actions, "off", "be a FIDO key only, and keep all", _switch).set_defaults(on=False)
    add_action(actions, "driver", "on Linux, as root: make libccid know this key", _driver)


def _switch(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        SmartCard(session).switch(args.on)
        steps = next_steps(session)
    print(f"The smart card is {'on' if args.on else 'off'}.")
    for step in steps:
        session.person.tell(step)
    refresh_backup(session.person, args.udp)


def _driver(args: argparse.Namespace) -> None:
    with session_for(args) as session:
        session.qey_status()
        usb_id = libccid.UsbId.of(session.ctap)
    if usb_id is None:
        print("Only a key on USB under Linux needs this; nothing was changed.")
    elif changed := libccid.add(usb_id):
        if shutil.which("systemctl"):  # pcscd reads the file only when it starts
            subprocess.run(["systemctl", "try-restart", "pcscd.service"], capture_output=True)
        print(f"The key is now in {changed[0]}. Run this again if an upgrade of libccid undoes it.")
    else:
        print("libccid knows the key already.")
