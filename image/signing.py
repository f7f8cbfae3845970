"""Signs an upgrade with the builder's SSH key, and gives a new card its public half."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

from image.card import BOOT_START, write_upgrade
from image.common import EPOCH, BuildError, run
from qey.host.card import drive, signature


def signed(message, key, namespace):
    """Sign a message with ssh-keygen, and return the armoured signature.

    ``key`` is a private key's file, or a public key's whose private half an agent serves.
    """
    if not shutil.which("ssh-keygen"):
        raise BuildError("Signing needs OpenSSH's ssh-keygen.")
    command = ["ssh-keygen", "-q", "-Y", "sign", "-n", namespace, "-f", key]
    done = subprocess.run(command, input=message, stdout=subprocess.PIPE)
    if done.returncode:
        raise BuildError(f"ssh-keygen could not sign with {key}.")
    return done.stdout


def sign_upgrade(upgrade, key):
    """Sign an upgrade, in place of any signature that it has. Return the signer."""
    with zipfile.ZipFile(upgrade) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    armoured = signed(files[drive.CHECKSUMS], key, signature.NAMESPACE)
    if (signer := signature.signer_of(armoured, files[drive.CHECKSUMS])) is None:
        raise BuildError(f"'qey card upgrade' cannot check what {key} signs; use another key.")
    write_upgrade(upgrade, files | {drive.SIGNATURE: armoured})
    return signer


def name_signer(image, signer):
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, drive.SIGNER)).write_bytes(signer.line())
        os.utime(file, (EPOCH, EPOCH))
        run("mcopy", "-o", "-m", "-i", f"{image}@@{BOOT_START}", file, "::")
