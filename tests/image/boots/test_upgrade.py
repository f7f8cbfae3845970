"""Upgrades, whole and interrupted, and a damaged system."""

import shutil
import struct
import subprocess
import sys
import zipfile

import pytest

from image import checksums, signing
from qey.host.client.emulator import Emulator
from qey.key.board.base import Fault
from qey.key.board.gpio import FLASHES
from tests.image.kit import BUILT
from tests.image.pi import LED
from tests.support.commands import qey
from tests.support.rig import EmulatedRig, verify
from tests.support.upgrades import old_program, ssh_key

UNSIGNED = BUILT / "qey-upgrade.zip"
SYSTEM = "qey-system.img"
SETTINGS = '\ufeffusb_serial = "Mine \u2013 1"\r\nusb_product_id = 0x0002\r\n'.encode()
# The command, killed when it has written half of the new system.
KILLED = """
import os, sys
from qey import cli
from qey.host.card import drive

def write(path, content, write=drive._write):
    if path.name.startswith("qey-system"):
        write(path, content[: len(content) // 2])
        os._exit(9)
    write(path, content)

drive._write = write
cli.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def system():
    with zipfile.ZipFile(UNSIGNED) as upgrade:
        return upgrade.read(SYSTEM)


def sectors(system):
    return struct.unpack_from("<Q", system, len(system) - checksums.BLOCK + 8)[0]


def running(pi):
    return int(pi.shell("cat /sys/block/dm-0/size"))


def test_a_sign_in_from_before_outlives_interrupted_upgrades_and_a_whole_one(
    flash, plug_in, system, tmp_path
):
    signing.sign_upgrade(upgrade := shutil.copy(UNSIGNED, tmp_path), ssh_key())
    released = Emulator(tmp_path / "store")
    released.program = old_program()
    with released:
        of_the_last_release = EmulatedRig(released).register(alg=-48)
    # The older system is this one with a spare block, by which the two can be told apart.
    older = checksums.append(system[: sectors(system) * 512] + bytes(checksums.BLOCK))
    card = flash()
    card.put_store(released.state)
    with card.drive() as drive:
        (drive / SYSTEM).write_bytes(older)
        (drive / "qey.toml").write_bytes(SETTINGS)
        killed = subprocess.run(
            [sys.executable, "-c", KILLED, "card", "upgrade", drive, upgrade, "--yes"]
        )
        assert killed.returncode == 9
    with plug_in(card) as pi:
        made = pi.connect().passkey(alg=-48)
        assert running(pi) == sectors(older)
    keys = card.keys_digest()

    with card.drive() as drive:  # a copy by hand, with the card pulled
        (drive / SYSTEM).write_bytes(system[: len(system) // 2])
    with plug_in(card) as pi:
        assert pi.code() == FLASHES[Fault.SYSTEM]

    with card.drive() as drive:
        assert qey("card", "upgrade", drive, upgrade, "--yes").returncode == 0
        assert (drive / "qey.toml").read_bytes() == SETTINGS
        assert not list(drive.glob("*.new"))
        # As when the firmware leaves the serial port off.
        cmdline = drive / "cmdline.txt"
        cmdline.write_text(cmdline.read_text().replace("console=ttyS1", "console=ttyS3"))
    assert card.keys_digest() == keys
    with plug_in(card) as pi:
        verify(made, pi.connect().sign_in())
        verify(of_the_last_release, pi.sign_in(of_the_last_release))
        assert running(pi) == sectors(system)
        assert "No such device" in pi.shell("sh -c 'true >/devices/console' || true")
        product, serial = struct.unpack_from("<10xH4xB", pi.usb.device)
        assert (product, pi.usb.string(serial)) == (2, "Mine \u2013 1")


def test_a_system_with_flipped_bits_is_not_run(flash, plug_in, system):
    damaged = bytearray(system)
    for at in range(len(system) // 4, len(system) * 3 // 4, checksums.BLOCK):
        damaged[at] ^= 1
    card = flash()
    with card.drive() as drive:
        (drive / SYSTEM).write_bytes(damaged)
    with plug_in(card) as pi:
        assert pi.code() == FLASHES[Fault.SYSTEM]
        assert "dm-verity device corrupted" in pi.console
        assert not pi.changes[LED]  # the key never started
        assert not pi.usb.attached  # or the computer would find a device that never answers
