"""``qey smartcard``, ``qey challenge`` and ``qey openpgp``."""
