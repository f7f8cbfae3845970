"""USB's class for card readers, message by message."""

import struct

import pytest

from qey.ccid.protocol import INSERTED, MAX_MESSAGE, REMOVED, Ccid
from qey.shared.smart_card import ATR

POWER_ON, POWER_OFF, STATUS, TRANSFER = 0x62, 0x63, 0x65, 0x6F


def message(kind, data=b"", sequence=7, slot=0, length=None):
    return (
        struct.pack("<BIBB3x", kind, len(data) if length is None else length, slot, sequence) + data
    )


def send(ccid, whole, now=0.0):
    packets = [whole[at : at + 64] for at in range(0, len(whole), 64)]
    replies = [ccid.receive(each, len(each) == 64, now) for each in packets]
    return b"".join(filter(None, replies))


@pytest.fixture
def ccid():
    ccid = Ccid()
    assert send(ccid, message(POWER_ON)) == struct.pack("<BIBB3x", 0x80, len(ATR), 0, 7) + ATR
    return ccid


@pytest.mark.parametrize("size", [4, 54, 55, 118, MAX_MESSAGE - 10])
def test_a_command_is_gathered_from_its_packets_and_its_host_is_kept_waiting(ccid, size):
    assert send(ccid, message(TRANSFER, b"x" * size)) == b""
    assert ccid.exchange.apdu == b"x" * size
    assert ccid.ask_for_time().hex(" ") == "80 00 00 00 00 00 07 80 01 00"
    assert ccid.finish(ccid.exchange, b"\x90\0").hex(" ") == "80 02 00 00 00 00 07 00 00 00 90 00"
    assert ccid.ask_for_time() is None


@pytest.mark.parametrize(
    ("bad", "status_and_error"),
    [
        (message(TRANSFER, bytes(MAX_MESSAGE)), "4001"),
        (message(TRANSFER, bytes(4), length=5), "4001"),
        (message(TRANSFER, bytes(4), slot=1), "4205"),
        (message(0x69, bytes(20)), "4000"),
    ],
)
def test_a_bad_message_gets_one_error_and_the_next_is_served(ccid, bad, status_and_error):
    reply = send(ccid, bad)
    assert (len(reply), reply[7:9].hex(), ccid.exchange) == (10, status_and_error, None)
    assert send(ccid, message(STATUS))[7:9] == bytes(2)


@pytest.mark.parametrize("kind", [POWER_ON, POWER_OFF, TRANSFER])
def test_a_reply_never_reaches_a_host_that_has_gone_on(ccid, kind):
    send(ccid, message(TRANSFER, bytes(4)))
    old = ccid.exchange
    send(ccid, message(kind, bytes(4), sequence=8))
    assert old.cancelled and ccid.finish(old, b"secret") is None
    assert (ccid.session != old.session) == (kind != TRANSFER)


def test_a_card_that_is_taken_out_comes_back_without_power(ccid):
    ccid.take_card_out(0.0)
    assert send(ccid, message(STATUS), 1.0)[7:9].hex() == "0200"
    assert send(ccid, message(STATUS), 3.0)[7:9].hex() == "0100"
    assert send(ccid, message(TRANSFER, bytes(4)), 3.0)[7:9].hex() == "41fe"
    assert send(ccid, message(POWER_ON), 3.0).endswith(ATR)


def test_a_card_that_is_out_fails_the_command_under_way_and_takes_no_power(ccid):
    send(ccid, message(TRANSFER, bytes(4)))
    assert ccid.take_card_out(0.0)[7:9].hex() == "42fe"
    assert send(ccid, message(POWER_ON), 0.1)[7:].hex() == "42fe00"
    assert send(ccid, message(TRANSFER, bytes(4)), 0.2)[7:9].hex() == "42fe"
    assert send(ccid, message(STATUS), 3.0)[7:9].hex() == "0100"


def notices(ccid, now):
    return list(iter(lambda: ccid.next_notice(now), None))


def test_a_host_that_listens_hears_the_card_leave_and_come_back(ccid):
    assert notices(ccid, 0.0) == [INSERTED]
    ccid.take_card_out(0.0)
    assert notices(ccid, 0.1) == [REMOVED]
    assert notices(ccid, 0.5 + ccid.seconds_out(0.5)) == [INSERTED]


def test_a_host_that_presumes_an_empty_slot_hears_of_the_card_once_it_is_in(ccid):
    notices(ccid, 0.0)
    ccid.announce_card()
    assert notices(ccid, 0.0) == [INSERTED]
    ccid.take_card_out(0.0)
    ccid.announce_card()
    assert (notices(ccid, 0.1), notices(ccid, 3.0)) == ([], [INSERTED])


def test_half_a_message_is_forgotten_in_time(ccid):
    send(ccid, message(TRANSFER, bytes(200))[:128])
    assert send(ccid, message(STATUS), 5.0)[7:9] == bytes(2)
