import contextlib
import hashlib
import itertools
import sqlite3

import cbor2
import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from fido2.hid import CTAPHID

from qey.crypto.symmetric import derive
from qey.errors import QeyError
from qey.storage.errors import StoreError
from qey.storage.store import Store
from tests.support import commands
from tests.support.rig import (
    ERR,
    INITIAL_BLOBS,
    PERMISSION,
    PIN,
    RP,
    CoreRig,
    assertion,
    creation,
    descriptor,
    fails,
    sha256,
    verify,
)


@pytest.fixture
def sealed(tmp_path):
    with contextlib.closing(CoreRig(tmp_path / "key", "pin")) as core:
        yield core


def test_it_forces_always_uv_and_a_long_pin_even_after_reset(sealed):
    for _ in range(2):
        assert (sealed.info.options["alwaysUv"], sealed.info.min_pin_length) == (True, 12)
        with fails(ERR.PUAT_REQUIRED):
            sealed.register()
        with fails(ERR.PIN_POLICY_VIOLATION):
            sealed.pin.set_pin("eleven long")
        sealed.pin.set_pin("twelve long.")
        assert sealed.status(0x0D, {1: 2}) == ERR.PUAT_REQUIRED
        sealed.ctap.reset()
    assert sealed.status(0x0D, {1: 2}) == ERR.OPERATION_DENIED


def test_nothing_signs_between_power_up_and_the_pin(emulate):
    key = emulate("--protect", "pin")
    key.pin.set_pin(PIN)
    made = [key.register(uv=True), key.passkey(alg=-48)]
    persistent = key.token(PERMISSION.PERSISTENT_CREDENTIAL_MGMT)
    key.emulator.flags.clear()  # the store knows its own mode
    key.replug()

    for wrong_pins in (0, 1):
        for credentials in ([], made[:1], made[1:], [bytes(64)]):
            with fails(ERR.PUAT_REQUIRED):
                key.sign_in(*credentials)
        with fails(ERR.PUAT_REQUIRED):
            key.sign_in(up=False)
        for each in made:
            with pytest.raises(InvalidSignature):
                verify(each, key.sign_in(each, up=False))
        with fails(ERR.PUAT_REQUIRED):
            key.register(exclude_list=[descriptor(made[0])])
        with fails(ERR.PUAT_REQUIRED):
            key.credman(persistent).get_metadata()
        assert key.device.call(CTAPHID.MSG, b"\0\1\3\0\x40" + bytes(64)) == b"\x69\x86"
        assert key.status(0x0B) == 0
        assert key.status(0x01, creation(p8=b"")) == ERR.PIN_INVALID
        assert key.status(0x02, assertion(p6=bytes(32), p7=2)) == ERR.PIN_AUTH_INVALID
        assert key.ctap.large_blobs(0, get=99)[1] == INITIAL_BLOBS
        assert key.pin.get_pin_retries()[0] == 8 - wrong_pins
        with fails(ERR.PIN_INVALID):
            key.token(pin="not the right PIN")

    for each in made:
        verify(each, key.sign_in(each, uv=True))
        verify(each, key.sign_in(each, up=False))
    key.replug()
    key.ctap.reset()
    assert key.info.options["clientPin"] is False


def test_a_pin_change_keeps_the_credentials(sealed):
    sealed.pin.set_pin(PIN)
    made = sealed.passkey()
    sealed.replug()
    sealed.pin.change_pin(PIN, "another long PIN")
    sealed.replug()
    with fails(ERR.PIN_INVALID):
        sealed.token()
    verify(made, sealed.sign_in(token=sealed.token(pin="another long PIN")))


def test_a_locked_key_owns_to_exactly_what_an_unlocked_one_would_sign(sealed, tmp_path):
    sealed.pin.set_pin(PIN)
    made = [
        descriptor(sealed.register(alg, rk=rk, uv=True, extensions={"credProtect": level}))["id"]
        for alg, rk, level in itertools.product((-7, -8, -48), (False, True), (1, 2, 3))
    ]
    sealed.credman().delete_cred(descriptor(made[3]))
    with contextlib.closing(CoreRig(tmp_path / "other")) as other:
        made.append(descriptor(other.register())["id"])
    made += [made[0][:-1] + bytes([made[0][-1] ^ 1]), b"\1" + made[0][1:], made[0][:-1], b""]

    def answers():
        probes = (
            assertion(p1=rp, p3=[descriptor(each)], p5={"up": False})
            for rp in (RP, "a.b")
            for each in made
        )
        return [sealed.status(0x02, probe) for probe in probes]

    unlocked = answers()
    sealed.replug()
    before = commands.snapshot(sealed.directory)
    assert answers() == unlocked and unlocked.count(0) == 11
    assert sealed.store.pin.locked and commands.snapshot(sealed.directory) == before


def unseal(key, sealed, context):
    return AESGCM(key).decrypt(sealed[:12], sealed[12:], context)


@pytest.mark.parametrize("protect", ["file", "pin"])
def test_the_card_holds_neither_the_pin_hash_nor_a_sealed_secret(sealed, protect):
    """Opens every record by docs/storage.md, as a thief with the card would."""
    sealed.replug(protect)
    sealed.pin.set_pin(PIN)
    sealed.passkey()
    sealed.ctap.large_blobs(
        0,
        set=INITIAL_BLOBS,
        length=17,
        pin_uv_protocol=2,
        pin_uv_param=sealed.protocol.authenticate(
            sealed.token(PERMISSION.LARGE_BLOB_WRITE),
            b"\xff" * 32 + b"\x0c" + bytes(5) + hashlib.sha256(INITIAL_BLOBS).digest(),
        ),
    )
    files = commands.snapshot(sealed.directory)
    assert sorted(files) == ["passkeys.db", "reserve", "vital.0", "vital.1"]
    assert not any(files["reserve"])
    assert files["vital.0"] == files["vital.1"]

    header, body = files["vital.0"][:51], files["vital.0"][51:-32]
    power_up_secret = derive(header[19:], "power-up secret")
    padded = unseal(derive(power_up_secret, "vital record"), body, header)
    record = cbor2.loads(padded[2 : 2 + int.from_bytes(padded[:2])])
    # None of the byte strings comes from the PIN alone: there is nothing to compare a guess to.
    sealed_secret, stretch, sealed_ring, token_nonce = 6, 7, 8, 16
    byte_strings = {number for number, it in record.items() if isinstance(it, bytes) and it}
    assert byte_strings == {sealed_secret, sealed_ring, token_nonce}

    salt, kibibytes, passes, lanes = record[stretch]
    assert (kibibytes, passes, lanes) == (65536, 3, 4)
    argon2 = Argon2id(salt=salt, length=32, iterations=passes, lanes=lanes, memory_cost=kibibytes)
    pin_hash = sha256(PIN)[:16]
    stretched = argon2.derive(pin_hash)
    master_key = unseal(stretched, record[sealed_secret], b"")
    ring = cbor2.loads(unseal(derive(master_key, "ring"), record[sealed_ring], b""))["secrets"]

    with contextlib.closing(sqlite3.connect(sealed.directory / "passkeys.db")) as database:
        [(row,)] = database.execute("SELECT packed FROM passkey")
        items = dict(database.execute("SELECT name, value FROM item"))
    assert sorted(items) == ["large blob", "revision"]
    opened = [
        padded,
        unseal(derive(power_up_secret, "large blob"), items["large blob"], b""),
        unseal(derive(ring[1], "passkey row"), row[71:-4], row[6:71]),
    ]
    secrets = [PIN.encode(), pin_hash, stretched, master_key, *ring[protect == "file" :]]
    for content in [*files.values(), *opened]:
        assert not any(each in content for each in secrets)


@pytest.mark.parametrize(("mode", "other"), [("file", "pin"), ("pin", "file")])
def test_the_setting_chooses_only_for_an_empty_key(tmp_path, mode, other):
    with contextlib.closing(CoreRig(tmp_path, other)) as core:
        core.replug(mode)
        core.pin.set_pin(PIN)
        core.close()
        core.replug(other)
        assert core.token() and core.store.protection.mode.name == mode
        core.ctap.reset()
        assert core.info.options["alwaysUv"] == (other == "pin")


@pytest.mark.parametrize("mode", ["file", "pin"])
def test_a_device_key_makes_the_card_alone_useless(emulate, tmp_path, monkeypatch, mode):
    handed_over = tmp_path / "device-key"
    handed_over.write_bytes(b"k" * 32)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    key = emulate("--protect", mode)
    key.pin.set_pin(PIN)
    made = key.passkey()
    key.emulator.unplug()
    before = commands.snapshot(key.emulator.state)

    for content, message in [
        (b"K" * 32, "another device key"),
        (bytes(32), "all zeros"),
        (b"k" * 33, "not exactly 32 bytes"),
        (None, "needs its device key"),
    ]:
        handed_over.write_bytes(content) if content else handed_over.unlink()
        with pytest.raises(QeyError, match=message):
            key.emulator.plug_in()
    assert commands.snapshot(key.emulator.state) == before

    handed_over.write_bytes(b"k" * 32)
    key.replug()
    assert key.pin.get_pin_retries()[0] == 8
    verify(made, key.sign_in(uv=True))


def test_a_device_key_is_taken_on_only_by_an_empty_store(core):
    core.device_key = b"k" * 32
    with pytest.raises(StoreError, match="in use with no device key"):
        core.replug()
    core.device_key = None
    core.replug()
    core.ctap.reset()
    core.device_key = b"k" * 32
    core.replug()
    core.close()
    with pytest.raises(StoreError, match="needs its device key"):
        Store.open(core.directory)
