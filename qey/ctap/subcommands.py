"""Reads the request that credentialManagement (§ 6.8) and config (§ 6.11) have in common."""

from enum import IntEnum
from typing import NamedTuple

from qey.ctap.params import Params, PinAuth


class Member(IntEnum):
    subCommand = 0x01
    subCommandParams = 0x02
    pinUvAuthProtocol = 0x03
    pinUvAuthParam = 0x04


class Request(NamedTuple):
    subcommand: int
    params: Params
    params_as_sent: bytes
    auth: PinAuth

    @classmethod
    def parse(cls, params: Params) -> "Request":
        return cls(
            subcommand=params.required_unsigned(Member.subCommand),
            params=params.nested(Member.subCommandParams),
            params_as_sent=params.as_sent(Member.subCommandParams),
            auth=PinAuth.parse(params, Member.pinUvAuthParam, Member.pinUvAuthProtocol),
        )
