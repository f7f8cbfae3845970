"""Exit with 3 if the installed key is known to be empty, which no failure of Python's gives."""

import argparse
import sys

from qey import config
from qey.errors import QeyError
from qey.storage.medium.vital import VitalFiles
from qey.storage.secrets.protection import read_device_key


def is_empty(settings: config.Settings) -> bool:
    try:
        vital = VitalFiles(settings.state, read_device_key(settings.device_key))
    except (QeyError, OSError):  # a store that cannot be read may hold anything
        return False
    return vital.newest is None or vital.record.empty


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    config.add_store_arguments(parser, installed=True)
    args = parser.parse_args()
    flags = config.flags_of(args)
    settings = config.salvage(args.config, **flags) if args.config else config.load(None, **flags)
    sys.exit(3 if is_empty(settings) else 0)


if __name__ == "__main__":
    main()
