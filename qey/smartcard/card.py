"""Selects applications, joins chained commands, cuts long replies, and maps errors to statuses."""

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
from qey.smartcard.sharing import Sharing
from qey.storage.errors import Locked, StoreFull

_CHAINING = 0x10
_SELECT, _BY_NAME = 0xA4, 0x04
_GET_RESPONSE, _SEND_REMAINING = 0xC0, 0xA5  # the second is YKOATH's
_SHORT_REPLY = 256


class Card:
    """Passes each command to its application, and cuts long replies into pieces.

    Programs share the card, and each selects its application before it uses it, except gpg. That
    selects OpenPGP once, and believes that the selection and its PIN hold for as long as the card
    stays in its reader. So OpenPGP, once selected, stays open beside whichever application is
    selected after it, and gets the commands that are its own. No other has the same instructions,
    and no password of one counts in another.

    For the same reason the card leaves its reader for a moment whenever gpg's belief has become
    false: when a PIN is withdrawn or expires, and when another program has reset the card.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._openpgp = OpenPgpCard(device.clock)
        self._applications: list[Application] = [Oath(), ChallengeResponse(), self._openpgp]
        self._selected: Application | None = None
        self._is_openpgp_open = False
        self._chain: Apdu | None = None
        self._unsent = b""
        self._is_at_work = False
        self._is_pin_withdrawn = False
        self._sharing = Sharing(device.clock)
        device.on_withdrawal.append(self._withdraw)

    def reset(self) -> None:
        """Forget every selection and password, as a card does when its power is cut."""
        for application in self._applications:
            application.forget()
        self._sharing.note_reset()
        self._selected, self._is_openpgp_open = None, False
        self._chain, self._unsent = None, b""

    @property
    def seconds_until_leaving(self) -> float:
        """Say when the reader is to take the card out. It is infinite if nothing calls for that."""
        if self._is_pin_withdrawn or self._openpgp.admin_has_expired:
            return 0.0
        return self._sharing.seconds_until_leaving

    def leave(self) -> None:
        """Start afresh, as the reader takes the card out."""
        self._is_pin_withdrawn = False
        self._sharing.note_leaving()
        self.reset()

    def process(self, raw: bytes, caller: Caller) -> bytes | Later:
        """Answer a command APDU with a response APDU."""
        return self._answered(lambda: self._dispatch(Context(self._device, caller), raw))

    def _dispatch(self, context: Context, raw: bytes) -> bytes | Later:
        chain, unsent, self._chain, self._unsent = self._chain, self._unsent, None, b""
        if self._device.condition.fault:
            raise Refusal(Sw.FAULT)
        apdu = Apdu.parse(raw)
        self._sharing.note_command(apdu)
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
            """Do the work, and keep its result or its exception for the loop's thread."""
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
        if self._is_openpgp_open and self._openpgp.has_instruction(apdu.ins):
            return self._openpgp.run(context, apdu)
        if self._selected is None:
            raise Refusal(Sw.NOT_FOUND if apdu.ins == _SELECT else Sw.INSTRUCTION_NOT_SUPPORTED)
        return self._selected.run(context, apdu)

    def _select(self, context: Context, aid: bytes) -> bytes:
        """Select an application. A search for one that is not here disturbs nobody."""
        chosen = next((each for each in self._applications if each.has_aid(aid)), None)
        if chosen is None:
            raise Refusal(Sw.NOT_FOUND)
        if self._selected and self._selected not in (chosen, self._openpgp):
            self._selected.forget()
        self._selected = chosen
        self._is_openpgp_open |= chosen is self._openpgp
        return chosen.select(context)

    def _withdraw(self) -> None:
        self._unsent = b""
        counted_on = [application.forget() for application in self._applications]
        if any(counted_on) and not self._is_at_work:
            self._is_pin_withdrawn = True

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
