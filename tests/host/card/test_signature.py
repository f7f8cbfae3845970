"""Only its builder's upgrades reach a card. OpenSSH makes the signatures."""

import base64
import zipfile

import pytest

from image import signing
from qey.errors import QeyError
from qey.host.card import drive, signature, upgrade
from tests.host.card.test_upgrade import card as card
from tests.host.card.test_upgrade import software
from tests.support.commands import qey, refusal, snapshot
from tests.support.computer import output
from tests.support.upgrades import signer_file, ssh_key, zipped

NEW = software("2.0")


def changed(file, **members):
    with zipfile.ZipFile(file) as archive:
        files = {name: archive.read(name) for name in archive.namelist()} | members
    return zipped(file, {name: data for name, data in files.items() if data is not None}, None)


@pytest.mark.parametrize("wrong", ["changed", "unsigned", "another key", "another use", "garbage"])
def test_a_changed_unsigned_or_wrongly_signed_zip_leaves_the_card_as_it_was(card, tmp_path, wrong):
    file, before = zipped(tmp_path / "new.zip", NEW), snapshot(card)
    evil = NEW | {"qey-system.img": b"another system"}
    members, cause = {
        "changed": (evil | {drive.CHECKSUMS: drive.checksums(evil)}, "changed since it was signed"),
        "unsigned": ({drive.SIGNATURE: None}, "is not signed"),
        "another key": (
            {
                drive.SIGNATURE: signing.signed(
                    NEW[drive.CHECKSUMS], ssh_key("other"), "qey-upgrade"
                )
            },
            "this card takes upgrades from",
        ),
        "another use": (
            {drive.SIGNATURE: signing.signed(NEW[drive.CHECKSUMS], ssh_key(), "git")},
            "signature is damaged",
        ),
        "garbage": ({drive.SIGNATURE: b"\xff" * 50}, "signature is damaged"),
    }[wrong]
    assert cause in refusal(qey("card", "upgrade", card, changed(file, **members), "--yes"))
    assert snapshot(card) == before


def test_a_card_with_no_signer_shows_the_zips_and_asks_once(card, tmp_path):
    (card / drive.SIGNER).unlink()
    file, before = zipped(tmp_path / "new.zip", NEW), snapshot(card)
    fingerprint = signature.Signer.read(ssh_key().with_suffix(".pub")).fingerprint
    assert fingerprint in refusal(qey("card", "upgrade", card, file, input="y\n"))
    assert "is not signed" in refusal(
        qey("card", "upgrade", card, zipped(tmp_path / "u", NEW, None), "--yes")
    )
    assert snapshot(card) == before
    assert fingerprint in qey("card", "upgrade", card, file, "--yes").stderr
    assert snapshot(card) == before | NEW | signer_file()
    assert qey("card", "upgrade", card, file).returncode == 0


@pytest.mark.parametrize("by_file", [True, False])
def test_the_owner_can_name_a_new_signer_and_the_old_one_is_then_refused(card, tmp_path, by_file):
    old, new = zipped(tmp_path / "old.zip", NEW), zipped(tmp_path / "new.zip", NEW, "other")
    public = ssh_key("other").with_suffix(".pub")
    (saved := tmp_path / "saved.pub").write_text(public.read_text(), "utf-8-sig", newline="\r\n")
    named = saved if by_file else signature.Signer.read(public).fingerprint
    assert "not by the key that" in refusal(qey("card", "upgrade", card, old, "--signer", named))
    assert qey("card", "upgrade", card, new, "--signer", named).returncode == 0
    assert "this card takes upgrades from" in refusal(qey("card", "upgrade", card, old))


def test_a_card_whose_signer_is_damaged_is_not_one_without(card, tmp_path):
    (card / drive.SIGNER).write_bytes(b"")
    file = zipped(tmp_path / "new.zip", NEW)
    assert "--signer" in refusal(qey("card", "upgrade", card, file, "--yes"))


@pytest.mark.parametrize("kind", ["qey", "ed25519", "ecdsa", "rsa"])
def test_each_kind_of_key_signs_and_no_flipped_bit_passes(computer, kind):
    if kind == "qey":
        computer.new("ssh", "release")
        computer.start_agent()
    else:
        computer.software_key("release", kind)
    command = ["ssh-keygen", "-Y", "sign", "-n", signature.NAMESPACE]
    key = "release.pub" if kind == "qey" else "release"
    armoured = output(computer.run(*command, "-f", key, typed="sums")).encode()
    signer = signature.signer_of(armoured, b"sums")
    assert signer == signature.Signer.read(computer.home / "release.pub")
    assert signer.fingerprint in output(computer.run("ssh-keygen", "-l", "-f", "release.pub"))
    assert signature.signer_of(armoured, b"other sums") is None
    first, *lines, last = armoured.splitlines()
    raw = base64.b64decode(b"".join(lines))
    for at in (-1, -40, *(-100, -2000) * (kind == "qey")):  # which is in each of its halves
        spoilt = raw[:at] + bytes([raw[at] ^ 1]) + raw[at:][1:]
        assert signature.signer_of(first + base64.b64encode(spoilt) + last, b"sums") is None


def test_a_card_that_is_swapped_during_the_question_keeps_its_signer(card, tmp_path, monkeypatch):
    before, file = snapshot(card), zipped(tmp_path / "new.zip", NEW, "other")
    (card / drive.SIGNER).unlink()

    def swap(question, yes):
        (card / drive.SIGNER).write_bytes(before[drive.SIGNER])

    monkeypatch.setattr(upgrade, "confirm", swap)
    with pytest.raises(QeyError, match="no longer as it was"):
        upgrade.upgrade(card, file, yes=True)
    assert snapshot(card) == before


def test_a_card_that_was_pulled_between_two_renames_still_knows_its_signer(card, tmp_path):
    (card / drive.SIGNER).rename(card / f"{drive.SIGNER}.replaced")
    others, own = zipped(tmp_path / "other.zip", NEW, "other"), zipped(tmp_path / "own.zip", NEW)
    assert "takes upgrades from" in refusal(qey("card", "upgrade", card, others, "--yes"))
    assert qey("card", "upgrade", card, own).returncode == 0 and (card / drive.SIGNER).exists()
