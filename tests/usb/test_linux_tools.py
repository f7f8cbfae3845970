"""OpenSSH, systemd and pam-u2f use the key, over hidraw."""

import os
from pathlib import Path

import pytest
from fido2.ctap2 import ClientPin, Ctap2

from tests.usb import key
from tests.usb.system import run

pytestmark = pytest.mark.usefixtures("plugged_in", "finger")

PIN = "12345678"
SYSTEMD_CRYPTSETUP = "/lib/systemd/systemd-cryptsetup"


@pytest.mark.parametrize("kind", ["ed25519-sk", "ecdsa-sk"])
def test_an_ssh_key_signs(kind, tmp_path):
    run("ssh-keygen", "-t", kind, "-N", "", "-f", tmp_path / "id")
    assert_signs(tmp_path / "id", tmp_path / "id.pub")


def test_a_resident_ssh_key_is_fetched_on_another_computer(tmp_path):
    with key.connect() as device:
        ClientPin(Ctap2(device)).set_pin(PIN)
    # With no terminal, ssh-keygen reads the PIN from standard input.
    typing = {"input": f"{PIN}\n", "start_new_session": True, "cwd": tmp_path}
    run("ssh-keygen", "-t", "ed25519-sk", "-O", "resident", "-N", "", "-f", "id", **typing)
    (tmp_path / "id").unlink()

    run("ssh-keygen", "-K", "-N", "", **typing)
    assert_signs(tmp_path / "id_ed25519_sk_rk", tmp_path / "id.pub")


def test_an_enrolled_volume_is_unlocked_by_the_key_alone(tmp_path):
    volume = tmp_path / "volume"
    volume.write_bytes(bytes(4 << 20))
    cheap = ["--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", "--luks2-keyslots-size=1M"]
    run("cryptsetup", "luksFormat", "--batch-mode", *cheap, "--offset=4096", volume, input="old")
    enrol = ["systemd-cryptenroll", "--fido2-device=auto", "--wipe-slot=password", volume]
    run(*enrol, env=os.environ | {"PASSWORD": "old"})
    assert run("systemd-cryptenroll", volume).stdout.split() == ["SLOT", "TYPE", "1", "fido2"]

    run(SYSTEMD_CRYPTSETUP, "attach", "qey-volume", volume, "-", "fido2-device=auto,headless")
    try:
        assert Path("/dev/mapper/qey-volume").is_block_device()
    finally:
        run(SYSTEMD_CRYPTSETUP, "detach", "qey-volume")


def test_pam_accepts_the_registered_credential_and_no_other(tmp_path):
    user, credential = run("pamu2fcfg", "--username=root").stdout.strip().split(":")
    credential_id, _, *options = credential.split(",")
    other_public_key = run("pamu2fcfg", "--nouser").stdout.split(",")[1]

    assert pam_accepts(f"{user}:{credential}", tmp_path)
    forged = ",".join([credential_id, other_public_key, *options])
    assert not pam_accepts(f"{user}:{forged}", tmp_path)


def assert_signs(private_key, public_key):
    signature, signers = private_key.with_name("signature"), private_key.with_name("signers")
    signers.write_text(f"alice {public_key.read_text()}")
    sign = ["ssh-keygen", "-Y", "sign", "-n", "file", "-f", private_key]
    signature.write_text(run(*sign, input="a letter").stdout)

    verify = ["ssh-keygen", "-Y", "verify", "-n", "file", "-I", "alice", "-f", signers]
    assert run(*verify, "-s", signature, input="a letter").stdout.startswith("Good")
    assert run(*verify, "-s", signature, input="another letter", check=False).returncode != 0


def pam_accepts(mapping, directory):
    (directory / "mappings").write_text(f"{mapping}\n")
    service = Path("/etc/pam.d/qey-test")
    service.write_text(f"auth required pam_u2f.so authfile={directory / 'mappings'}\n")
    try:
        return run("pamtester", service.name, "root", "authenticate", check=False).returncode == 0
    finally:
        service.unlink()
