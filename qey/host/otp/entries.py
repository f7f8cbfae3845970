"""Turns the fields of one entry of any export into an account, or says why it cannot."""

import base64
import re
from collections.abc import Mapping
from typing import NamedTuple

from qey.errors import Slip
from qey.host.otp import names
from qey.shared.otp import MAX_SECRET_SIZE, USUAL_PERIOD, Account

_ABSENT = (None, "", "null")  # Ente writes a missing value into its links as "null"
_OTHER_KINDS = ("motp", "yandex", "yaotp")
_MAX_SECRET_LENGTH = 4 * MAX_SECRET_SIZE  # in base 32, with its spaces
_LONGEST_GROUP = 8


class Unfit(NamedTuple):
    """An entry that no key can take."""

    name: str
    why: str  # a clause


Entry = Account | Unfit


class _Flaw(Exception):
    """Carries the clause that says why an entry is unfit."""


def entry(
    issuer: object, user: object, kind: object, secret: object, given: Mapping[str, object]
) -> Entry:
    """Make an account with its whole name, which ``names.fitted`` may still have to shorten.

    ``given`` may have an algorithm, digits, a period and a counter, as numbers or as text.
    """
    name = names.joined(issuer, user)
    try:
        account = _account(name, str(kind or "totp").lower(), secret, given)
    except _Flaw as error:
        return Unfit(name, str(error))
    flaw = names.fitted(account).flaw()
    return Unfit(name, flaw) if flaw else account


def base_32(text: str) -> bytes:
    """Decode a secret, whatever its letter case, spaces, dashes and padding."""
    letters = re.sub(r"[\s=-]", "", text)
    if not re.fullmatch("[A-Za-z2-7]*", letters):
        raise Slip("The secret must be in base 32: the letters A to Z and the digits 2 to 7.")
    if len(letters) % 8 in (1, 3, 6):  # apps drop a last letter that begins no whole byte
        letters = letters[:-1]
    return base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)


def _account(name: str, kind: str, secret: object, given: Mapping[str, object]) -> Account:
    if kind not in ("totp", "hotp", "steam"):
        which = f"the kind {kind}" if kind in _OTHER_KINDS else "an unknown kind"
        raise _Flaw(f"its codes are of {which}, which Qey does not make")
    account = Account("", _secret(secret), algorithm=_algorithm(given.get("algorithm")))
    if kind == "hotp":
        digits, counter = _number(given, "digits", account.digits), _number(given, "counter", 0)
        return account._replace(id=name, is_hotp=True, digits=digits, counter=counter)
    period = _number(given, "period", USUAL_PERIOD)
    if kind == "steam" or names.names_steam(name):
        return account.named(names.under_steam(name), period)
    return account._replace(digits=_number(given, "digits", account.digits)).named(name, period)


def _algorithm(value: object) -> str:
    """Spell an algorithm as the key does, be it given as "sha-256" or Ente's "Algorithm.sha256"."""
    text = "SHA1" if value in _ABSENT else str(value)
    return text.strip().upper().removeprefix("ALGORITHM.").replace("-", "")


def _number(given: Mapping[str, object], member: str, usual: int) -> int:
    if (value := given.get(member)) in _ABSENT:
        return usual
    if not re.fullmatch("[0-9]{1,19}", text := str(value).strip().removesuffix(".0")):
        raise _Flaw(f'its "{member}" is not a whole number')
    return int(text)


def _secret(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not value or not isinstance(value, str):
        raise _Flaw("it has no secret")
    if len(value) > _MAX_SECRET_LENGTH:
        raise _Flaw("its secret is too long")
    if _has_words(value):
        raise _Flaw("it has words where a secret belongs")
    try:
        return base_32(value)
    except Slip:
        raise _Flaw("its secret is not in base 32") from None


def _has_words(text: str) -> bool:
    """Tell words, whose letters are all valid in base 32, from a secret in short, even groups."""
    sizes = [len(each) for each in re.findall(r"[^\s=-]+", text)]
    if len(sizes) < 2:
        return False
    return len(set(sizes[:-1])) > 1 or not sizes[-1] <= sizes[0] <= _LONGEST_GROUP
