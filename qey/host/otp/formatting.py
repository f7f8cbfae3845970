"""Writes the key's 31-bit number as the one-time code that a site expects."""

from qey.shared.otp import Account

STEAM = "Steam"
STEAM_LENGTH = 5
_STEAM_ALPHABET = "23456789BCDFGHJKMNPQRTVWXY"


def is_steam(account: Account) -> bool:
    """Tell whether the account is Steam's, which ykman too decides by the issuer alone."""
    return not account.is_hotp and account.name.startswith(f"{STEAM}:")


def format_otp(account: Account, number: int) -> str:
    """Give the last digits of the number (RFC 4226 § 5.3), or Steam's five letters."""
    if is_steam(account):
        base = len(_STEAM_ALPHABET)
        return "".join(_STEAM_ALPHABET[number // base**at % base] for at in range(STEAM_LENGTH))
    return f"{number % 10**account.digits:0{account.digits}}"


def warning_of_rename(before: Account, after: Account) -> str | None:
    """Word a warning if the new name changes the form of the account's one-time codes."""
    if is_steam(before) == is_steam(after):
        return None
    form = "Steam's letters" if is_steam(after) else "digits, which Steam refuses"
    return f'Its codes are now {form}; a name that begins with "{STEAM}:" decides that.'
