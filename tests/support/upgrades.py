"""Signed upgrades, and earlier releases as programs to run."""

import functools
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from image import signing
from qey.host.card import drive, signature
from tests.support import needs

ROOT = Path(__file__).parents[2]
RELEASES = {"1.2.0": "ec91e91", "2.0.0": "e134873"}  # with their commits
*_, LAST_RELEASE = RELEASES


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="qey-upgrades-")


@functools.cache
def ssh_key(name="builder"):
    path = Path(_scratch().name, name)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def signer_file():
    """As a card has it."""
    return {drive.SIGNER: signature.Signer.read(ssh_key().with_suffix(".pub")).line()}


def zipped(path, members, signer="builder"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    if signer and drive.CHECKSUMS in members:
        signing.sign_upgrade(path, ssh_key() if signer == "builder" else ssh_key(signer))
    return path


@functools.cache
def tree_of(release):
    commit = RELEASES[release]
    tree = Path(_scratch().name, commit)
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        needs.unmet(f"The checkout lacks commit {commit}.")
    tree.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    return tree


def old_program(release=LAST_RELEASE):
    """Python's arguments for a release's ``qey``."""
    start = f"import sys; sys.path.insert(0, {str(tree_of(release))!r}); import qey.cli; "
    return ["-c", f"{start}assert qey.__version__ == {release!r}; sys.exit(qey.cli.main())"]


def qey_of(release, *words, typed=()):
    command = [sys.executable, "-P", *old_program(release), *map(str, words)]
    lines = "".join(f"{line}\n" for line in typed)
    done = subprocess.run(command, input=lines, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
