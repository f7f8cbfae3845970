"""Only a key can make a backup that its recovery code opens, and no byte of one can be changed."""

import contextlib
import hashlib
import os

import pytest

from qey.crypto.symmetric import Seal
from qey.errors import QeyError
from qey.shared import envelope
from qey.shared.kinds import Tally
from qey.shared.modes import FILE, MODES, TPM
from qey.shared.recovery_code import BackupRecipient, encrypt
from qey.shared.vendor import table
from qey.shared.wire import Refused
from qey.storage.backups import archive
from qey.storage.backups.backup import Backup
from qey.storage.backups.snapshot import Contents
from qey.storage.medium import vital
from qey.storage.secrets import recovery_codes
from qey.storage.secrets.ring import Ring, Secret
from tests.key.screen import test_home
from tests.storage.test_sealing import byte_strings
from tests.support import vendor
from tests.support.rig import ERR, PIN
from tests.support.screen import ScreenRig
from tests.support.subcommands import CODE, Screen, Stores

PLANTED = b"what the forger wants restored"
VERSIONS = list(range(1, envelope.VERSION + 1))

pytestmark = pytest.mark.usefixtures("cheap_pins")


# The summary

LIES = {
    "twins": bytes(8),
    "writer": bytes(8),
    "key_name": "spare",
    "created": 1,
    "mode": TPM,
    "partial": True,
    "digest": bytes(16),
    "held": Tally(99),
    "covers": [bytes(16)],
}


@pytest.mark.parametrize("with_mac", [False, True], ids=["by its carrier", "with the shared key"])
def test_the_seal_covers_every_field_of_the_summary(tmp_path, with_mac):
    stores = Stores(tmp_path)
    header = envelope.read_header(stores.file)

    def with_summary(summary):
        encoded = summary.encode()
        start = header.encoded[: envelope._START.size] + len(encoded).to_bytes(2) + encoded
        content, mac = start + stores.file[len(header.encoded) : -64], stores.file[-64:-32]
        content += envelope._mac(CODE.recipient(), content) if with_mac else mac
        return content + hashlib.sha256(content).digest()

    assert with_summary(header.summary) == stores.file and tuple(LIES) == header.summary._fields
    with stores.key("used") as key:
        for field, lie in LIES.items():
            file = with_summary(header.summary._replace(**{field: lie}))
            with pytest.raises(QeyError, match="altered"):
                archive.open_backup(file, CODE, "It")
            status = Refused.NOT_PAIRED if with_mac else ERR.INTEGRITY_FAILURE
            assert vendor.plan(key, file).refused == {0: status}, field


# A copy of the card


@pytest.fixture
def blocks(monkeypatch):
    """Every vital record that has been written, since flash keeps old blocks."""
    written, encode = [], vital.Copy.encode
    monkeypatch.setattr(vital.Copy, "encode", lambda it: written.append(it.record) or encode(it))
    return written


def forgery(version, name, recipient):
    """A backup in this version of the format, for the code of this name."""
    header, file_key = envelope._START.pack(envelope.MAGIC, version, name), os.urandom(32)
    if version >= 3:
        record = vital.VitalRecord.new("file")._replace(ring=Ring([Secret.new(needs_pin=False)]))
        summary = Backup.of(Contents(record, [], None, False), 0).summary.encode()
        header += len(summary).to_bytes(2) + summary
    if version == 1:
        content = header + encrypt(PLANTED, recipient.public_key, header)
    else:
        keys = bytes(envelope._FOR_A_SPARE) + encrypt(file_key, recipient.public_key, header)
        content = header + keys + Seal(file_key).close(PLANTED, header)
    content += envelope._mac(recipient, content)
    return content + hashlib.sha256(content).digest() * (version >= 3)


def forgeable_versions(blocks, code):
    """Try all that the card has shown as the shared key, and let each secret unseal that."""
    public_key, name = code.recipient().public_key, code.recipient().name
    shown = {each for record in blocks for each in byte_strings(record) if each}
    seals = [recovery_codes._seal(each) for each in shown if len(each) == 32]
    unsealed = (seal.open(each, name) for seal in seals for each in shown)
    opened = set()
    for shared_key in {each for each in (*shown, *unsealed) if each and len(each) == 32}:
        for version in VERSIONS:
            file = forgery(version, name, BackupRecipient(public_key, shared_key))
            with contextlib.suppress(QeyError):
                assert envelope.unseal(file, code, "It") == PLANTED
                opened.add(version)
    return sorted(opened)


def over_usb(key, mode):
    with key.without_screen():
        vendor.call(key, table.SET_UP, mode, CODE, PIN)
    return CODE


def on_the_screen_for_a_computer(key, mode):
    with key.without_screen():
        key.person.display = Screen()
        vendor.call(key, table.SET_UP_ON_KEY, mode, False)
    return CODE


def on_the_screen_alone(key, mode):
    return test_home.set_up(key, mode.name)


def with_a_new_code(key, mode):
    over_usb(key, mode)
    paper = []
    typed = test_home.TYPED, "a", *test_home.copy_from_screen(key, paper), "a"
    key.alone("a", key.pick("New recovery code"), *typed)
    return paper[0]


def by_a_restore(key, mode):
    with contextlib.closing(ScreenRig(key.directory.with_name("old"))) as old:
        over_usb(old, mode)
        with old.without_screen():
            file = vendor.backup(old)
    with key.without_screen():
        vendor.restore(key, file, CODE, pin=PIN, weaker=True)
    return CODE


@pytest.mark.parametrize("mode", ["file", "pin"])
@pytest.mark.parametrize(
    "set_up",
    [over_usb, on_the_screen_for_a_computer, on_the_screen_alone, with_a_new_code, by_a_restore],
)
def test_a_copy_of_the_card_forges_no_backup_in_any_version(tmp_path, blocks, set_up, mode):
    with contextlib.closing(ScreenRig(tmp_path / "key")) as key:
        code = set_up(key, MODES[mode])
        assert key.core.code_name == code.recipient().name
    assert forgeable_versions(blocks, code) == []


def test_with_the_seal_taken_out_it_forges_one_in_each(tmp_path, blocks, monkeypatch):
    monkeypatch.setattr(recovery_codes, "sealed", lambda record, ring: record)
    with contextlib.closing(ScreenRig(tmp_path / "key")) as key:
        over_usb(key, FILE)
    assert forgeable_versions(blocks, CODE) == VERSIONS
