"""Serves a reader's APDUs, and gives each its way to the person at the key."""

import threading
from collections.abc import Callable
from typing import Any

from qey.ccid.reader import Exchange, Reader
from qey.device.device import Device
from qey.device.owner import Caller
from qey.hid.transport import Wait
from qey.key.caller import Host
from qey.key.startup import NO_SMART_CARD, SMART_CARD
from qey.smartcard.card import Card
from qey.smartcard.context import Later


class SmartCardInterface:
    """Answers the APDUs of the smart-card interface, as a ``Part`` of the loop.

    Long work goes to a thread, and the loop serves the others meanwhile.
    """

    def __init__(
        self, reader: Reader, device: Device, caller_for: Callable[[Host], Caller]
    ) -> None:
        self._reader = reader
        self._troubles = device.condition.troubles
        self._caller_for = caller_for
        self._card = Card(device)
        self._session = reader.session
        self._is_reached = False
        self._at_work: tuple[Exchange, Later, list[Any]] | None = None

    def wait(self) -> Wait:
        return Wait([self._reader.fileno()], seconds=self._card.seconds_until_leaving)

    def stand_by(self) -> None:
        """Do nothing, since the reader's own threads keep its host waiting."""

    def work(self) -> None:
        if not self._is_reached and (trouble := self._reader.trouble()):
            self._troubles[SMART_CARD] = f"{NO_SMART_CARD} {trouble}"
        if not self._card.seconds_until_leaving:
            self._card.leave()
            self._reader.take_card_out()
        exchange = self._reader.next_exchange()
        session = exchange.session if exchange else self._reader.session
        if session != self._session:
            self._session = session
            self._card.reset()
        if exchange:
            self._is_reached = True
            self._begin(exchange)
        elif self._at_work and self._at_work[2]:
            (exchange, later, [result]), self._at_work = self._at_work, None
            if not exchange.cancelled:  # or gpg would not know the key that the card then has
                self._reader.reply(exchange, later.then(result))

    def _begin(self, exchange: Exchange) -> None:
        self._at_work = None
        answer = self._card.process(exchange.apdu, self._caller_for(_CardHost(exchange)))
        if not isinstance(answer, Later):
            self._reader.reply(exchange, answer)
            return
        results: list[Any] = []

        def work() -> None:
            results.append(answer.work())
            self._reader.wake()

        self._at_work = exchange, answer, results
        threading.Thread(target=work, name="long work", daemon=True).start()


class _CardHost:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self.channel = exchange.session

    @property
    def cancelled(self) -> bool:
        return self._exchange.cancelled

    def begin_waiting(self) -> None:
        """Do nothing, since a smart card has no way to say that it waits for its owner."""

    def end_waiting(self, *, answered: bool) -> None:
        pass
