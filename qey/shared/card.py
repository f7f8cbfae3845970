"""Reads the settings on the card image's boot drive, which the key obeys and ``qey card`` edits."""

from pathlib import Path

from qey import config
from qey.config import Settings
from qey.errors import QeyError

SETTINGS = "qey.toml"
# Any computer can write the boot drive, so nothing there can do away with the touch, or move the
# store or the port.
ALLOWED = (
    "button_pin",
    "led_pin",
    "list_ml_dsa",
    "protect",
    "recovery",
    "screen",
    "touch_timeout",
    "usb_product_id",
    "usb_serial",
    "usb_vendor_id",
)
_FIXED = {"presence": "gpiod", "state": "/var/lib/qey/store", "engine": "cryptography"}


def read_settings(drive: Path) -> Settings:
    """Read the drive's settings, or raise QeyError or OSError.

    A drive without the file has the defaults.
    """
    path = drive / SETTINGS
    if (drive / f"{SETTINGS}.txt").exists():  # to pass over it could leave the secrets unsealed
        raise QeyError(f"{path}.txt is not read; rename it to {SETTINGS}.")
    if not path.exists():
        return config.load(None, **_FIXED)
    settings = config.load(path, **_FIXED)
    for name in config.read(path):
        if name not in ALLOWED:
            raise QeyError(
                f"In {path}, {name} cannot be set on a card; its settings are {', '.join(ALLOWED)}."
            )
    if settings.recovery and (settings.recovery.parent != drive or settings.recovery.name == ".."):
        raise QeyError(f"In {path}, recovery must be the name of a file beside it.")
    if settings.screen == "terminal":
        raise QeyError(f"In {path}, screen must be one of auto, ssd1306, none.")
    return settings


def salvage(drive: Path) -> Settings:
    """Read from a bad file the settings that the key needs to show its fault and be backed up."""
    good = config.salvage(drive / SETTINGS, **_FIXED)
    if good.screen == "terminal":
        good = good._replace(screen="auto")
    return config.load(None, **_FIXED)._replace(**{name: getattr(good, name) for name in ALLOWED})
