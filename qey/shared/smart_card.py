"""Defines what the smart card and its reader agree on."""

import functools
import operator

MAX_DATA_SIZE = 2048  # of a command or a reply; gpg's own driver has room for no more

# ISO 7816-4: selection by name, chains and extended lengths; "Qey"; and that the card is in use.
HISTORICAL_BYTES = bytes.fromhex("00 73 c0 01 c0 53") + b"Qey" + bytes.fromhex("05 90 00")
# T=1 alone. ykman takes a card whose second byte is Fx for a YubiKey on USB.
_ATR = bytes([0x80 | len(HISTORICAL_BYTES), 0x81, 0x31, 0xFE, 0x45]) + HISTORICAL_BYTES
ATR = b"\x3b" + _ATR + bytes([functools.reduce(operator.xor, _ATR)])
