"""Defines how Qey's vendor command is framed.

``qey.shared.vendor`` has what the frames carry.

A key that is only used to sign in loads this module and not that package.
"""

from enum import IntEnum

COMMAND = 0x51
SEALED = 0x51  # a member of enumerateCredentials, in the request and in each reply

# Less than 32 reports, which is all that Windows queues for a client by default.
FRAGMENT_SIZE = 1700


class Member(IntEnum):
    """Numbers the members of a frame from the computer."""

    subCommand = 0x01
    pinUvAuthProtocol = 0x02
    pinUvAuthParam = 0x03
    fragment = 0x04  # of the encoded request
    size = 0x05  # of the whole request, in its first frame
    offset = 0x06  # of a later fragment of the request
    readFrom = 0x07  # asks for the fragment of the reply that begins there


class Response(IntEnum):
    """Numbers the members of a frame from the key. It has none while a request is incomplete."""

    fragment = 0x01  # of the encoded reply
    size = 0x02  # of the whole reply


class Refused(IntEnum):
    """Numbers Qey's own status codes, which are in the vendor's range."""

    NEEDS_REPLUG = 0xF0
    WEAKER = 0xF1
    NOT_PAIRED = 0xF2
    NO_TWIN = 0xF3
    NO_MORE_SECRETS = 0xF6
    NO_DEVICE_KEY = 0xF7
    OTHER_RECOVERY_CODE = 0xF8
    UNPROVEN = 0xF9
    LACKS_A_SECRET = 0xFF


def token_message(subcommand: int) -> bytes:
    """Build what a token authenticates, in the form of CTAP 2.1 § 6.5.8."""
    return b"\xff" * 32 + bytes([COMMAND, subcommand])
