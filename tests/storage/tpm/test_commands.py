"""The ``qey`` command, with a key that has a TPM."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from qey import config
from qey.errors import QeyError
from qey.shared.card import read_settings
from tests.support import vendor
from tests.support.commands import qey, refusal, snapshot
from tests.support.rig import PIN, verify

BOOT = Path(__file__).parents[3] / "image/boot"


def on(key, *words, input=""):
    return qey(*words, "--udp", key.emulator.port, input=input)


@pytest.fixture
def start(emulate, chip, tmp_path):
    def start(*flags, card="card"):
        return emulate("--protect", "tpm", "--tpm", chip.tcti, *flags, state=tmp_path / card)

    return start


def test_info_and_doctor_name_the_chip_and_the_tries(owned, start, chip, paper):
    rig = owned()
    assert not rig.store.pin.attempt(bytes(16), rig.power)
    rig.close()
    key = start("--recovery", paper.file)
    info = json.loads(on(key, "info", "--json").stdout)
    assert info["tpm"].startswith("IBM SW TPM, firmware ")
    assert (info["pin_retries"], info["min_pin_length"], info["locked"]) == (7, 6, True)
    on_card = "doctor", "--state", rig.directory, "--tpm", chip.tcti
    for doctor in on(key, "doctor"), qey(*on_card):
        assert f"ok    tpm         {info['tpm']}; 7 tries left\n" in doctor.stdout
        assert doctor.returncode == 0

    chip.stop()
    key.replug()
    for doctor in on(key, "doctor"), qey(*on_card):
        assert "The TPM does not answer" in doctor.stdout and doctor.returncode == 1
    info = on(key, "info")
    assert "does not answer" in info.stdout and "out of order" in info.stderr
    assert "does not answer" in refusal(on(key, "backup", rig.directory.with_name("backup")))
    reset = on(key, "reset", "--yes")
    assert "does not answer" in refusal(reset) and "qey backup" not in reset.stderr


def test_the_card_dies_and_its_chip_serves_a_new_one(owned, start, paper, tmp_path):
    old, file = owned(card="old"), tmp_path / "backup"
    made = old.passkey()
    file.write_bytes(vendor.backup(old))
    key, typed = start("--recovery", paper.file), f"{paper.code}\n{PIN}\n"

    assert "qey reset --erase-tpm" in refusal(on(key, "restore", file, input=typed))
    assert on(key, "reset", "--erase-tpm").returncode == 1  # with nobody to say yes
    assert old.token()
    assert "TPM is erased" in on(key, "reset", "--erase-tpm", "--yes").stdout
    key.replug()
    assert "once after each plug-in" in on(key, "restore", file, input=typed).stdout
    verify(made, key.sign_in(uv=True))
    assert "depend on its TPM" in refusal(on(key, "reset", "--erase-tpm", "--yes"))


def test_an_emulator_with_no_recovery_file_starts_so_that_its_chip_can_be_erased(owned, start):
    owned(card="old")
    assert on(start(), "reset", "--erase-tpm", "--yes").returncode == 0


def test_a_directory_takes_a_recovery_backup_and_gives_no_passphrase_one(
    owned, plug_in, other_chip, paper, tmp_path
):
    old, file, new = owned(), tmp_path / "backup", tmp_path / "new"
    made = old.passkey()
    file.write_bytes(vendor.backup(old))
    restore, typed = ("restore", file, "--state", new), f"{paper.code}\n{PIN}\n"

    assert "add --tpm" in refusal(qey(*restore, input=typed))
    assert "--allow-weaker" in refusal(qey(*restore, "--protect", "pin", input=typed))
    assert not new.exists()
    assert qey(*restore, "--tpm", other_chip.tcti, input=typed).returncode == 0
    card = snapshot(new)
    assert "die with the chip" in refusal(qey("backup", tmp_path / "copy", "--state", new))
    assert snapshot(new) == card and not (tmp_path / "copy").exists()
    verify(made, plug_in(other_chip, "new").sign_in(uv=True))


def test_only_a_real_key_has_a_default_tpm():
    def tpm(**flags):
        return config.tpm_of(config.load(**flags))

    assert tpm() == tpm(presence="gpiod") == "device:/dev/tpmrm0"
    assert tpm(transport="udp") is tpm(transport="uhid") is tpm(presence="auto") is None
    for any_at_all in "", ":":
        with pytest.raises(QeyError, match="TCTI"):
            tpm(tpm=any_at_all)


def test_an_emulator_must_be_told_its_chip(emulate):
    with pytest.raises(QeyError, match="add --tpm"):
        emulate("--protect", "tpm")


def run_store(directory, mode, tcti, before=""):
    script = f"""
import sys, pathlib
{before}
from qey.key import service
from qey.storage.store import Store
with Store.open(pathlib.Path({str(directory)!r}), {mode!r}, tpm={tcti!r}) as store:
    store.pin.set("twelve digits")
    store.reset()
print([name for name in sys.modules if "tpm" in name])
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize("mode", ["file", "pin"])
def test_another_mode_neither_probes_nor_loads_the_library(wire, tmp_path, mode):
    assert run_store(tmp_path / "card", mode, wire.tcti).stdout == "[]\n"
    assert not wire.log


def test_the_library_loads_without_x509_and_can_still_read_a_certificate(chip, tmp_path):
    """The key's start is counted in instructions."""
    afterwards = """
import atexit
@atexit.register
def _():
    print("cryptography.x509" in sys.modules)
    from tpm2_pytss import TPMT_PUBLIC
    from qey.crypto.attestation import attest_once
    print(TPMT_PUBLIC.from_pem(attest_once(b"")[0]).type)
"""
    done = run_store(tmp_path / "card", "tpm", chip.tcti, afterwards)
    assert done.stdout.splitlines()[1:] == ["False", "ecc"], done.stderr


def test_a_missing_library_or_device_is_named(tmp_path):
    hidden = "sys.modules['tpm2_pytss'] = None"
    no_library = run_store(tmp_path / "card", "tpm", f"swtpm:path={tmp_path}/none", hidden)
    assert "tpm2-pytss is missing" in no_library.stderr
    no_device = run_store(tmp_path / "card", "tpm", f"device:{tmp_path}/none", hidden)
    assert "does not answer" in no_device.stderr


@pytest.mark.parametrize(("source", "remedy"), [("none", "a recovery code"), ("new", "make one")])
def test_card_setup_offers_the_mode_and_says_what_a_dead_chip_means(tmp_path, source, remedy):
    drive = shutil.copytree(BOOT, tmp_path / "QEY")
    done = qey("card", "setup", drive, input=f"tpm\n{source}\n")
    warning = done.stderr.splitlines()[-2]
    assert "a dead TPM is the end" in warning and remedy in warning
    assert read_settings(drive).protect == "tpm"
