"""One-time codes by both ways in, and challenge-response."""

import hmac

import pytest

from qey.device.otp import Accounts
from qey.errors import QeyError
from qey.host.client import otp as client
from qey.host.client.otp import Otp
from qey.host.client.smart_card import SmartCard
from qey.shared.kinds import Purpose
from qey.shared.otp import MAX_ACCOUNTS, Account, Outcome
from qey.shared.vendor import table
from qey.storage.errors import Locked, StoreError
from qey.storage.medium import database
from tests.support import vendor
from tests.support.card import CHALLENGE, OATH, InReader, refused, tlv
from tests.support.rig import ERR, PIN, fails, verify
from tests.support.sessions import Answers

SEED = b"1234567890" * 7
RFC_4226 = "755224 287082 359152 969429 338314 254676 287922 162583 399871 520489"
RFC_6238 = {
    59: ("94287082", "46119246", "90693936"),
    1111111109: ("07081804", "68084774", "25091201"),
    1111111111: ("14050471", "67062674", "99943326"),
    1234567890: ("89005924", "91819424", "93441116"),
    2000000000: ("69279037", "90698825", "38618901"),
    20000000000: ("65353130", "77737706", "47863826"),
}
LIST, CALCULATE_ALL, RESET = (0xA1,), (0xA4, 1, tlv(0x74, bytes(8))), (0x04, 0xDEAD)
COUNTING = Account("counting", SEED[:20], is_hotp=True)


def by_fido(key, job, pin=PIN):
    return key.do(lambda session: job(Otp(session)), Answers(pin))


def add(key, *accounts, **more):
    return by_fido(key, lambda otp: otp.add(accounts, **more))


def code(key, name):
    return by_fido(key, lambda otp: otp.code(name)).digits


def names(key):
    return [each.account.name for each in by_fido(key, Otp.accounts)]


def test_the_vectors_of_rfc_4226_come_by_either_way_and_across_replugs(key, card):
    add(key, COUNTING)
    card.put("put", SEED[:20], kind=0x11)
    for number, expected in enumerate(RFC_4226.split()):
        one, other = ("counting", "put")[:: 1 if number % 2 else -1]
        assert code(key, one) == card.select(OATH).code(other) == expected
        key.replug()


@pytest.mark.parametrize(("index", "size"), [(0, 20), (1, 32), (2, 64)])
def test_the_vectors_of_rfc_6238_come_by_either_way(key, card, monkeypatch, index, size):
    add(key, Account("added", SEED[:size], False, ("SHA1", "SHA256", "SHA512")[index], 8))
    card.put("put", SEED[:size], kind=0x21 + index, digits=8)
    for moment, expected in RFC_6238.items():
        monkeypatch.setattr(client.time, "time", lambda moment=moment: moment)
        for name in ("added", "put"):
            assert code(key, name) == card.code(name, moment // 30) == expected[index]


def test_an_account_of_steam_gives_five_letters(key, monkeypatch):
    add(key, Account("Steam:ada", SEED[:20]), Account("Steamship:ada", SEED[:20]))
    monkeypatch.setattr(client.time, "time", lambda: 59)
    assert [code(key, "Steam:ada"), code(key, "Steamship:ada")] == ["PV9M4", "287082"]


def test_a_code_is_for_its_own_period_and_for_the_moment_of_the_touch(key, monkeypatch):
    add(key, Account("", SEED[:20]).named("slow", 60))
    monkeypatch.setattr(client.time, "time", lambda: 110)
    assert by_fido(key, lambda otp: otp.code("slow")) == ("287082", 10)
    monkeypatch.setattr(key.person, "wait_for_touch", lambda _: setattr(key, "now", key.now + 15))
    assert by_fido(key, lambda otp: otp.code("slow")) == ("359152", 55)


def test_no_code_is_given_whose_counter_was_not_stored(key, card, monkeypatch):
    add(key, COUNTING)

    def fail(*arguments, **more):
        raise StoreError("The card cannot be written.")

    with monkeypatch.context() as patch, refused(0x6F00):
        patch.setattr("qey.storage.medium.database.Database.put", fail)
        card.select(OATH).code("counting")
    key.faults.clear()
    key.replug()
    assert code(key, "counting") == "755224"


def test_each_code_needs_a_touch_unless_the_owner_has_said_otherwise(key, card):
    add(key, Account("careful", SEED), Account("easy", SEED, touch=False), COUNTING)
    key.person.touches = False
    with pytest.raises(QeyError, match="touch"):
        code(key, "careful")
    with refused(0x6982):
        card.select(OATH).code("careful")
    assert len(code(key, "easy")) == 6
    assert card.send(*CALCULATE_ALL).count(b"\x76\x05") == 1
    key.person.touches = True
    assert code(key, "counting") == "755224"


def test_no_program_deletes_renames_or_replaces_an_account_without_a_touch(key, card):
    card.put("a", SEED)
    before, key.person.touches = card.code("a"), False
    for command in [
        (0x02, 0, tlv(0x71, b"a")),
        (0x05, 0, tlv(0x71, b"a") + tlv(0x71, b"b")),
        (0x01, 0, tlv(0x71, b"a") + tlv(0x73, b"\x21\x06another secret")),
        (0x03, 0, tlv(0x73)),
        RESET,
    ]:
        with refused(0x6982):
            card.send(*command)
    with pytest.raises(QeyError, match="touch"):
        add(key, Account("b", SEED))
    assert card.code("a") == before and names(key) == ["a"]


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_a_locked_key_shows_an_error_and_its_files_show_nothing(start, protect):
    key = start(protect=protect)
    add(key, Account("Bank of Examples:me", SEED[:20]))
    key.replug()
    card = InReader(key).select(OATH)
    for command in (LIST, CALCULATE_ALL):
        with refused(0x6982):
            card.send(*command)
    with refused(0x6982):
        card.put("new", SEED)
    stored = b"".join(each.read_bytes() for each in key.directory.iterdir())
    assert b"Examples" not in stored and SEED[:20] not in stored
    key.token()
    assert b"Examples" in card.send(*LIST)


def test_a_locked_key_with_a_screen_asks_there_and_names_the_account(start):
    key = start()
    add(key, Account("Bank:me", SEED[:20]))
    key.replug()
    key.fit_screen(True)
    key.hand.answers = Answers(PIN)
    assert InReader(key).select(OATH).code("Bank:me") == "755224"
    assert key.frames[0].startswith("PIN") and any("Bank:me" in each for each in key.frames)


def test_accounts_of_one_name_are_numbered_in_linear_time(key, monkeypatch):
    tried, shortened = [], Account.shortened
    monkeypatch.setattr(Account, "shortened", lambda *given: tried.append(1) or shortened(*given))
    Accounts(key.store).add([Account("same", b"%d" % n) for n in range(200)], numbering=True)
    assert len(tried) == 199


def test_over_ykoath_an_account_is_lost_only_to_a_long_touch(key, card):
    card.select(OATH).put("bank", SEED)
    key.person.asked.clear()
    card.put("bank", SEED[::-1])
    card.send(0x02, 0, tlv(0x71, b"bank"))
    assert key.person.asked == [5.0, 5.0] and names(key) == []


@pytest.mark.parametrize(
    "failing", ["medium.vital.VitalFiles.write", "medium.database.Database.put"]
)
def test_a_challenge_secret_that_is_not_replaced_stays(key, card, monkeypatch, failing):
    def fail(*arguments, **more):
        raise StoreError("The card has failed.")

    key.do(lambda session: SmartCard(session).put_challenge(2), Answers(PIN))
    before, token = card.respond(b"challenge"), vendor.managing(key)
    with monkeypatch.context() as patch, fails(ERR.OTHER):
        patch.setattr(f"qey.storage.{failing}", fail)
        vendor.call(key, table.REPLACE_CHALLENGE, 2, None, False, token=token)
    key.faults.clear()
    assert card.respond(b"challenge") == before


def test_a_key_with_no_pin_holds_accounts_too_and_says_that_they_are_not_sealed(start):
    key = start(pin=None)
    add(key, COUNTING)
    key.replug()
    assert [each.sealed for each in by_fido(key, Otp.accounts)] == [False]
    assert InReader(key).select(OATH).code("counting") == "755224"


def test_the_reset_of_the_codes_takes_a_long_touch_and_erases_nothing_else(key, card):
    made = key.passkey()
    add(key, COUNTING)
    key.do(lambda session: SmartCard(session).put_challenge(2), Answers(PIN))
    response = card.respond(b"challenge")
    key.replug()
    key.person.asked.clear()
    card.select(OATH).send(*RESET)
    assert key.person.asked == [5.0] and names(key) == []
    assert card.respond(b"challenge") == response
    verify(made, key.sign_in(made, uv=True))


def test_the_password_of_the_codes_is_not_got_round_by_the_other_interface(start):
    key, secret = start(pin=None), bytes(16)
    card = InReader(key)
    card.put("a", SEED)
    proof = tlv(0x74, bytes(8)) + tlv(0x75, hmac.digest(secret, bytes(8), "sha1"))
    card.send(0x03, 0, tlv(0x73, b"\x21" + secret) + proof)
    with refused(0x6982):
        card.select(OATH).send(*LIST)
    right = hmac.digest(secret, card.selection[-11:-3], "sha1")
    for response in (bytes(20), right):  # each selection allows one attempt
        with refused(0x6A80):
            card.send(0xA3, 0, tlv(0x74, bytes(8)) + tlv(0x75, response))
    with pytest.raises(QeyError, match="have a password"):
        names(key)
    key.pin.set_pin(PIN)
    with pytest.raises(QeyError, match="PIN"):
        by_fido(key, Otp.accounts, "not the PIN")
    assert names(key) == ["a"]


def test_adding_never_replaces_and_twice_adds_nothing_even_after_a_rename(key):
    first, second = Account("same", b"one secret"), Account("same", b"another")
    assert add(key, first, first, second) == [Outcome.ADDED, Outcome.KNOWN, Outcome.NAME_TAKEN]
    assert add(key, second, numbering=True) == [Outcome.RENAMED]
    by_fido(key, lambda otp: otp.rename(otp.find("same"), "other"))
    key.person.touches = False
    assert add(key, first, second, numbering=True) == [Outcome.KNOWN] * 2
    assert names(key) == ["other", "same (2)"]


def test_accounts_cannot_take_the_room_of_passkeys(key, card):
    add(key, *(Account(f"site {n}", SEED) for n in range(MAX_ACCOUNTS)))
    with pytest.raises(QeyError, match="no room"):
        add(key, Account("one more", SEED))
    with refused(0x6A84):
        card.put("one more", SEED)
    assert card.send(*LIST).count(b"site ") == MAX_ACCOUNTS
    assert key.passkey()


@pytest.mark.parametrize(("protect", "needs_pin"), [("file", False), ("pin", True)])
def test_a_challenge_takes_a_touch_and_the_pin_only_where_all_does(start, protect, needs_pin):
    key = start(protect=protect)
    key.do(lambda session: SmartCard(session).put_challenge(1, SEED[:20]), Answers(PIN))
    key.replug()
    card = InReader(key)
    if needs_pin:
        with refused(0x6985):
            card.respond(b"challenge", 1)
        key.token()
    assert card.respond(b"challenge", 1) == hmac.digest(SEED[:20], b"challenge", "sha1")
    with refused(0x6A82):
        card.respond(b"challenge", 2)
    key.person.touches = False
    key.person.asked.clear()
    for _ in range(20):  # as KeePassXC does
        with refused(0x6985):
            card.respond(b"challenge", 1)
    assert len(key.person.asked) == 1


def test_no_program_sets_a_secret_or_turns_the_smart_card_on_without_a_touch(key):
    key.person.touches = False
    for job in (lambda card: card.put_challenge(2), lambda card: card.switch(True)):
        with pytest.raises(QeyError, match="touch"):
            key.do(lambda session, job=job: job(SmartCard(session)), Answers(PIN))
    assert not key.store.policy.smart_card


def test_a_locked_key_never_seems_to_have_no_accounts(key):
    key.replug()
    with pytest.raises(Locked):
        list(Accounts(key.store))


def test_a_chain_past_the_limit_is_refused_and_a_key_out_of_order_refuses_all(key, card):
    card.select(OATH).send(0x01, 0, bytes(2000), 0x10)
    with refused(0x6700):
        card.send(0x01, 0, bytes(49), 0x10)
    key.core.condition = key.core.condition._replace(fault="The settings are bad.")
    with refused(0x6F00):
        card.select(OATH)


def test_the_card_has_no_way_to_fido_and_none_to_write_a_challenge_secret(card):
    for aid in ("a0000006472f0001", "a000000527471117", "a000000308"):
        with refused(0x6A82):
            card.select(bytes.fromhex(aid))
    for slot in (0x01, 0x03, 0x10, 0x13):
        with refused(0x6D00):
            card.select(CHALLENGE).send(0x01, slot << 8, bytes(58))


def set_password(card, key):
    proof = tlv(0x74, b"8 bytes!") + tlv(0x75, hmac.digest(key, b"8 bytes!", "sha1"))
    card.send(0x03, 0, tlv(0x73, b"\x21" + key) + proof)


def give_password(card, key):
    challenge = card.select(OATH).selection[-11:-3]
    card.send(0xA3, 0, tlv(0x75, hmac.digest(key, challenge, "sha1")) + tlv(0x74, b"8 bytes!"))


def test_a_password_that_is_changed_after_the_first_pin_is_sealed(start):
    card = InReader(key := start(pin=None)).select(OATH)
    set_password(card, b"1" * 16)
    key.pin.set_pin(PIN)
    give_password(card, b"1" * 16)
    set_password(card, b"2" * 16)
    key.replug()
    assert list(key.store.records(Purpose.SETTING)) == []
    key.token()
    give_password(card, b"2" * 16)


def test_a_card_that_loses_its_labels_keeps_its_secrets_and_its_password(key, card):
    key.do(lambda session: SmartCard(session).put_challenge(2), Answers(PIN))
    response = card.respond(b"a challenge")
    set_password(card.select(OATH), b"1" * 16)
    key.close()
    file = key.directory / database.NAME
    file.write_bytes(file.read_bytes().replace(b"QEYLABEL", b"worn out"))
    key.replug()
    assert card.respond(b"a challenge") == response
    key.token()
    with refused(0x6982):
        card.select(OATH).send(*LIST)
    give_password(card, b"1" * 16)
    assert card.send(*LIST) == b""


def test_an_account_with_other_digits_is_not_taken_for_one_that_is_known(key):
    add(key, Account("bank", b"secret"))
    assert add(key, Account("bank", b"secret", digits=8)) == [Outcome.NAME_TAKEN]
