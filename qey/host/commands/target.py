"""Decides whether a command means a running key, or the files of a store."""

import argparse

from qey import config
from qey.errors import QeyError
from qey.host.client.connection import port_from_environment
from qey.host.commands.arguments import add_key_argument
from qey.host.terminal import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--usb", action="store_true", help="use the key that is plugged in")
    add_key_argument(parser)
    config.add_store_arguments(parser, installed=True)


def is_running_key(args: argparse.Namespace) -> bool:
    """Tell whether the arguments mean a running key, and not a store.

    ``QEY_UDP`` yields to a flag that names a store. Only an installed Pi has its own.
    """
    names_store = args.state or args.device_key or args.config not in (None, config.INSTALLED)
    if names_store and (args.usb or args.udp != port_from_environment()):
        raise QeyError(
            "--usb and --udp mean a running key, so leave out --state, --config and --device-key."
        )
    if args.usb and args.udp is not None:
        tell(f"Warning: this is the emulator on UDP port {args.udp}, not a key on USB.")
    return not names_store and (args.usb or args.udp is not None or args.config is None)
