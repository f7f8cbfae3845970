"""The ML-DSA engines that a key on this machine could use."""

import os

from qey.crypto.engines import Engine, available

_LIBOQS_ON_A_PI = "/opt/qey/liboqs"


def engines() -> list[Engine]:
    """On a Pi, only qey.service is told where the installer put liboqs; a shell is not."""
    if os.path.isdir(_LIBOQS_ON_A_PI):
        os.environ.setdefault("OQS_INSTALL_PATH", _LIBOQS_ON_A_PI)
    return available()
