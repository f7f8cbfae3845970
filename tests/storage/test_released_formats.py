"""Every store, backup and credential id of a released format works in this release."""

import contextlib
import json
import shutil

import pytest
from fido2 import cbor
from fido2.cose import CoseKey
from fido2.ctap2.blob import LargeBlobs

from qey.shared.kinds import SSH, Output
from qey.shared.recovery_code import BackupRecipient, RecoveryCode
from qey.storage.backups import archive
from qey.storage.medium import vital
from qey.storage.store import Store
from tests.fixtures.write_stores import CODE, DEVICE_KEY, PASSPHRASE, SALT, STORES, TOUCH_LASTS
from tests.support.rig import BE, ERR, HASH, PIN, UP, UV, CoreRig, descriptor, fails, sha256, verify

EXTENSION_DATA = 0x80
FIXTURES = sorted(STORES.glob("*/*"))


def test_this_format_has_a_fixture_for_each_mode():
    names = {each.name for each in FIXTURES if each.parent.name == f"v{vital.VERSION}"}
    assert names == {"file", "pin", "tpm", "file-device-key", "pin-device-key"}


SOURCES = [
    path
    for each in FIXTURES
    for name in ("state", "backup", "usb-backup")
    if (path := each / name).exists()
]


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: "-".join(path.parts[-3:]))
def test_it_opens_and_gives_the_same_answers(tmp_path, source, request):
    fixture, tcti = source.parent, None
    tmp_path /= "key"
    if (fixture / "chip").exists():
        chip = request.getfixturevalue("chip")
        chip.become((fixture / "chip").read_bytes() if source.name == "state" else None)
        tcti = chip.tcti
    device_key = DEVICE_KEY if "device-key" in fixture.name else None
    if source.name == "state":
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    else:
        protect = fixture.name.partition("-")[0]
        with Store.open(tmp_path, protect, device_key, tpm=tcti) as store:
            restore(store, source)
    expected = json.loads((fixture / "expected.json").read_text())

    with contextlib.closing(CoreRig(tmp_path, None, device_key, tpm=tcti)) as core:
        assert core.info.options["alwaysUv"] != fixture.name.startswith("file")
        assert core.info.min_pin_length == 14
        for each in expected["credentials"]:
            credential = bytes.fromhex(each["id"])
            request, decrypt = core.salts(SALT)
            signed = core.sign_in(credential, uv=True, extensions={"hmac-secret": request})
            signed.verify(HASH, CoseKey.parse(cbor.decode(bytes.fromhex(each["public_key"]))))
            if "count" in expected:  # before version 4
                assert signed.auth_data.counter > expected["count"]
                assert signed.auth_data.flags == UP | UV | EXTENSION_DATA
            else:
                assert signed.auth_data.counter == 0 and signed.auth_data.flags & BE
            assert (
                decrypt(signed.auth_data.extensions["hmac-secret"]).hex() == each["hmac_secret_uv"]
            )
            if "hmac_secret" in each:
                assert core.hmac_secret(credential, SALT).hex() == each["hmac_secret"]

        if u2f := expected.get("u2f"):
            signed = core.sign_in(bytes.fromhex(u2f["id"])).auth_data
            assert signed.counter > u2f["count"] and signed.flags == UP

        asked = {"credBlob": True, "largeBlobKey": True, "thirdPartyPayment": True}
        passkey = core.sign_in(uv=True, extensions=asked)
        assert passkey.user == {"id": b"handle", "name": "name", "displayName": "Display Näme"}
        assert passkey.auth_data.extensions == {"credBlob": b"blob", "thirdPartyPayment": True}
        assert LargeBlobs(core.ctap).get_blob(passkey.large_blob_key) == b"large blob"
        if source.name != "usb-backup":  # a new PIN ends the persistent token
            stored = core.credman(bytes.fromhex(expected["persistent_token"])).get_metadata()[1]
            assert stored == core.store.credentials.count() == 1 + ("ssh_key" in expected)
        if "ssh_key" in expected:  # from version 3 on
            described = describe_ssh_key(core)
            assert described[Output.publicKey].hex() == expected["ssh_key"]
            assert described[Output.touchLasts] == TOUCH_LASTS
            rescues_it = source.name == "backup" and int(fixture.parent.name[1:]) >= 5
            has_code = source.name == "state" or rescues_it
            kept = BackupRecipient.read(fixture / "recovery") if has_code else None
            assert core.store.recovery_codes.own == kept
    assert {(tmp_path / name).read_bytes()[9] for name in vital.NAMES} == {vital.VERSION}


def describe_ssh_key(core):
    asked = {SSH.extension: {}}
    reply = core.ctap.get_assertion(SSH.rp_id, sha256(""), None, asked, {"up": False})
    return reply.auth_data.extensions[SSH.extension]


def restore(store, source):
    if source.name == "backup":
        return store.restorer.restore_card(archive.unpack(source.read_bytes(), PASSPHRASE, ""), 0)
    assert BackupRecipient.read(source.with_name("recovery")).belongs_to(RecoveryCode.parse(CODE))
    backup = archive.open_backup(source.read_bytes(), RecoveryCode.parse(CODE), "")
    return store.restorer.restore(backup, 0, new_pin=PIN)


@pytest.mark.parametrize("source", ["state", "backup"])
def test_a_locked_key_from_version_1_owns_to_its_old_and_new_ids(tmp_path, source):
    fixture = STORES / "v1/pin"
    old = json.loads((fixture / "expected.json").read_text())["credentials"][0]["id"]
    shutil.copytree(fixture / "state", tmp_path / "key")
    with contextlib.closing(CoreRig(tmp_path / "key")) as core:
        new = core.register(uv=True)
    if source == "backup":  # which is older than the new id, and than the probe key
        with Store.open(tmp_path / "restored", "pin") as store:
            restore(store, fixture / "backup")

    with contextlib.closing(
        CoreRig(tmp_path / ("key" if source == "state" else "restored"))
    ) as core:
        for _ in range(2):
            for credential in (bytes.fromhex(old), new):
                assert core.sign_in(credential, up=False).credential == descriptor(credential)
            with fails(ERR.NO_CREDENTIALS):
                core.sign_in(bytes(64), up=False)
            verify(new, core.sign_in(new, uv=True))
            core.replug()
        assert core.sign_in(bytes.fromhex(old), new, up=False).credential == descriptor(new)
        with fails(ERR.NO_CREDENTIALS):
            core.sign_in(b"\2" + bytes(63), up=False)
