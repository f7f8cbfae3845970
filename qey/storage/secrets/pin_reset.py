"""Replaces a forgotten PIN, with the values of the sealed secrets taken from a backup.

The card lists each sealed secret by its probe key, from which the value cannot be worked out. So
whoever brings all the values could open all that the card holds anyway, and gains nothing by a PIN.

Nothing else in the backup is believed. The order of the secrets, what each is for and whether it is
exposed stay as the card has them, and a secret that the card does not list is ignored.
"""

import hmac

from qey.storage.secrets.ring import Ring, Secret


def recovered(own: Ring, backed_up: Ring) -> Ring | None:
    """Return the key's ring with all its values, or None if the backup's ring lacks any."""
    values = [_value_of(each, backed_up) for each in own]
    return own.with_values(list(filter(None, values))) if own and all(values) else None


def _value_of(secret: Secret, backed_up: Ring) -> bytes | None:
    """Find a secret's value. A probe key with no value is no proof, since the card shows it."""
    for each in backed_up:
        if each.value and hmac.compare_digest(each.probe_key, secret.probe_key):
            return each.value
    return None
