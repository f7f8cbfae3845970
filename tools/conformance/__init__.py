"""python-fido2's device tests, run unchanged against Qey."""
