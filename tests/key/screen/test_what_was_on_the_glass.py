"""A press or a PIN does only what the owner saw, and what they see is enough to decide."""

import hashlib
import random
import struct

import pytest
from fido2.ctap import CtapError
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2.blob import LargeBlobs

from qey.key.screen import home
from qey.key.screen.flow import BETWEEN_STEPS, GUARD, Press, Release, Typed
from qey.key.screen.pages import Switch
from qey.shared.kinds import NO_SITE, SSH
from qey.shared.limits import hash_pin
from qey.shared.vendor import table
from tests.ctap import test_ssh_and_age as keys
from tests.key.screen.test_pin import TYPED, presses, tries, uv_token
from tests.support import vendor
from tests.support.rig import ERR, HASH, PERMISSION, PIN, RP, descriptor, fails

DIGITS = "40281735"


def with_accounts(key, *users, rp=RP):
    with key.without_screen():
        return [
            key.passkey(rp=rp, user={"id": bytes([number]), **user})
            for number, user in enumerate(users)
        ]


def during(key, request, *inputs):
    """An input: a request comes, and these inputs are made while it has the screen."""

    def come():
        later, key.person.inputs = key.person.inputs, list(inputs)
        try:
            request()
        finally:
            key.person.inputs = later

    return come


def test_presses_while_the_pin_is_checked_delete_nothing(make, monkeypatch):
    key = make()
    with_accounts(key, {"name": "ann"})
    attempt = key.core.pin.attempt

    def slowly(pin_hash):
        for _ in range(2):
            key.now += 0.7
            key.person.make("a")
        key.now += 0.1
        return attempt(pin_hash)

    monkeypatch.setattr(key.core.pin, "attempt", slowly)
    assert key.alone("a", key.pick("Passkeys"), TYPED, None).startswith("Passkeys")
    assert key.store.credentials.count() == 1


def test_the_idle_page_does_not_flash_between_the_steps_of_a_job(make):
    key = make()
    first_step = during(key, lambda: uv_token(key), TYPED)
    assert key.alone(first_step, "a", "a").startswith("One moment")
    assert not any(frame.startswith("Menu") for frame in key.frames)
    rest = [None] * int(BETWEEN_STEPS / GUARD + 1)
    assert key.alone(first_step, *rest).startswith("Qey: ready")


def test_an_unlock_from_the_computer_goes_on_with_the_pin_that_is_half_entered(make):
    pin = DIGITS + "1234"
    key = make("pin", pin=pin)
    key.replug()
    unlock = during(key, lambda: uv_token(key, rp=NO_SITE), *presses(pin[4:]), "a")
    key.alone(*presses(pin[:4]), unlock)
    assert not key.store.pin.locked and tries(key) == (8, 8)
    assert not any("Wrong" in frame for frame in key.frames)


@pytest.mark.parametrize("wants_pin", [False, True])
def test_the_rest_of_a_pin_goes_to_no_other_page(make, wants_pin):
    key = make(pin=DIGITS)
    made = key.will("a").register()

    def request():
        with pytest.raises(CtapError):
            uv_token(key) if wants_pin else key.sign_in(made)

    interrupt = during(key, request, *presses(DIGITS[4:]), "a")
    key.alone("a", key.pick("Passkeys"), *presses(DIGITS[:4]), interrupt, None)
    assert any(frame.startswith("Stop: interrupted") for frame in key.frames)
    assert tries(key) == (8, 8) and "*" not in key.frames[-1]


def test_nor_does_it_when_its_own_request_is_withdrawn(make):
    key = make(pin=DIGITS)

    def withdraw():
        key.person.cancelled = True

    with fails(ERR.KEEPALIVE_CANCEL):
        uv_token(key.will(*presses(DIGITS[:4]), withdraw))
    key.person.cancelled = False
    uv_token(key.will(*presses(DIGITS[4:]), "a", "b", *presses(DIGITS), "a"))
    assert not any("Wrong" in frame for frame in key.frames)


def test_a_pin_that_comes_as_its_request_is_withdrawn_is_not_tried(make):
    key = make()

    def withdraw(*, answered):
        key.person.cancelled = True

    key.person.end_waiting = withdraw
    with fails(ERR.KEEPALIVE_CANCEL):
        uv_token(key.will("type a wrong PIN"))
    assert tries(key) == (8, 8)


def test_a_pin_page_names_all_that_it_allows_and_for_how_long(make):
    key = make()
    everything = PERMISSION.CREDENTIAL_MGMT | PERMISSION.AUTHENTICATOR_CFG | 0x13
    uv_token(key.will("a", "a", TYPED), everything)
    shown = "\n".join(key.frames[:2])
    for right in ("back up", "settings", "Register", "Sign in", "large blobs", RP, "for 10 min"):
        assert right in shown
    assert "#5 more" in key.frames[0] and key.frames[2].startswith("PIN for all that")
    for permission, rp in (PERMISSION.CREDENTIAL_MGMT, None), (3, "login.microsoftonline.com"):
        uv_token(key.will(TYPED), permission, rp)
        assert "for 10 min" in key.frames[0]
    assert key.frames[0].startswith("PIN: register/sign in")


def test_whatever_destroys_has_a_page_and_a_press_of_its_own(make):
    key = make()
    [made] = with_accounts(key, {"name": "ann"})
    blobs = lambda: LargeBlobs(key.ctap, key.protocol, key.token(PERMISSION.LARGE_BLOB_WRITE))  # noqa: E731
    for change, page in [
        (lambda: key.credman().delete_cred(descriptor(made)), f"DELETE for good\n>{RP}\nas ann"),
        (lambda: key.config().set_min_pin_length(60), "Change settings\nShortest PIN: 60"),
        (lambda: key.config().set_min_pin_length(force_change_pin=True), "must change"),
        (lambda: key.config().toggle_always_uv(), "Change settings\nAlways"),
        (lambda: blobs().write_blob_array([]), "Store large blobs"),
        (lambda: key.passkey(user={"id": b"\0", "name": "ann"}), "REPLACE this passkey"),
    ]:
        key.will("a", "b")
        with fails(ERR.OPERATION_DENIED):
            change()
        assert page.replace("\n", " ") in key.frames[-1].replace("\n", " ")
    assert key.will("a").sign_in(made) and key.info.min_pin_length == 8


def test_consent_to_a_pin_is_no_press_for_dropping_a_blob(make):
    key, asked = make(), {"largeBlobKey": True}
    with key.without_screen():
        blob_key = key.passkey(extensions=asked).large_blob_key
        writing = key.token(PERMISSION.LARGE_BLOB_WRITE)
        LargeBlobs(key.ctap, key.protocol, writing).put_blob(blob_key, b"kept")
    token = key.will("a").token(PERMISSION.GET_ASSERTION | PERMISSION.LARGE_BLOB_WRITE, RP)
    assert key.will("b").sign_in(up=False, token=token, extensions=asked).large_blob_key
    with fails(ERR.OPERATION_DENIED):
        LargeBlobs(key.ctap, key.protocol, token).write_blob_array([])
    assert LargeBlobs(key.ctap).get_blob(blob_key) == b"kept"


LONG = "christopher.richardson@contoso-corp"


@pytest.mark.parametrize(
    ("users", "telling"),
    [
        ([{"name": f"{LONG}.com"}, {"name": f"{LONG}.net"}], ["net", "com"]),
        ([{"name": "Александр"}, {"name": "Александра"}], ["as Александра\n", "as Александр\n"]),
        ([{"name": LONG, "displayName": each} for each in ("Work", "Home")], ["Home", "Work"]),
        ([{"name": "ann"}] * 2, ["id 01", "id 00"]),
        ([{"name": "\u592a\u90ce" * 9 + each} for each in "ab"], ["}b", "}a"]),
    ],
)
def test_two_accounts_never_look_alike(make, users, telling):
    key, site = make(pin=None), "login.microsoftonline.com"
    with_accounts(key, *users, rp=site)
    key.will("down", "a").sign_in(rp=site)
    for frame, text in zip(key.frames, telling, strict=True):
        assert ">login.\n>microsoftonline.com\n" in frame and text in frame.replace("\n   ", "")


def test_any_name_can_be_read_whole(make):
    key, name = make(pin=None), "".join(f"{number:02}" for number in range(32))
    made = with_accounts(key, {"name": name}, {"name": "other"})

    def read():
        rows = (row[3:] for each in key.frames for row in each.splitlines() if row[3:].isdigit())
        return "".join(dict.fromkeys(rows))

    key.will("down", "press", "a").sign_in()
    assert read() == name
    key.will("down", "a").sign_in(made[0])
    assert read() == name


def string(data):
    return struct.pack(">I", len(data)) + data


@pytest.mark.parametrize(
    ("message", "page"),
    [
        (string(bytes(32)) + b"\x32" + string(b"root"), "Log in with SSH key\nuser root\nas work"),
        (b"SSHSIG" + string(b"git") + string(b""), "Sign with SSH key\nfor git\nas work"),
        (string(bytes(32)) + b"\x32" + string(b"a\nb"), "Log in with SSH key\nuser a\\x0ab"),
        (b"SSHSIG\xff\xff\xff\xffgit", "Sign with SSH key\nas work\nIt is no login"),
        (b"", "Sign with SSH key\nas work\nIt is no login"),
    ],
)
def test_the_key_shows_what_it_has_read_in_the_data(make, message, page):
    key = make(pin=None)
    made = keys.make(key.will("a"), SSH, "work")
    inputs = {1: hashlib.sha512(message).digest(), 4: message}
    keys.ask(key.will("a"), SSH, made, inputs)
    assert key.frames[0].startswith(page)
    with fails(ERR.INVALID_PARAMETER):
        keys.ask(key.will("a"), SSH, made, inputs | {1: bytes(64)})


@pytest.mark.parametrize("application", [b"A" * 32, bytes(32)])
def test_a_browsers_dummy_u2f_request_only_chooses_the_key(make, application):
    key = make(pin=None)
    with pytest.raises(ApduError):
        Ctap1(key).register(HASH, application)
    assert key.frames[-1].splitlines()[:-1] == ["Choose this key"]
    key.person.pause()
    key.person.make("a")
    assert Ctap1(key).register(HASH, application) and key.store.empty


def test_a_pin_page_that_nobody_attends_ends_within_20_seconds(make):
    key = make()
    new_pin = lambda: vendor.call(key, table.NEW_PIN_ON_KEY)  # noqa: E731
    for request, inputs in (lambda: uv_token(key), []), (new_pin, [TYPED, "type a new PIN"]):
        start = key.will(*inputs).now
        with fails(ERR.USER_ACTION_TIMEOUT):
            request()
        assert 15 < key.now - start <= 20


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_presses_deletes_or_spends_a_try_unseen(make, monkeypatch, seed):
    """Presses and PINs come at any moment: in a draw, in a PIN's check, under a request."""
    key, chance = make(), random.Random(seed)
    with_accounts(key, *({"name": f"user {number}"} for number in range(40)))
    hand, glass, began, done = key.person, [], {Switch.A: [], Typed: []}, []
    draw, attempt, vault = hand.glass.draw, key.core.pin.attempt, key.store.credentials.vault()
    delete = vault.delete

    def act():
        key.now += chance.choice([0.01, 0.1, 0.3, 0.6])
        if chance.random() < 0.15:
            hand.glass.events.put(Typed(PIN, key.now))
            began[Typed].append(key.now)
        elif chance.random() < 0.6:
            switch = chance.choice([Switch.A] * 8 + list(Switch))
            hand.glass.events.put(Press(switch, key.now))
            hand.glass.events.put(Release(switch))
            began.get(switch, []).append(key.now)
        hand.cancelled |= chance.random() < 0.1
        key.now += 0.001
        return hand.cancelled

    def slow_draw(frame):
        act()
        draw(frame)
        if not glass or glass[-1][1] != frame.title:
            glass.append((key.now, frame.title))

    def slow_attempt(pin_hash):
        since, title = glass[-1]
        assert title.startswith("PIN") and max(began[Typed] + began[Switch.A]) >= since
        act(), act()
        done.append("try")
        key.power.set_wrong_pins(0)
        right = attempt(pin_hash)
        attempt(hash_pin(PIN))  # so that it never runs out of tries
        return right

    def seen_delete(found):
        since, title = glass[-1]
        assert title == "Delete for good?" and found.passkey.user.name + "\n" in key.frames[-1]
        assert max(began[Switch.A]) >= since + GUARD
        done.append("delete")
        delete(found)

    hand.glass.draw, hand.pause = slow_draw, act
    monkeypatch.setattr(key.core.pin, "attempt", slow_attempt)
    monkeypatch.setattr(vault, "delete", seen_delete)
    monkeypatch.setattr(key.core, "lock", lambda: None)
    monkeypatch.setattr(key.core, "set_pin", lambda pin: None)
    own = home.activities(hand.screen, key.core, key.core.condition, mode_is_set=False)
    for _ in range(600):
        act()
        own.work()
        if chance.random() < 0.05:
            hand.cancelled = False
            try:
                uv_token(key) if chance.random() < 0.5 else key.ctap.selection()
            except CtapError:
                continue
    assert {"try", "delete"} <= set(done)
