"""What the screen shows of a request, and which presses approve it."""

import random

import pytest
from fido2.ctap import CtapError
from fido2.ctap1 import ApduError, Ctap1

from qey.device.owner import Action, Approval
from qey.key.screen import words
from qey.key.screen.flow import GUARD, Press, Release
from qey.key.screen.pages import Switch
from qey.shared.kinds import AGE, SSH
from qey.shared.recovery_code import RecoveryCode
from tests.ctap import test_ssh_and_age as keys
from tests.support import vendor
from tests.support.rig import ERR, HASH, RP, fails, sha256, verify

CODE = RecoveryCode(b"c" * 20)


def test_each_request_shows_its_action_and_its_site(make):
    key = make(pin=None, recovery=CODE.recipient()).will(*"a" * 7)
    made = key.ctap.make_credential(
        HASH,
        {"id": RP, "name": "Your Bank"},
        {"id": b"1", "name": "not stored"},
        [{"alg": -7, "type": "public-key"}],
    )
    verify(made, key.sign_in(made))
    for kind in (SSH, AGE):
        held = keys.make(key, kind, "work", **{kind.extension: {1: 60}})
        keys.ask(key, kind, held, keys.inputs_for(kind, held))
    file = vendor.backup(key)
    key.power.connected_at = key.now
    key.person.inputs.append("hold")
    key.ctap.reset()
    key.person.inputs.append("hold")
    vendor.restore(key, file, CODE)
    restored = ["Of main, 2027-01-15.", "1 SSH key and 1 age"]
    assert [frame.splitlines()[:-1] for frame in key.frames] == [
        ["Register", f">{RP}"],
        ["Sign in", f">{RP}"],
        ["Make an SSH key", "as work", "Lasts 60 s"],
        ["Sign with SSH key", "as work", "Lasts 60 s", "The key cannot see", "what it signs."],
        ["Make an age key", "as work", "Lasts 60 s"],
        ["Decrypt with age key", "as work", "Lasts 60 s"],
        ["Back up the whole key"],
        ["Reset: ERASE the key"],
        ["Restore a backup", "With the code from", "the computer.", *restored],
    ]


def test_a_backup_that_gives_the_right_to_refresh_says_so(make):
    key = make(pin=None, recovery=CODE.recipient())
    key.will("a").passkey()
    vendor.backup(key.will("a"), refresh_secret=bytes(32))
    *rows, _hint = key.frames[-1].splitlines()
    assert " ".join(rows) == (
        "Back up the whole key This computer may then make more, with no PIN and no touch."
    )


def test_b_denies_at_once_and_a_reset_names_what_has_no_backup(make):
    key = make(pin=None)
    made = key.will("a").passkey()
    for request in (key.register, lambda: key.sign_in(made), key.ctap.selection, key.ctap.reset):
        before = key.will("b").now
        with fails(ERR.OPERATION_DENIED):
            request()
        assert key.now - before < 1
    assert "In no backup: the key's secrets and 1 passkey." in key.frames[0].replace("\n", " ")
    with fails(ERR.USER_ACTION_TIMEOUT):
        key.will("press", "up", "left").ctap.selection()


def test_a_long_touch_must_be_unbroken(make):
    key = make(pin=None)
    key.will("a").ctap.send_cbor(0x0D, {1: 4})
    let_go = lambda: key.person.glass.events.put(Release(Switch.A))  # noqa: E731
    with fails(ERR.USER_ACTION_TIMEOUT):
        key.will("a", "hold", *[None] * 7, let_go).ctap.reset()
    start = key.power.connected_at = key.now
    key.will("hold").ctap.reset()
    assert key.now - start >= 5


@pytest.mark.parametrize(
    ("rp_id", "rows"),
    [
        ("a.example\nSign in", [r">a.example\x0aSign\x2", ">0in"]),
        ("p\u0430ypal.com", [r">p\u{430}ypal.com"]),
        ("paypaI.com", [r">paypa\x49.com"]),
        ("a\\x49", [r">a\x5cx49"]),
        ("", [">"]),
    ],
)
def test_a_site_is_spelt_out(rp_id, rows):
    shown = words.body(Approval(Action.SIGN_IN, rp_id))
    assert all(row.startswith(">") for row in shown)
    assert "".join(row[1:].strip() for row in shown) == "".join(row[1:] for row in rows)


@pytest.mark.parametrize("length", [0, 1, 9, 30, 45, 3000])
@pytest.mark.parametrize("for_pin", [False, True])
def test_a_long_site_keeps_its_end_whatever_the_name(length, for_pin):
    rp_id, name = "bank.com." + "x" * length + ".evil.example", "\n>bank.com\u202e" * 9
    rows = words.body(Approval(Action.SIGN_IN, rp_id, name, for_pin=for_pin))
    first = rows[for_pin : words.ROWS]
    site = [row for row in first if row.startswith(">")]
    assert site[-1].endswith("evil.example")
    assert first[: len(site)] == site and first[len(site)].startswith(r"as \x0a>bank")
    joined = "".join(row[1:] for row in site)
    assert joined == rp_id or joined.startswith("...")
    assert length > 253 or "".join(row[1:] for row in rows if row[0] == ">").endswith(rp_id)


@pytest.mark.parametrize(
    ("rp_id", "rows"),
    [
        ("login.microsoftonline.com", [">login.", ">microsoftonline.com"]),
        ("accounts.google.com.evil.io", [">accounts.", ">google.com.evil.io"]),
        ("login.microsoftonline.co.uk", [">login.m", ">icrosoftonline.co.uk"]),
        ("a" * 20 + ".com", [">aaaa", ">" + "a" * 16 + ".com"]),
    ],
)
def test_a_site_is_broken_after_a_dot_where_its_owner_stays_in_the_last_row(rp_id, rows):
    assert words.site(rp_id) == rows


def test_every_action_has_words_that_fit():
    for action in Action:
        for text in (words.title(Approval(action)), words.pin_title(Approval(action))):
            assert 0 < len(text) <= words.COLUMNS, text


def test_an_approval_never_shows_itself_in_a_log():
    assert RP not in f"{Approval(Action.SIGN_IN, RP, RP)} {words.Frame(RP, (RP,))!r}"


def test_the_owner_picks_the_account(make):
    key = make(pin=None)
    made = [key.will("a").passkey(user={"id": name.encode(), "name": name}) for name in "abc"]
    signed = key.will("down", "down", "up", "a").sign_in()
    assert [frame.splitlines()[2] for frame in key.frames] == ["as c", "as b", "as a", "as b"]
    verify(made[1], signed)
    assert (signed.user, signed.user_selected, signed.number_of_credentials) == (
        {"id": b"b"},
        None,
        None,
    )
    with fails(ERR.NOT_ALLOWED):
        key.ctap.get_next_assertion()
    for inputs in (["b"], []):
        with fails(ERR.OPERATION_DENIED):
            key.will(*inputs).sign_in()
    assert key.will().sign_in(up=False).number_of_credentials == 3 and key.frames == []


def test_picking_an_account_spends_the_token(make):
    key = make()
    for _ in range(2):
        key.will("a", "a").passkey()
    token = key.will("a").token()
    key.will("a").sign_in(token=token)
    with fails(ERR.PIN_AUTH_INVALID):
        key.will("a").sign_in(token=token)


def test_u2f_says_that_it_has_only_a_hash(make):
    key = make(pin=None)

    def register(site=RP):
        try:
            return Ctap1(key).register(HASH, sha256(site))
        except ApduError:
            return None

    def press(switch):
        key.person.pause()
        key.person.make(switch)

    assert not register() and "U2F gives no site" in key.frames[-1]
    assert sha256(RP).hex()[:16] in key.frames[-1]
    press("a")
    assert not register("other.example")
    press("b")
    assert not register("other.example")
    press("a")
    assert not register("other.example") and not register()
    press("a")
    assert register() and not register()


def test_a_request_that_cannot_be_drawn_is_refused(make):
    key = make(pin=None)
    made = key.will("a").register()
    key.person.glass.broken = True
    with fails(ERR.OPERATION_DENIED):
        key.will("a", "a").sign_in(made)
    key.person.glass.broken = False
    verify(made, key.will("a").sign_in(made))


@pytest.mark.parametrize("seed", range(8))
def test_no_order_of_events_signs_for_a_site_that_was_not_on_the_screen(make, seed):
    """The glass and the presses are noted here, apart from the flow. A press may be seen late."""
    key, chance = make(pin=None), random.Random(seed)
    hand, sites = key.person, ["a.example", "b.example", "c.example"]
    made = {site: key.will("a").register(rp=site) for site in sites}
    glass, presses, in_flight, signed = [], [], [], 0  # (since, text); when A began; not yet seen
    draw, number = hand.glass.draw, [0]

    def slow_draw(frame):
        glass.append((key.now, None, None))
        act()
        hand.glass.broken = chance.random() < 0.1
        draw(frame)
        glass.append((key.now, key.frames[-1], number[0]))

    def act():
        key.now += chance.choice([0.01, 0.1, 0.3, 0.45])
        if chance.random() < 0.5:
            switch = chance.choice([Switch.A] * 4 + list(Switch))
            in_flight.extend([Press(switch, key.now), Release(switch)])
        while in_flight and chance.random() < 0.6:
            hand.glass.events.put(event := in_flight.pop(0))
            presses.extend([event.began] if event[0] is Switch.A and len(event) > 1 else [])
        hand.cancelled |= chance.random() < 0.1
        return hand.cancelled

    hand.glass.draw, hand.pause = slow_draw, act
    site, u2f = sites[0], False
    for _ in range(150):
        if not u2f or chance.random() < 0.2:  # a U2F client mostly repeats itself
            site, u2f = chance.choice(sites), chance.random() < 0.2
            number[0] += 1
        act()
        hand.cancelled = False
        try:
            if u2f:
                handle = made[site].auth_data.credential_data.credential_id
                Ctap1(key).authenticate(sha256(str(number[0])), sha256(site), handle)
            else:
                key.sign_in(made[site], rp=site)
        except (ApduError, CtapError):
            continue
        since, text, drawn_for = glass[-1]
        assert drawn_for == number[0] and f">{sha256(site).hex()[:16] if u2f else site}\n" in text
        assert any(began >= since + GUARD for began in presses)
        presses.clear()
        signed, u2f = signed + 1, False
    assert signed > 10
