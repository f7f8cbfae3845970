"""What the OpenPGP card must refuse. gpg itself is in ``clients``."""

import itertools

import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from qey.host.client import vendor
from qey.host.client.smart_card import SmartCard
from qey.shared.otp import Account
from qey.shared.wire import Member, Subcommand
from qey.smartcard.openpgp.passwords import ON_THE_KEY
from tests.smartcard.test_codes import add, names
from tests.support.card import (
    AUTHENTICATE,
    DECRYPT,
    OPENPGP,
    PW1,
    PW1_SIGN,
    PW3,
    SIGN,
    InReader,
    Refused,
    apdu,
    refused,
    tlv,
)
from tests.support.rig import ERR, HASH, PIN, fails, verify
from tests.support.sessions import Answers

SECRET = bytes(range(8, 40))
USES = [
    (0x2A, 0x9E9A, HASH),
    (0x2A, 0x8086, tlv(0xA6, tlv(0x7F49, tlv(0x86, b"\x09" + bytes(31))))),
    (0x88, 0, HASH),
]
CHANGES = [(0x47, 0x8000, tlv(SIGN)), (0xDA, 0x5B, b"Name"), (0xDA, 0xD6, b"\0\x20")]
NOT_TOUCHED, DENIED = 0x6600, 0x6982


@pytest.fixture
def card(card):
    card.verify(PW3)
    for each in (SIGN, DECRYPT, AUTHENTICATE):
        card.put_key(each, SECRET)
    return card.verify(PW1_SIGN, PW1)


def test_no_command_gives_out_a_private_key(card):
    Ed25519PrivateKey.from_private_bytes(SECRET).public_key().verify(card.sign(HASH), HASH)
    card.rig.person.touches = False  # or the sweep would erase the keys
    tags = [*range(0x100), *range(0x5F00, 0x6000), *range(0x7F00, 0x8000), *range(0x101, 0x105)]
    commands = [apdu(0xCA, tag) for tag in tags]
    for ins, parameters in itertools.product(range(0x100), (0, 0x8100, 0x3FFF, 0x7F48)):
        commands += [apdu(ins, parameters, data) for data in (b"", tlv(SIGN), tlv(DECRYPT))]
    replies = b"".join(card.raw(each) + card.raw(apdu(0xC0)) for each in commands)
    assert Ed25519PrivateKey.from_private_bytes(SECRET).public_key().public_bytes_raw() in replies
    assert SECRET[8:24] not in replies and SECRET[8:24][::-1] not in replies
    assert not any(SECRET[8:24] in each.read_bytes() for each in card.rig.directory.iterdir())


@pytest.mark.parametrize("ending", ["replug", "reset", "another application", "lock"])
def test_nothing_works_before_the_pin_even_on_an_unlocked_key(key, card, ending):
    assert all(card.send(*each) for each in USES)
    {
        "replug": lambda: (key.replug(), key.token()),
        "reset": card.card.reset,
        "another application": lambda: card.put("a", b"secret"),
        "lock": key.core.lock,
    }[ending]()
    assert card.card.must_leave == (ending == "lock")
    for command in USES + CHANGES:
        with refused(DENIED):
            card.select(OPENPGP).send(*command)
    with refused(DENIED):
        card.put_key(SIGN, bytes(32))


def test_each_use_and_each_replacement_takes_a_touch(key, card):
    key.person.touches = False
    for command in [*USES, CHANGES[0], CHANGES[2], (0xE6,), (0x2C, 0x0281, b"a new, long PIN")]:
        with refused(NOT_TOUCHED):
            card.send(*command)
    with refused(NOT_TOUCHED):
        card.put_key(SIGN, bytes(32))


def test_a_touch_lasts_only_for_its_own_key_and_as_long_as_the_owner_has_said(key, card):
    key.do(lambda *both: SmartCard(*both).let_touch_last(20, None), Answers(PIN))
    card.verify(PW1_SIGN, PW1).send(*USES[1])
    key.person.touches = False
    key.now += 19
    assert card.send(*USES[1])
    with refused(NOT_TOUCHED):
        card.send(*USES[0])
    key.now += 2
    with refused(NOT_TOUCHED):
        card.send(*USES[1])


def test_a_program_gets_one_guess_and_a_person_no_more_than_by_fido(key, card):
    key.replug()
    key.person.touches = False
    with refused(DENIED):
        card.verify(PW1, pin="123456")
    for command in [
        (0x20, PW3, b"12345678"),
        (0x24, PW1_SIGN, b"x" * 40),
        (0x20, PW1, PIN.encode()),
    ]:
        with refused(NOT_TOUCHED):
            card.send(*command)
    assert key.pin.get_pin_retries()[0] == 7
    key.person.touches, guesses = True, 1
    for _ in range(4):
        for reference in (PW1_SIGN, PW1, PW3, PW1):
            with pytest.raises(Refused) as refusal:
                card.verify(reference, pin="a wrong PIN")
            guesses += refusal.value.args[0] == DENIED
        key.replug()
    assert guesses == 7  # and the eighth was answered with "blocked"
    with refused(0x6983):
        card.verify(PW1)
    with fails(ERR.PIN_BLOCKED):
        key.token()


def test_a_factory_reset_costs_no_try_and_erases_only_these_keys(key, card):
    made = key.passkey()
    add(key, Account("kept", b"secret"))
    card.verify(PW3).send(*CHANGES[1])
    key.replug()
    key.person.asked.clear()
    for reference in [PW1_SIGN] * 4 + [PW3] * 4:
        with refused(DENIED):
            card.verify(reference, pin="@" * 32)
    card.send(0xE6), card.send(0x44)
    assert key.person.asked == [5.0] and key.pin.get_pin_retries()[0] == 8
    with refused(0x6A88):
        card.verify(PW1_SIGN).sign(HASH)
    assert b"Name" not in card.send(0xCA, 0x65) and names(key) == ["kept"]
    verify(made, key.sign_in(made, uv=True))


def test_a_change_of_the_password_is_one_of_the_keys_pin_under_its_rules(key, card):
    for unfit in ("short", "x" * 64, "@" * 32):
        with pytest.raises(Refused):
            card.send(0x24, PW1_SIGN, (PIN + unfit).encode())
    card.send(0x24, PW3, f"{PIN}the second PIN".encode())
    key.replug()
    key.pin.change_pin("the second PIN", PIN)
    assert card.verify(PW1_SIGN).sign(HASH)


def test_a_key_without_a_long_pin_holds_no_keys_and_one_that_does_keeps_it_long(start):
    key = start(pin=None, pin_floor=4)
    card = InReader(key)
    with refused(0x6985):
        card.verify(PW3)
    key.pin.set_pin("2580")
    with refused(0x6985):
        card.verify(PW3, pin="2580")
    key.pin.change_pin("2580", PIN)
    card.verify(PW3).generate()
    with fails(ERR.PIN_POLICY_VIOLATION):
        key.pin.change_pin(PIN, "2580")


def test_with_a_screen_the_pin_can_stay_on_the_key_and_each_use_is_named(key, card):
    point = card.verify(PW3).generate()
    key.replug()
    key.fit_screen(True)
    key.hand.answers = Answers(PIN)
    signature = card.verify(PW1_SIGN, pin=ON_THE_KEY).sign(HASH)
    Ed25519PublicKey.from_public_bytes(point).verify(signature, HASH)
    assert key.frames[0].startswith("PIN") and any("sign" in each.lower() for each in key.frames)


def test_three_wrong_pins_in_a_row_need_a_replug(key, card):
    for status in (DENIED, DENIED, DENIED, 0x6985):
        with refused(status):
            card.verify(PW1, pin="a wrong PIN")
    assert key.pin.get_pin_retries()[0] == 5


def test_a_touch_is_made_to_last_only_with_the_pin(key, card):
    with fails(ERR.PUAT_REQUIRED):
        vendor.call(key.ctap, Subcommand.openPgpTouch, {Member.seconds: 300})


@pytest.mark.parametrize("stays_locked", [False, True])
def test_a_key_that_is_made_while_the_owner_locks_is_not_stored(key, card, stays_locked):
    before = card.send(0x47, 0x8100, tlv(SIGN))
    later = card.verify(PW3).card.process(apdu(*CHANGES[0]), key.caller())
    made = later.work()
    key.core.lock()
    if not stays_locked:
        key.token()
    assert later.then(made) == DENIED.to_bytes(2)
    assert card.send(0x47, 0x8100, tlv(SIGN)) == before


def test_an_rsa_key_is_taken_only_if_it_works(card):
    numbers = rsa.generate_private_key(65537, 2048).private_numbers()
    p, q = numbers.p, numbers.q
    composite = next(n for n in range(q + 2, q + 99, 2) if n % 3 == 0 and (n - 1) % 65537)
    card.verify(PW3).send(0xDA, 0xC1, bytes.fromhex("010800002000"))

    def put(*primes):
        data = b"\1\0\1" + b"".join(each.to_bytes(128) for each in primes)
        sizes = bytes.fromhex("9103 928180 938180")
        card.send(0xDB, 0x3FFF, tlv(0x4D, tlv(SIGN) + tlv(0x7F48, sizes) + tlv(0x5F48, data)))

    for other in (composite, p, q + 1):
        with refused(0x6A80):
            put(p, other)
    put(p, q)
    assert (p * q).to_bytes(256) in card.send(0x47, 0x8100, tlv(SIGN))


def test_an_rsa_signature_keeps_its_leading_zero(card):
    card.verify(PW3).send(0xDA, 0xC1, bytes.fromhex("010800002000"))
    modulus = card.send(0x47, 0x8000, tlv(SIGN)).partition(b"\x81\x82\x01\x00")[2][:256]
    public = rsa.RSAPublicNumbers(65537, int.from_bytes(modulus)).public_key()
    card.verify(PW1_SIGN)
    signed = ((data, card.sign(data)) for data in (n.to_bytes(32) for n in range(10_000)))
    data, signature = next(each for each in signed if int.from_bytes(each[1]) >> 2040 == 0)
    assert len(signature) == 256
    assert public.recover_data_from_signature(signature, padding.PKCS1v15(), None) == data
