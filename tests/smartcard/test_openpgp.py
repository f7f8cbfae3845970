"""What the OpenPGP card must refuse. gpg itself is in ``clients``."""

import contextlib
import itertools
from unittest import mock

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from qey.crypto import openpgp
from qey.ctap.token import MAX_USAGE_TIME_PERIOD
from qey.device.openpgp import OpenPgp
from qey.errors import QeyError
from qey.host.client.smart_card import SmartCard
from qey.shared.openpgp import Slot, Touch
from qey.shared.otp import Account
from qey.shared.vendor import table
from qey.smartcard.openpgp.passwords import ON_THE_KEY
from qey.storage.errors import StoreError
from qey.storage.medium import disk
from qey.storage.medium.database import Database
from tests.smartcard.test_codes import add, names
from tests.support import vendor
from tests.support.card import (
    AUTHENTICATE,
    DECRYPT,
    OATH,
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
READ = (0x47, 0x8100, tlv(SIGN))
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


@pytest.mark.parametrize("ending", ["replug", "reset", "lock", "lock under another application"])
def test_nothing_works_before_the_pin_even_on_an_unlocked_key(key, card, ending):
    assert all(card.send(*each) for each in USES)
    {
        "replug": lambda: (key.replug(), key.token()),
        "reset": card.card.reset,
        "lock under another application": lambda: (card.select(OATH), key.core.lock()),
        "lock": key.core.lock,
    }[ending]()
    assert (card.card.seconds_until_leaving == 0) == ("lock" in ending)
    for command in USES + CHANGES:
        with refused(DENIED):
            card.select(OPENPGP).send(*command)
    with refused(DENIED):
        card.put_key(SIGN, bytes(32))


def test_each_use_and_each_replacement_takes_a_touch(key, card):
    key.person.touches = False
    for command in [*USES, CHANGES[0], CHANGES[2], (0xE6,)]:
        with refused(NOT_TOUCHED):
            card.send(*command)
    with refused(NOT_TOUCHED):
        card.put_key(SIGN, bytes(32))


def test_a_touch_lasts_only_for_its_own_key_and_as_long_as_the_owner_has_said(key, card):
    key.do(lambda session: SmartCard(session).let_touch_last(20, None), Answers(PIN))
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


@pytest.mark.parametrize("blocker", ["@" * 32, "\0" * 8], ids=["gpg", "ykman"])
def test_a_factory_reset_costs_no_try_and_erases_only_these_keys(key, card, blocker):
    made = key.passkey()
    add(key, Account("kept", b"secret"))
    card.verify(PW3).send(*CHANGES[1])
    key.replug()
    key.person.asked.clear()
    for reference in [PW1_SIGN] * 4 + [PW3] * 4:
        with refused(DENIED):
            card.verify(reference, pin=blocker)
    card.send(0xE6), card.send(0x44)
    assert key.person.asked == [5.0] and key.pin.get_pin_retries()[0] == 8
    with refused(0x6A88):
        card.verify(PW1_SIGN).sign(HASH)
    assert b"Name" not in card.send(0xCA, 0x65) and names(key) == ["kept"]
    verify(made, key.sign_in(made, uv=True))


@pytest.mark.parametrize("has_screen", [False, True])
def test_no_command_changes_the_pin_or_costs_a_try(key, card, has_screen):
    card.verify(PW3)
    key.fit_screen(has_screen)
    for command in [
        (0x24, PW1_SIGN, f"{PIN}xthe second PIN".encode()),
        (0x24, PW3, f"{PIN}the second PIN".encode()),
        (0x24, PW3, b"a wrong PIN, and the second PIN"),
        (0x24, PW1_SIGN, f"{ON_THE_KEY}{ON_THE_KEY}".encode()),
        (0x2C, 0x0281, b"the second PIN"),
        (0x2C, 0x0081, f"{PIN}the second PIN".encode()),
    ]:
        with refused(0x6985):
            card.send(*command)
    assert any("qey pin" in each for each in key.frames) == has_screen
    key.fit_screen(False)
    key.replug()
    assert key.pin.get_pin_retries()[0] == 8 and key.token()


def test_the_admin_pin_expires_with_a_token_however_much_it_is_used(key, card):
    before = card.send(*READ)
    card.verify(PW3)
    key.now += MAX_USAGE_TIME_PERIOD - 1
    card.send(*CHANGES[1]), card.send(0x20, PW3)
    later = card.card.process(apdu(*CHANGES[0]), key.caller())
    key.now += 1
    assert later.then(later.work()) == DENIED.to_bytes(2)
    for command in CHANGES:
        with refused(DENIED):
            card.send(*command)
    with refused(DENIED):
        card.put_key(SIGN, HASH)
    with refused(0x63C8):
        card.send(0x20, PW3)
    assert card.send(*READ) == before
    assert card.verify(PW3).generate()


def point_of(curve, secret=SECRET):
    public = ec.derive_private_key(int.from_bytes(secret), curve).public_key()
    return public.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


@pytest.mark.parametrize("slot", [SIGN, DECRYPT])
def test_no_import_is_stored_as_another_kind_of_key(card, slot):
    """gpg sends its key even after the card has refused the curve, as here with SM2."""
    kind, tag = (b"\x12", 0xC2) if slot == DECRYPT else (b"\x13", 0xC1)
    edwards = Ed25519PrivateKey.from_private_bytes(SECRET).public_key().public_bytes_raw()
    montgomery = X25519PrivateKey.from_private_bytes(SECRET[::-1]).public_key().public_bytes_raw()
    points = {
        "122b060104019755010501" if slot == DECRYPT else "162b06010401da470f01": (
            montgomery if slot == DECRYPT else edwards
        ),
        kind.hex() + "2a8648ce3d030107": point_of(ec.SECP256R1()),
        kind.hex() + "2b2403030208010107": point_of(ec.BrainpoolP256R1()),
        kind.hex() + "2b8104000a": point_of(ec.SECP256K1()),
        kind.hex() + "2b81040022": point_of(ec.SECP384R1()),
    }
    card.verify(PW3)
    for attributes, own in points.items():
        card.send(0xDA, tag, bytes.fromhex(attributes))
        card.put_key(slot, SECRET, own)
        with refused(0x6A80):
            card.send(0xDA, tag, kind + bytes.fromhex("2a811ccf5501822d"))
        for other in {b"", edwards, montgomery, *points.values()} - {own}:
            with refused(0x6A80):
                card.put_key(slot, SECRET, other)
        with refused(0x6A80):
            card.put_key(slot, HASH, own)
        assert card.send(0x47, 0x8100, tlv(slot)).endswith(own)


def test_a_key_whose_secret_or_point_begins_with_a_zero_is_imported(card):
    secrets = (n.to_bytes(32) for n in itertools.count(1))
    keys = (Ed25519PrivateKey.from_private_bytes(each) for each in secrets)
    private = next(each for each in keys if each.public_key().public_bytes_raw()[0] == 0)
    secret, point = private.private_bytes_raw(), private.public_key().public_bytes_raw()
    for sent in (point, point[1:], b"\x40" + point):
        card.verify(PW3).put_key(SIGN, secret.lstrip(b"\0"), sent)
        assert card.send(*READ).endswith(point)


@pytest.mark.parametrize("curve", ["_ED448", "_X448"])
def test_a_curve_of_448_bits_is_not_used_if_it_fails_its_self_test(monkeypatch, curve):
    wrong = mock.Mock(pair=lambda secret: openpgp.Pair(secret, {openpgp.POINT: secret}))
    monkeypatch.setattr(openpgp, curve, wrong)
    openpgp._test_448.cache_clear()
    with pytest.raises(QeyError, match="self-test"):
        openpgp.algorithm(bytes.fromhex("122b656f" if curve == "_ED448" else "162b6571"))


def fail_write(monkeypatch, good):
    """Let so many writes of rows or of the vital record through, and fail the rest."""
    writes = itertools.count()

    def failing(real):
        def write(*arguments, **more):
            if next(writes) >= good:
                raise StoreError("The write has failed.")
            return real(*arguments, **more)

        return write

    monkeypatch.setattr(Database, "put", failing(Database.put))
    monkeypatch.setattr(disk, "overwrite", failing(disk.overwrite))


@pytest.mark.parametrize("good", range(3))
def test_a_key_is_replaced_and_touches_are_set_wholly_or_not_at_all(start, monkeypatch, good):
    card = InReader(start()).verify(PW3)
    before = card.generate()
    with monkeypatch.context() as patch, contextlib.suppress(Refused):
        fail_write(patch, good)
        card.send(0xDA, 0xC1, bytes.fromhex("132b8104000a"))
        before = card.generate()
    keys = OpenPgp(card.rig.core, lambda approval: None)
    with monkeypatch.context() as patch, contextlib.suppress(StoreError):
        fail_write(patch, good)
        keys.set_touch(list(Slot), Touch(lasts=20))
    assert len({keys.touch(slot) for slot in Slot}) == 1
    card.rig.replug()
    assert card.verify(PW1_SIGN).sign(HASH) and card.send(*READ).endswith(before)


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
        vendor.call(key, table.LET_TOUCH_LAST, 300, None)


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
