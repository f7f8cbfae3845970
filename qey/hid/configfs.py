"""Describes the USB gadget to Linux's configfs, for the installer and for the card image."""

from qey.hid.transport import REPORT_DESCRIPTOR, REPORT_SIZE

GADGET = "/sys/kernel/config/usb_gadget/qey"
FIDO, CONFIGURATION, ENGLISH = "functions/hid.fido", "configs/c.1", "strings/0x409"

FUNCTIONS = (FIDO,)
DIRECTORIES = (*FUNCTIONS, CONFIGURATION, ENGLISH)

# All but the identity, which comes from the settings.
ATTRIBUTES: dict[str, int | str | bytes] = {
    "bcdUSB": 0x0200,
    "bcdDevice": 0x0100,  # the default would give the kernel's version
    f"{ENGLISH}/manufacturer": "Qey",
    f"{ENGLISH}/product": "Qey security key",
    f"{CONFIGURATION}/bmAttributes": 0x80,  # powered by the host
    f"{CONFIGURATION}/MaxPower": 400,  # mA
    f"{FIDO}/subclass": 0,
    f"{FIDO}/protocol": 0,
    f"{FIDO}/report_length": REPORT_SIZE,
    f"{FIDO}/report_desc": REPORT_DESCRIPTOR,
}


def content(value: int | str | bytes) -> bytes:
    return value if isinstance(value, bytes) else f"{value}\n".encode()
