"""Describe the key to Linux's USB gadget framework, without connecting it to the host.

Runs as root before every start of the key, so that changed settings take effect.
"""

import os
import pwd
import sys
from pathlib import Path

from qey import config
from qey.errors import QeyError
from qey.hid import configfs

GADGET = Path(configfs.GADGET)
# Linux uses one number for both speeds. This is 1 ms at high speed, as Linux's default is, and 4 ms
# at full speed, where its default is 10.
DEFAULT_INTERVAL = 4


def create(settings: config.Settings) -> None:
    for directory in (".", *configfs.DIRECTORIES):
        (GADGET / directory).mkdir(exist_ok=True)
    if (GADGET / "UDC").read_text().strip():
        return  # 'disconnect' has left it on the bus, and any change would take it off.
    links = {each: GADGET / configfs.CONFIGURATION / Path(each).name for each in configfs.FUNCTIONS}
    for link in links.values():
        link.unlink(missing_ok=True)  # A function cannot be changed while it is linked.

    attributes = configfs.ATTRIBUTES | {
        "idVendor": settings.usb_vendor_id,
        "idProduct": settings.usb_product_id,
        # An unpatched kernel cannot leave it out, and Windows is reported to fail on an empty one.
        f"{configfs.ENGLISH}/serialnumber": settings.usb_serial or "0",
    }
    if (GADGET / (interval := f"{configfs.FIDO}/interval")).exists():
        attributes[interval] = settings.usb_interval or DEFAULT_INTERVAL
    elif settings.usb_interval is not None:
        print("This kernel cannot set the polling interval, so usb_interval is ignored.")
    for name, value in attributes.items():
        (GADGET / name).write_bytes(configfs.content(value))

    for function, link in links.items():
        link.symlink_to(GADGET / function)
    prepare_smart_card(settings)


def prepare_smart_card(settings: config.Settings) -> None:
    """Only the key can read its store, so it leaves a mark beside it."""
    script = Path(__file__).with_name("smart-card")
    if (GADGET / configfs.CONFIGURATION / "ffs.ccid").is_symlink():
        os.spawnl(os.P_WAIT, script, script, "unlink")
    if (settings.state / "smartcard").exists():
        os.spawnl(os.P_WAIT, script, script, "mount", str(pwd.getpwnam("qey").pw_uid))


def installed_settings() -> config.Settings:
    """A key with bad settings still comes up, to tell 'qey doctor --usb' why."""
    try:
        return config.load(config.INSTALLED)
    except (QeyError, OSError) as error:
        print(f"Using the default USB identity. {error}")
        return config.load()


if __name__ == "__main__":
    try:
        create(installed_settings())
    except OSError as error:
        sys.exit(f"Cannot create the USB gadget: {error}")
