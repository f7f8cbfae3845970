"""A key in ``pin`` mode: silent probes while it is locked, and one PIN per plug-in."""

import contextlib

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature
from fido2 import cbor
from fido2.hid import CTAPHID

from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.symmetric import KdfParameters
from tests.support.commands import snapshot
from tests.support.rig import (
    ERR,
    PIN,
    RP,
    CoreRig,
    assertion,
    descriptor,
    fails,
    sha256,
    verify,
)


@pytest.fixture
def blank_sealed(tmp_path, cheap_pins):
    with contextlib.closing(CoreRig(tmp_path / "sealed", "pin")) as rig:
        yield rig


@pytest.fixture
def sealed(blank_sealed):
    blank_sealed.pin.set_pin(PIN)
    return blank_sealed


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_probe_gets_a_well_formed_signature_that_never_verifies(sealed, algorithm):
    made = sealed.register(algorithm, uv=True)
    real = sealed.sign_in(made, uv=True)
    verify(made, real)
    sealed.replug()
    probed = sealed.sign_in(bytes(64), made, up=False)
    assert probed.credential == descriptor(made)
    with pytest.raises(InvalidSignature):
        verify(made, probed)
    if ALGORITHMS[algorithm].name.startswith("ES"):
        assert decode_dss_signature(probed.signature) == (1, 1)
    else:
        assert len(probed.signature) == len(real.signature)


def test_a_probe_learns_nothing_else_and_writes_nothing(sealed):
    made = sealed.passkey(extensions={"credBlob": b"blob", "largeBlobKey": True})
    sealed.sign_in(uv=True)
    sealed.replug()
    sealed.person.asked.clear()
    before = snapshot(sealed.directory)
    asked = {"credBlob": True, "largeBlobKey": True, "hmac-secret": sealed.salts(bytes(32))[0]}
    probe = assertion(p3=[descriptor(made)], p4=asked, p5={"up": False})
    reply = cbor.decode(sealed.call(CTAPHID.CBOR, b"\2" + cbor.encode(probe))[1:])
    assert list(reply) == [1, 2, 3]
    assert reply[2] == sha256(RP) + bytes(5)  # no flags, and a counter of 0
    assert sealed.status(0x08) == ERR.NOT_ALLOWED
    assert snapshot(sealed.directory) == before
    assert sealed.person.asked == [] and sealed.store.pin.locked


def test_a_probe_finds_nothing_that_an_unlocked_key_would_not(sealed, core):
    deleted, elsewhere = sealed.passkey(), sealed.register(rp="other.org", uv=True)
    protected = sealed.register(uv=True, extensions={"credProtect": 3})
    sealed.credman().delete_cred(descriptor(deleted))
    sealed.replug()
    for credential in (deleted, elsewhere, protected, core.register(), bytes(64), b"short"):
        with fails(ERR.NO_CREDENTIALS):
            sealed.sign_in(credential, up=False)


def test_a_key_with_no_pin_yet_has_no_credentials(blank_sealed):
    with fails(ERR.NO_CREDENTIALS):
        blank_sealed.sign_in(bytes(64), up=False)
    assert blank_sealed.store.empty


def test_all_but_a_probe_still_needs_the_pin(sealed):
    made = sealed.passkey()
    sealed.replug()
    for credentials, up in [([], False), ([], True), ([made], True)]:
        with fails(ERR.PUAT_REQUIRED):
            sealed.sign_in(*credentials, up=up)


def test_always_uv_stays_on_until_there_is_a_pin(blank_sealed):
    with fails(ERR.OPERATION_DENIED):
        blank_sealed.config().toggle_always_uv()
    assert blank_sealed.info.options["alwaysUv"]


def test_with_always_uv_off_one_pin_lasts_until_the_next_plug_in(sealed):
    assert sealed.status(0x0D, {1: 2}) == ERR.PUAT_REQUIRED
    sealed.config().toggle_always_uv()
    made = sealed.register()
    for _ in range(2):
        sealed.replug()
        assert sealed.info.options["alwaysUv"] and "U2F_V2" not in sealed.info.versions
        with fails(ERR.PUAT_REQUIRED):
            sealed.sign_in(made)
        sealed.token()
        assert not sealed.info.options["alwaysUv"]
        verify(made, sealed.sign_in(made))
    sealed.config().toggle_always_uv()
    with fails(ERR.PUAT_REQUIRED):
        sealed.sign_in(made)


def test_running_out_of_memory_costs_no_pin_retry(sealed, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    sealed.replug()
    with monkeypatch.context() as patch:
        patch.setattr(KdfParameters, "seal", exhausted)
        for _ in range(3):
            with fails(ERR.OTHER):
                sealed.token()
    assert sealed.pin.get_pin_retries() == (8, None)
    assert sealed.token()


@pytest.mark.parametrize("size", [0, 16, 17, 48])
def test_a_pin_hash_that_cannot_be_decrypted_is_a_wrong_pin(sealed, size):
    agreement, _ = sealed.protocol.encapsulate(sealed.ctap.client_pin(2, 2)[1])
    assert sealed.status(0x06, {1: 2, 2: 5, 3: agreement, 6: bytes(size)}) == ERR.PIN_INVALID
    assert (sealed.pin.get_pin_retries()[0], sealed.power.wrong_pins) == (7, 1)


@pytest.mark.parametrize("locked", [False, True])
def test_only_a_disks_probe_learns_of_a_credential_that_needs_the_pin(blank_core, locked):
    key, disk = blank_core, "io.systemd.cryptsetup"
    key.pin.set_pin(PIN)
    made = {rp: key.register(rp=rp, uv=True, extensions={"credProtect": 3}) for rp in (disk, RP)}
    if locked:
        key.replug()
    with pytest.raises(InvalidSignature):
        verify(made[disk], key.sign_in(made[disk], rp=disk, up=False))
    for credential, rp, up in (
        (made[RP], RP, False),
        (made[RP], disk, False),
        (made[disk], disk, True),
    ):
        with fails(ERR.NO_CREDENTIALS):
            key.sign_in(credential, rp=rp, up=up)
