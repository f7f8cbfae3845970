"""Puts together the device, its applications, and the parts that the loop serves."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from qey.config import Settings
from qey.crypto.engines import Engine
from qey.ctap.authenticator import Authenticator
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


class Assembly:
    """Builds the key around its store, in the condition that the start has found so far."""

    def __init__(
        self,
        settings: Settings,
        hardware: Hardware,
        holdings: Holdings,
        engine: Engine,
        power: PowerUp,
        *,
        ready_after: float | None = None,
        reader: "Reader | None" = None,
    ) -> None:
        self._settings = settings
        self._board, self._screen = hardware.board, hardware.screen
        self._fault = holdings.fault
        self._reader = reader
        if hardware.trouble:
            holdings.troubles["screen"] = hardware.trouble
        has_smart_card = reader is not None and not holdings.fault
        self._condition = Condition(holdings.troubles, holdings.cause, ready_after, has_smart_card)
        self._device = None
        if holdings.store:
            self._device = Device(
                holdings.store,
                engine,
                power,
                time.monotonic,
                condition=self._condition,
                on_fault=self._on_fault,
            )
        self._caller_for = self._callers()

    def parts(self, link: Link, trace: Callable[[str], None] | None) -> list[Part]:
        parts: list[Part] = [self.fido(link, trace)]
        if self._reader and self._device:
            from qey.key.smart_card import SmartCardInterface

            parts.append(SmartCardInterface(self._reader, self._device, self._caller_for))
        if self._screen:
            from qey.key.screen.home import activities

            is_set = bool(self._settings.protect)
            parts.append(
                activities(self._screen, self._device, self._condition, mode_is_set=is_set)
            )
        return parts

    def fido(self, link: Link, trace: Callable[[str], None] | None) -> FidoInterface:
        application: Application
        if self._device:
            application = Authenticator(
                self._device, MAX_MESSAGE, list_ml_dsa=self._settings.list_ml_dsa, trace=trace
            )
        else:
            from qey.ctap.out_of_order import WithoutStore

            application = WithoutStore(self._condition)
        return FidoInterface(link, application, self._caller_for, self._answered)

    def _callers(self) -> Callable[[Host], Caller]:
        timeout = self._settings.touch_timeout
        if self._screen and self._device:
            from qey.key.screen.caller import ScreenCaller

            return partial(ScreenCaller, self._screen, self._board, self._device, timeout)
        return partial(ButtonCaller, Presence(self._board, timeout))

    def _on_fault(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)
        self._board.fault()

    def _answered(self) -> None:
        if self._fault:
            self._board.fault(self._fault)  # a prompt for a touch has taken its place
