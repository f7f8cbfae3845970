"""Refuse a new release, or a new protection, with which the installed key would not start."""

import argparse
import importlib
import sys

from qey import config
from qey.crypto import engines, selftest
from qey.errors import QeyError
from qey.storage.store import read_device_key
from qey.storage.vital import VitalFiles


def check_release(settings: config.Settings) -> None:
    importlib.import_module("qey.service")
    selftest.run(engines.select(settings.engine))


def check_protection(settings: config.Settings) -> None:
    """Reads the store without its lock, so the key can go on running."""
    stored = VitalFiles(settings.state, read_device_key(settings.device_key)).newest
    if stored is None or stored.record.empty:
        return
    if settings.protect not in (None, stored.record.protect):
        has = f'protect = "{stored.record.protect}"'
    elif settings.device_key and stored.keying.device_key is None:
        has = "no device key"
    else:
        return
    raise QeyError(
        f"The key is in use with {has}, and the card keeps old blocks, "
        "so its protection can change only after 'qey reset'."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    config.add_store_arguments(parser, installed=True)
    parser.add_argument("--protect")
    args = parser.parse_args()
    try:
        settings = config.from_arguments(args)
        check_release(settings)
        if args.protect or args.device_key:
            check_protection(settings)
    except (QeyError, OSError) as error:
        sys.exit(f"Nothing was installed. {error}")


if __name__ == "__main__":
    main()
