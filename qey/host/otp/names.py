"""Makes an account's name, "issuer:user", from whatever text another app holds."""

import re

from qey.host.otp.formatting import STEAM
from qey.shared.limits import MAX_NAME_SIZE, normalized
from qey.shared.otp import MAX_TYPED_LENGTH, Account
from qey.shared.words import visible

_GAP = "..."


def joined(issuer: object, user: object) -> str:
    """Join the two as "issuer:user", on one line and with the issuer said once."""
    site, who = _one_line(issuer), _one_line(user)
    who = who.removeprefix(f"{site}:").strip()
    if who:  # a colon in the issuer would move a part of it to the user
        site = re.sub(" *: *", " ", site).strip()
    return ":".join(filter(None, (site, who))) or "unnamed"


def names_steam(name: str) -> bool:
    """Tell whether the name's issuer, or all of it, is Steam in any letter case."""
    return name.partition(":")[0].casefold() == STEAM.casefold()


def under_steam(name: str) -> str:
    """Give the name the issuer Steam, which is all that marks such an account on the key."""
    user = name.partition(":")[2] if names_steam(name) else name
    return f"{STEAM}:{user or STEAM}"


def fitted(account: Account) -> Account:
    """Shorten a name that is too long for the key, from the middle of its issuer and its user.

    Long names that are alike mostly differ in their endings.
    """
    room = MAX_NAME_SIZE - (len(account.id) - len(account.name))
    site, colon, user = account.name.partition(":")
    site = _without_middle(site, max(room // 3, room - len(f"{colon}{user}".encode())))
    user = _without_middle(user, room - len(f"{site}{colon}".encode()))
    return account.named(site + colon + user)


def _without_middle(text: str, size: int) -> str:
    data = text.encode()
    if len(data) <= size:
        return text
    half = (size - len(_GAP)) // 2
    return _GAP.join(each.decode(errors="ignore") for each in (data[:half], data[-half:]))


def _one_line(value: object) -> str:
    text = str(value) if isinstance(value, str | int) else ""
    if len(text) > MAX_TYPED_LENGTH:
        text = text[: MAX_TYPED_LENGTH // 2] + _GAP + text[-MAX_TYPED_LENGTH // 2 :]
    # A damaged link can leave its secret in the name, and names are shown.
    text = re.sub("(?is)[?&;]?secret=.*", "", text)
    return normalized(visible(text, lambda hidden: " ")).strip()
