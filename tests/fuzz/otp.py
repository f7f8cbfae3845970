"""Targets for the readers of other apps' exports."""

import json

from qey.errors import QeyError
from qey.host.otp import adding, links
from tests.fuzz.smart_card import spoilt
from tests.fuzz.targets import Choices
from tests.host.otp import samples

_PIECES = [*samples.LINKS, *(f"&{each}=" for each in ("issuer", "digits", "period", "secret"))]
_PIECES += [*'\n\r,;\t":/?%# ', "%3A", "%00", "%FF", "\u0301", "é" * 40, "60/", "Steam", "null"]
_PIECES += ["&amp;", "steam://", "otpauth://totp/", "login_totp", samples.BASE_32]
_PICTURES = [
    samples.picture("steam://GEZD", each) for each in ("PNG", "JPEG", "GIF", "WEBP", "BMP")
]


def _check(content):
    """A file gives accounts that a key takes, entries that are named, or one sentence."""
    try:
        found = samples.parsed(content)
        adding.require_any_account(found)
    except QeyError as error:
        assert str(error).isprintable()
        return
    assert all(each.name.isprintable() for each in (*found.accounts, *found.unfit))
    for account in found.accounts:
        assert account.flaw() is None
        [again] = samples.parsed(links.write(account)).accounts
        assert (again[1:], again.period) == (account[1:], account.period)


def _spoilt_anywhere(choices, data):
    at = int.from_bytes(choices.take(2)) % len(data)
    return data[:at] + spoilt(choices, data[at:])


def from_json(data):
    choices = Choices(data)
    entries, export = choices.pick(list(samples.JSON.values()))
    whole = export([choices.spoil(choices.pick(entries)) for _ in range(3)])
    whole = whole if choices.below(8) else choices.spoil(whole)
    _check(_spoilt_anywhere(choices, json.dumps(whole, default=bytes.hex).encode()))


def from_text(data):
    choices = Choices(data)
    text = choices.pick([*samples.LINKS, samples.FILES["Bitwarden's CSV"], samples.FILES["Ente"]])
    for _ in range(choices.below(6)):
        at = int.from_bytes(choices.take(2)) % (len(text) + 1)
        text = text[:at] + choices.pick(_PIECES) + text[at:]
    _check(_spoilt_anywhere(choices, text.encode()))


def from_google(data):
    choices = Choices(data)
    payload = samples.google_payload(*[(samples.SECRET, b"me", b"Site", 1, 1, 1, 7)] * 2)
    payload += samples.field(3, 2) + choices.take(choices.pick([0, 0, 2, 12]))
    _check(samples.google_link(spoilt(choices, payload)))


def from_picture(data):
    choices = Choices(data)
    picture = choices.pick(_PICTURES)
    _check(spoilt(choices, picture) if choices.below(2) else _spoilt_anywhere(choices, picture))


TARGETS = {
    "otp-json": lambda _: from_json,
    "otp-text": lambda _: from_text,
    "otp-google": lambda _: from_google,
    "otp-picture": lambda _: from_picture,
}
