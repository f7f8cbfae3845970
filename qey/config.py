"""Reads the key's settings from one TOML file, and from the flags that override it."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qey.errors import QeyError
from qey.shared.limits import MAX_PIN_SIZE, MIN_PIN_LENGTH
from qey.shared.modes import MODES

if TYPE_CHECKING:  # the card image has no arguments, and is spared the import
    import argparse

INSTALLED = Path("/etc/qey/qey.toml")
DEVICE_KEY_CREDENTIAL = "device-key"
KERNEL_TPM = "device:/dev/tpmrm0"
MAX_SIZE = 16 * 1024

_MAX_DOTS = 200  # on a line; the cost of a dotted key grows with the square of its depth

CHOICES = {
    "transport": ("gadget", "udp", "uhid"),
    "presence": ("gpio", "gpiod", "terminal", "auto", "never"),
    "screen": ("auto", "ssd1306", "terminal", "none"),
    "protect": tuple(MODES),
    "engine": ("auto", "cryptography", "liboqs"),
}


class Settings(NamedTuple):
    """Holds the settings that are in force. docs/settings.md describes each of them."""

    state: Path
    presence: str
    transport: str = "gadget"
    port: int = 8111
    vpcd: int | None = None
    device: Path = Path("/dev/hidg0")
    screen: str = "auto"
    protect: str | None = None
    min_pin_length: int | None = None
    tpm: str | None = None  # a TCTI string
    device_key: Path | None = None
    recovery: Path | None = None
    engine: str = "auto"
    list_ml_dsa: bool = True
    touch_timeout: int = 30
    led_pin: int = 16
    button_pin: int = 26
    usb_vendor_id: int = 0x1209
    usb_product_id: int = 0x0001
    usb_serial: str = ""
    usb_interval: int | None = None


class _Rule(NamedTuple):
    wants: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value


def _one_of(choices: tuple[str, ...]) -> _Rule:
    return _Rule(
        "one of " + ", ".join(choices),
        lambda value: isinstance(value, str) and value.lower() in choices,
        str.lower,
    )


def _between(low: int, high: int) -> _Rule:
    return _Rule(
        f"a whole number from {low} to {high}",
        lambda value: type(value) is int and low <= value <= high,
    )


_PATH = _Rule(
    "a path",
    lambda value: isinstance(value, str) and value != "" and "\0" not in value,
    lambda value: Path(os.path.expanduser(value)),
)

_RULES = {
    **{name: _one_of(choices) for name, choices in CHOICES.items()},
    "state": _PATH,
    "port": _between(0, 65535),
    "vpcd": _between(1, 65535),
    "device": _PATH,
    "min_pin_length": _between(MIN_PIN_LENGTH, MAX_PIN_SIZE),
    "tpm": _Rule(  # given one with no name, the library would look for any TPM
        f"a TCTI string, such as {KERNEL_TPM}",
        lambda value: _PATH.accepts(value) and not value.startswith(":"),
    ),
    "device_key": _PATH,
    "recovery": _PATH,
    "list_ml_dsa": _Rule("true or false", lambda value: isinstance(value, bool)),
    "touch_timeout": _between(1, 30),
    "led_pin": _between(0, 27),
    "button_pin": _between(0, 27),
    "usb_vendor_id": _between(1, 0xFFFF),
    "usb_product_id": _between(0, 0xFFFF),
    "usb_serial": _Rule(
        "printable text of at most 126 characters",
        lambda value: isinstance(value, str) and value.isprintable() and len(value) <= 126,
    ),
    "usb_interval": _between(1, 16),
}


def add_store_arguments(parser: "argparse.ArgumentParser", *, installed: bool) -> None:
    """Add the flags that say which store is meant, by default the installed key's if asked."""
    default = INSTALLED if installed and os.path.exists(INSTALLED) else None
    parser.add_argument("--config", metavar="FILE", type=Path, default=default, help="settings")
    parser.add_argument("--state", metavar="DIR", help="the directory that holds the store")
    parser.add_argument("--device-key", metavar="FILE", help="32 bytes kept outside the card")
    parser.add_argument("--tpm", metavar="TCTI", help="the TPM, such as swtpm:path=SOCKET")


def from_arguments(args: "argparse.Namespace") -> Settings:
    return load(args.config, **flags_of(args))


def tpm_of(settings: Settings) -> str | None:
    """Return the TCTI string of the TPM that the key may use, if there is one.

    Only a real key, with a USB port and a button, may take the machine's TPM for its own.
    """
    real = settings.transport == "gadget" and settings.presence in ("gpio", "gpiod")
    return settings.tpm or (KERNEL_TPM if real else None)


def tpm_for_tools(args: "argparse.Namespace", settings: Settings) -> str | None:
    """Return the TCTI string of the TPM that a command may use, if there is one.

    A command takes the machine's TPM only for the store of the key that is installed there.
    """
    return tpm_of(settings) if args.config == INSTALLED and not args.state else settings.tpm


def flags_of(args: "argparse.Namespace") -> dict[str, object]:
    return {name: value for name in _RULES if (value := getattr(args, name, None)) is not None}


def load(path: Path | None = None, **flags: object) -> Settings:
    return _settle(_checked(read(path), str(path)) if path else {}, path, flags)


def salvage(path: Path, **flags: object) -> Settings:
    """Read the valid lines of a bad file, so that the key can report the fault and be rescued."""
    values: dict[str, Any] = {}
    with contextlib.suppress(OSError):
        for line in _head(path).decode("utf-8-sig", "replace").splitlines():
            with contextlib.suppress(QeyError):
                values |= _checked(parse(line, path), str(path))
    with contextlib.suppress(QeyError):
        return _settle(dict(values), path, flags)
    return _settle({name: values[name] for name in values if "_pin" not in name}, path, flags)


def _settle(values: dict[str, Any], path: Path | None, flags: dict[str, object]) -> Settings:
    """Combine the file's values with the flags and the defaults."""
    if path and "recovery" in values:  # a card's drive has another name on every computer
        values["recovery"] = path.parent / values["recovery"]
    values |= _checked(flags, "the command line")

    on_pi = values.get("transport", "gadget") == "gadget"
    values.setdefault("presence", "gpio" if on_pi else "terminal")
    values.setdefault("state", _PATH.convert("/var/lib/qey" if on_pi else "~/.qey"))
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        handed_over = Path(credentials, DEVICE_KEY_CREDENTIAL)
        if handed_over.exists():
            values["device_key"] = handed_over

    settings = Settings(**values)
    if settings.led_pin == settings.button_pin:
        raise QeyError(f"In {path}, led_pin and button_pin are both {settings.led_pin}.")
    return settings


def read(path: Path) -> dict[str, Any]:
    return parse(read_text(path), path)


def read_text(path: Path) -> str:
    data = _head(path)
    if len(data) > MAX_SIZE:
        raise QeyError(f"{path} is larger than the {MAX_SIZE // 1024} KiB that settings may take.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise QeyError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def parse(text: str, path: Path) -> dict[str, Any]:
    """Parse TOML, or raise QeyError.

    tomllib's own message may quote the file, so only the place is taken from it.
    """
    if all(line.lstrip(" \t")[:1] in ("", "#") for line in text.split("\n")):
        return {}  # as on most cards, whose boot would be a fortieth longer for the import below
    import tomllib

    too_deep = QeyError(f"{path} is nested too deeply; each setting is name = value.")
    if any(line.count(".") > _MAX_DOTS for line in text.splitlines()):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        place = "".join(re.findall(r" \(at [\w ,]+\)$", str(error)))
        raise QeyError(
            f"{path} is not valid TOML{place}; each setting is name = value, once, with text in "
            "quotes."
        ) from None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_SIZE + 1)


def _checked(values: dict[str, Any], source: str) -> dict[str, Any]:
    """Validate and convert settings, or raise QeyError.

    A message reaches the log and USB, and what was pasted may be a secret, so no value is repeated.
    """
    for name, value in values.items():
        if name not in _RULES:
            slip = repr(name) if re.fullmatch(r"[A-Za-z_-]{1,16}", name) else "one name"
            known = ", ".join(sorted(_RULES))
            raise QeyError(f"In {source}, {slip} is not a setting; the settings are {known}.")
        if not _RULES[name].accepts(value):
            raise QeyError(f"In {source}, {name} must be {_RULES[name].wants}.")
    return {name: _RULES[name].convert(value) for name, value in values.items()}
