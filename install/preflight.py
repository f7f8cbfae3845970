"""Refuse a new release, or a new protection, with which the installed key would not start."""

import argparse
import importlib
import sys

from qey import config
from qey.crypto import engines, selftest
from qey.errors import QeyError
from qey.shared.modes import TPM
from qey.storage.medium.vital import VitalFiles
from qey.storage.secrets import protection


def check_release(settings: config.Settings) -> None:
    importlib.import_module("qey.key.service")
    selftest.run_all(engines.select(settings.engine))


def check_mode(vital: VitalFiles, protect: str | None) -> None:
    """For a key in use the installer can only add what a TPM needs."""
    if vital.newest is None or vital.record.empty or protect in (None, vital.record.protect):
        return
    change = f"from a computer that it is plugged into, run: qey protect {protect}"
    if protect != TPM.name:
        raise QeyError(f"The key is in use; to change its protection, {change}")
    print(f"The key is in use, and keeps its protection. Once this has ended, {change}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    config.add_store_arguments(parser, installed=True)
    parser.add_argument("--protect")
    args = parser.parse_args()
    try:
        settings = config.from_arguments(args)
        check_release(settings)
        if args.protect or args.device_key:
            device_key = protection.read_device_key(settings.device_key)
            protection.check(settings.state, device_key)
            check_mode(VitalFiles(settings.state, device_key), args.protect)
    except (QeyError, OSError) as error:
        sys.exit(f"Nothing was installed. {error}")


if __name__ == "__main__":
    main()
