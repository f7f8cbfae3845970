"""Holds the Qey paper's figures: means of about 30 runs of its prototype, on a Pi Zero 2 W.

Mitra and Sethuraman, "The Qey: Implementation and performance study of post quantum cryptography
in FIDO2", arXiv:2510.21353.
"""

from collections.abc import Iterable

REGISTRATION, SIGN_IN = "registration", "sign-in"
OPERATIONS = (SIGN_IN, REGISTRATION)

LABEL = "Paper (other hardware)"
NOTE = (
    "The paper's figures (arXiv:2510.21353) are its prototype's means, with liboqs on a Pi Zero "
    "2 W.\nThey cannot include all of the delivery over USB, and so can lie below either USB "
    "floor:\nan ML-DSA-44 signature alone fills 42 reports, which take 42 ms or more."
)

MEAN_MS = {
    "ES256": {SIGN_IN: 3.2, REGISTRATION: 12.3},
    "ML-DSA-44": {SIGN_IN: 17.8, REGISTRATION: 36.1},
    "ML-DSA-65": {SIGN_IN: 30.7, REGISTRATION: 68.1},
}

_WITHOUT_LIBOQS = (
    "liboqs, the paper's engine, is left out, because its library was not found.\n"
    "On a Pi, install Qey with --liboqs. Elsewhere, build liboqs as a shared library and set\n"
    'OQS_INSTALL_PATH to its prefix, or let liboqs-python do so: python -c "import oqs".'
)


def on_missing_engine(measured: Iterable[str]) -> list[str]:
    """Return a paragraph to print if the paper's engine is not among those measured."""
    return [] if "liboqs" in measured else [_WITHOUT_LIBOQS]
