"""Numbers the commands (§ 8.1), and declares what the authenticator knows of each."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from qey.ctap.context import Context
from qey.ctap.params import Params, Reply
from qey.shared import wire


class Command(IntEnum):
    authenticatorMakeCredential = 0x01
    authenticatorGetAssertion = 0x02
    authenticatorGetInfo = 0x04
    authenticatorClientPIN = 0x06
    authenticatorReset = 0x07
    authenticatorGetNextAssertion = 0x08
    authenticatorCredentialManagement = 0x0A
    authenticatorSelection = 0x0B
    authenticatorLargeBlobs = 0x0C
    authenticatorConfig = 0x0D
    prototypeCredentialManagement = 0x41
    qeyVendor = wire.COMMAND


class Handler(NamedTuple):
    """Pairs a command's function with the names that the trace gives to its numbers."""

    run: Callable[[Context, Params], Reply]
    members: type[IntEnum] | None = None  # with none, whatever follows the code is ignored
    subcommands: type[IntEnum] | None = None
    subcommand_members: type[IntEnum] | None = None
