"""The card: selection, chains of commands, long replies, and exceptions as status words."""

from collections.abc import Callable
from typing import Any

from qey.device.device import Device
from qey.device.owner import Caller
from qey.shared.smart_card import MAX_DATA_SIZE
from qey.smartcard.apdu import Apdu, Refusal, Sw
from qey.smartcard.challenge import ChallengeResponse
from qey.smartcard.context import Application, Context, Later
from qey.smartcard.oath import Oath
from qey.smartcard.openpgp.application import OpenPgpCard
from qey.storage.errors import Locked, StoreFull

_CHAINING = 0x10
_SELECT, _BY_NAME = 0xA4, 0x04
_GET_RESPONSE, _SEND_REMAINING = 0xC0, 0xA5  # the second is YKOATH's
_SHORT_REPLY = 256


class Card:
    """One application is selected at a time, and forgets its passwords when it ceases to be.

    gpg believes that a PIN holds for as long as the card stays in its reader. So when the key
    withdraws its permissions, ``must_leave`` asks the reader to take the card out for a moment.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._openpgp = OpenPgpCard(device.clock)
        self._applications: list[Application] = [Oath(), ChallengeResponse(), self._openpgp]
        self._selected: Application | None = None
        self._chain: Apdu | None = None
        self._unsent = b""
        self._is_at_work = False
        self.must_leave = False
        device.on_withdrawal.append(self._withdraw)

    def reset(self) -> None:
        self._deselect()
        self._chain, self._unsent = None, b""

    def notice_expiry(self) -> None:
        """Have the card taken out if the admin PIN has expired, so that gpg asks for it again."""
        if self._openpgp.admin_has_expired:
            self._withdraw()

    def process(self, raw: bytes, caller: Caller) -> bytes | Later:
        """Answer a command APDU with a response APDU."""
        return self._answered(lambda: self._dispatch(Context(self._device, caller), raw))

    def _dispatch(self, context: Context, raw: bytes) -> bytes | Later:
        chain, unsent, self._chain, self._unsent = self._chain, self._unsent, None, b""
        if self._device.condition.fault:
            raise Refusal(Sw.FAULT)
        apdu = Apdu.parse(raw)
        if apdu.cla & ~_CHAINING:
            raise Refusal(Sw.CLASS_NOT_SUPPORTED)
        if unsent and not apdu.data and apdu.ins in (_GET_RESPONSE, _SEND_REMAINING):
            return self._reply(apdu, unsent)
        if chain and chain[1:4] == apdu[1:4]:
            apdu = apdu._replace(data=chain.data + apdu.data)
        if len(apdu.data) > MAX_DATA_SIZE:
            raise Refusal(Sw.WRONG_LENGTH)
        if apdu.cla & _CHAINING:
            self._chain = apdu
            return Sw.OK.to_bytes(2)
        answer = self._run(context, apdu)
        if not isinstance(answer, Later):
            return self._reply(apdu, answer)

        def work() -> Callable[[], Any]:
            """An exception waits for the loop's thread, like a result."""
            try:
                result = answer.work()
            except Exception as error:
                return _raising(error)
            return lambda: result

        def then(outcome: Callable[[], Any]) -> bytes:
            reply = self._answered(lambda: self._reply(apdu, answer.then(outcome())))
            assert isinstance(reply, bytes)
            return reply

        return Later(work, then)

    def _run(self, context: Context, apdu: Apdu) -> bytes | Later:
        if (apdu.ins, apdu.p1) == (_SELECT, _BY_NAME):
            return self._select(context, apdu.data)
        if self._selected is None:
            raise Refusal(Sw.NOT_FOUND if apdu.ins == _SELECT else Sw.INSTRUCTION_NOT_SUPPORTED)
        return self._selected.run(context, apdu)

    def _select(self, context: Context, aid: bytes) -> bytes:
        """Another program's search for an application that is not here disturbs nobody."""
        chosen = next((each for each in self._applications if each.has_aid(aid)), None)
        if chosen is None:
            raise Refusal(Sw.NOT_FOUND)
        if chosen is not self._selected:
            self._deselect()
        self._selected = chosen
        return chosen.select(context)

    def _deselect(self) -> None:
        if self._selected:
            self._selected.forget()
        self._selected = None

    def _withdraw(self) -> None:
        self._unsent = b""
        if self._selected and self._selected.forget() and not self._is_at_work:
            self.must_leave = True

    def _reply(self, apdu: Apdu, data: bytes) -> bytes:
        most = MAX_DATA_SIZE if apdu.extended else _SHORT_REPLY
        size = min(apdu.le or most, most)
        self._unsent = data[size:]
        more = len(self._unsent) if len(self._unsent) < _SHORT_REPLY else 0
        return data[:size] + (Sw.MORE_DATA | more if self._unsent else Sw.OK).to_bytes(2)

    def _answered(self, answer: Callable[[], bytes | Later]) -> bytes | Later:
        self._is_at_work = True
        try:
            return answer()
        except Refusal as refusal:
            return refusal.status.to_bytes(2)
        except Locked:
            return Sw.SECURITY_STATUS_NOT_SATISFIED.to_bytes(2)
        except Exception as error:
            self._device.report_failure(error)
            return (Sw.NO_SPACE if isinstance(error, StoreFull) else Sw.FAULT).to_bytes(2)
        finally:
            self._is_at_work = False


def _raising(error: Exception) -> Callable[[], Any]:
    def outcome() -> Any:
        raise error

    return outcome
