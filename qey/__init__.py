"""A post-quantum FIDO2 security key.

What the manual shows keeps working. Of the Python modules, that is ``qey.testing`` alone.

PYTEST_DONT_REWRITE: or pytest would warn whenever this package is imported before its plugin.
"""

VERSION = (3, 0, 0)
__version__ = "{}.{}.{}".format(*VERSION)

# Names the model, not the unit: every Qey reports the same one.
AAGUID = bytes.fromhex("e1de4f3ce3a94176aee9b99dc32250d0")
