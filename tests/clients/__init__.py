"""Debian's own clients against the emulator, each test in a mount namespace.

``shim.c`` shows each emulator as a hidraw device, checks a disk's key without mapping the disk, and
hides the keyring, where systemd would cache a PIN.
"""
