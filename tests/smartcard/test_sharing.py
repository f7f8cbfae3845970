"""Several programs at one card, and when it leaves its reader. The real ones are in ``clients``."""

import math
from unittest import mock

import pytest

from qey.ccid.reader import Exchange
from qey.crypto import hmacs
from qey.key.smart_card import SmartCardInterface
from qey.smartcard import oath
from qey.smartcard.openpgp import application
from tests.support.card import CHALLENGE, OATH, OPENPGP, PW1, PW1_SIGN, PW3, apdu, refused, tlv
from tests.support.rig import HASH, PIN

DENIED, UNKNOWN = 0x6982, 0x6D00
LIST = 0xA1
GPG = [(0xA4, 0x0400, OPENPGP), (0xCA, 0x4F)]
YKMAN = [(0xA4, 0x0400, OPENPGP), (0xCA, 0xC4), (0xA4, 0x0400, OATH)]


def test_no_two_applications_have_the_same_instruction():
    assert not set(application.Instruction) & set(oath.Instruction)  # which has challenge's too


@pytest.mark.parametrize("other", [OATH, CHALLENGE])
def test_gpg_goes_on_under_another_application_with_no_more_than_its_own_pin(card, other):
    card.verify(PW3).generate()
    card.card.reset()
    card.verify(PW1_SIGN).select(other)
    assert card.sign(HASH)
    with refused(DENIED):
        card.generate()
    card.send(LIST if other == OATH else 0x03)


def test_a_verify_that_is_meant_for_another_application_costs_no_try(key, card):
    card.select(OPENPGP).card.reset()
    with refused(UNKNOWN):
        card.select(OATH).send(0x20, PW1, b"another card's PIN")
    assert key.pin.get_pin_retries()[0] == 8


def test_the_password_of_the_codes_and_the_pin_do_not_stand_in_for_each_other(key, card):
    key.token()
    proof = tlv(0x74, bytes(8)) + tlv(0x75, hmacs.digest("SHA1", b"key", bytes(8)))
    card.select(OPENPGP).select(OATH).send(0x03, 0, tlv(0x73, b"\x21key") + proof)
    card.send(LIST)
    with refused(DENIED):
        card.sign(HASH)
    card.verify(PW1_SIGN, PW1, PW3)
    with refused(UNKNOWN):
        card.send(LIST)
    with refused(DENIED):
        card.select(OATH).send(LIST)


class Host:
    """Drives the key's interface through a reader that only counts what it is asked."""

    def __init__(self, key):
        self.key, self.waiting = key, []
        self.reader = mock.Mock(session=0, trouble=lambda: None)
        self.reader.next_exchange = lambda: self.waiting.pop() if self.waiting else None
        self.reader.take_card_out.side_effect = self.cut_power
        self.interface = SmartCardInterface(self.reader, key.core, lambda host: key.caller())

    def send(self, *commands):
        for command in commands:
            self.waiting.append(Exchange(apdu(*command), self.reader.session))
            self.interface.work()
            assert self.reader.reply.call_args.args[1].endswith(b"\x90\0")
        return self

    def cut_power(self):
        self.reader.session += 1

    def reset(self):
        self.cut_power()
        self.interface.work()
        return self

    def departures_after(self, *waits):
        counts = []
        for seconds in waits:
            self.key.now += seconds
            self.interface.work()
            counts.append(self.reader.take_card_out.call_count)
        return counts


@pytest.fixture
def host(key):
    return Host(key)


def test_the_card_leaves_once_when_the_admin_pin_expires(host):
    assert host.send(*GPG, (0x20, PW1, PIN.encode())).departures_after(3600) == [0]
    assert host.send((0x20, PW3, PIN.encode())).departures_after(599, 1, 1) == [0, 1, 1]


def test_the_card_leaves_once_when_a_program_that_has_reset_it_under_gpg_has_ended(host):
    assert host.send(*GPG, *YKMAN).reset().departures_after(0.5) == [0]
    assert host.interface.wait().seconds == 0.5
    assert host.send(*YKMAN).departures_after(60) == [0]  # it waits for its user
    assert host.reset().departures_after(0.5, 0.5, 60) == [0, 1, 1]
    assert host.send(*YKMAN).reset().departures_after(60) == [1]


@pytest.mark.parametrize(
    "sessions", [[YKMAN, YKMAN], [GPG, YKMAN], [GPG + YKMAN, GPG]], ids=["no gpg", "gone", "back"]
)
def test_no_other_reset_takes_the_card_out(host, sessions):
    for commands in sessions:
        host.send(*commands).reset()
    assert host.interface.wait().seconds == math.inf and host.departures_after(60) == [0]
