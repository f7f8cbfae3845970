"""Runs python-fido2's device tests, unchanged, against Qey."""
