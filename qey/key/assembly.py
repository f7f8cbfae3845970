"""Puts together the device, its applications, and the parts that the loop serves."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qey.config import Settings
from qey.crypto.engines import Engine
from qey.ctap.authenticator import Authenticator
from qey.ctap.out_of_order import WithoutStore
from qey.device.device import Condition, Device
from qey.device.owner import Caller
from qey.hid.framing import MAX_MESSAGE
from qey.hid.link import Link
from qey.key.board.presence import Presence
from qey.key.caller import ButtonCaller, Host
from qey.key.fido import Application, FidoInterface
from qey.key.hardware import Hardware
from qey.key.loop import Part
from qey.key.startup import Holdings
from qey.storage.medium.power import PowerUp

if TYPE_CHECKING:
    from qey.ccid.reader import Reader


def assemble(
    settings: Settings,
    hardware: Hardware,
    holdings: Holdings,
    engine: Engine,
    power: PowerUp,
    links: tuple[Link, "Reader | None"],
    ready_after: float,
    trace: Callable[[str], None] | None,
) -> list[Part]:
    board, screen, (link, reader) = hardware.board, hardware.screen, links
    if hardware.trouble:
        holdings.troubles["screen"] = hardware.trouble
    condition = Condition(
        holdings.troubles, holdings.cause, ready_after, reader is not None and not holdings.fault
    )

    def on_fault(message: str) -> None:
        print(message, file=sys.stderr, flush=True)
        board.fault()

    def answered() -> None:
        if holdings.fault:
            board.fault(holdings.fault)  # a prompt for a touch has taken its place

    device = None
    fido: Application = WithoutStore(condition)
    if holdings.store:
        device = Device(
            holdings.store,
            engine,
            power,
            time.monotonic,
            condition=condition,
            on_fault=on_fault,
        )
        fido = Authenticator(device, MAX_MESSAGE, list_ml_dsa=settings.list_ml_dsa, trace=trace)

    caller_for: Callable[[Host], Caller]
    caller_for = partial(ButtonCaller, Presence(board, settings.touch_timeout))
    others: list[Part] = []
    if screen:
        from qey.key.screen import home
        from qey.key.screen.caller import ScreenCaller

        others = [home.activities(screen, device, condition, mode_is_set=bool(settings.protect))]
        if device:
            caller_for = partial(ScreenCaller, screen, board, device, settings.touch_timeout)
    if reader and device:
        from qey.key.smart_card import SmartCardInterface

        others.insert(0, SmartCardInterface(reader, device, caller_for))
    return [FidoInterface(link, fido, caller_for, answered), *others]
