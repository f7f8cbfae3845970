"""A probe on the bus. As in test_thief.py, each test also runs without its defence."""

import hashlib
import hmac
import struct

import pytest

from qey.crypto.symmetric import derive
from tests.storage.tpm import wire as tpm
from tests.storage.tpm.thief import Thief
from tests.support.rig import PIN, master_key

BOTH = pytest.mark.parametrize("defended", [True, False])


def _sized(data):
    """A TPM2B's content, and what follows it."""
    size = int.from_bytes(data[:2])
    return data[2 : 2 + size], data[2 + size :]


def _password(rig, chip, pin):
    return bytes.fromhex(Thief(rig.directory, chip).password(pin).removeprefix("hex:"))


@BOTH
def test_no_password_or_share_crosses_in_the_clear(owned, chip, wire, monkeypatch, defended):
    from qey.storage.secrets.tpm import lock

    if not defended:
        monkeypatch.setattr(lock, "TO_THE_CHIP", 0x80)  # audit, since a session needs a use
        monkeypatch.setattr(lock, "FROM_THE_CHIP", 0)
    rig = owned(wire)
    rig.pin.change_pin(PIN, "another PIN")
    thief = Thief(rig.directory, chip)
    secrets = [
        _password(rig, chip, PIN),
        _password(rig, chip, "another PIN"),
        derive(master_key(rig.store), "tpm/owner"),
        thief.share(thief.password("another PIN")),
    ]
    heard = b"".join(message for exchange in wire.log for message in exchange)
    assert [secret in heard for secret in secrets] == [not defended] * 4


@BOTH
def test_a_recording_gives_no_way_to_test_guesses(owned, chip, wire, monkeypatch, defended):
    from tpm2_pytss import ESYS_TR

    from qey.storage.secrets.tpm import bus, layout

    rig = owned(wire)
    if not defended:
        session = bus.Bus.session
        monkeypatch.setattr(bus.Bus, "session", lambda s, kind, _: session(s, kind, ESYS_TR.NONE))
    wire.log.clear()
    rig.token()

    command = next(c for c, _ in wire.log if tpm.code(c) == tpm.POLICY_SECRET)
    policy_session, hmac_session = command[14:18], command[22:26]
    started = next(r for c, r in wire.log if r[10:14] == hmac_session)
    nonce, rest = _sized(command[26:])
    attributes, (mac, parameters) = rest[:1], _sized(rest[1:])
    names = layout.written_name(layout.counter()) + policy_session
    digest = hashlib.sha256(command[6:10] + names + parameters).digest()
    signed = digest + nonce + _sized(started[14:])[0] + attributes
    assert (hmac.digest(_password(rig, chip, PIN), signed, "sha256") == mac) != defended


@BOTH
def test_the_proof_of_the_pin_serves_no_other_session(owned, chip, wire, monkeypatch, defended):
    """The probe puts a session of its own, with no key, at the handle of the key's."""
    from tpm2_pytss import ESAPI

    rig, taken = owned(wire), []
    if not defended:
        monkeypatch.setattr(ESAPI, "trsess_get_nonce_tpm", lambda *_: b"")

    def send(tag, code, body):
        return wire.send(struct.pack(">HII", tag, 10 + len(body), code) + body)

    def swap(command):
        if tpm.code(command) != tpm.POLICY_SECRET:
            return wire.send(command)
        handle, share = command[14:18], bytes.fromhex("0180515A")
        send(0x8001, tpm.FLUSH_CONTEXT, handle)
        plain = bytes.fromhex("40000007 40000007 0010") + bytes(16)
        plain += bytes.fromhex("0000 01 0010 000b")
        assert send(0x8001, tpm.START_AUTH_SESSION, plain)[10:14] == handle
        response = wire.send(command)
        session = bytes.fromhex("00000009") + handle + bytes.fromhex("0000 01 0000")
        taken.append(send(0x8002, tpm.NV_READ, share + share + session + bytes.fromhex("00200000")))
        return response

    wire.meddle = swap
    with pytest.raises(Exception, match="OTHER"):
        rig.token()
    loot = Thief(rig.directory, chip).guess_at_home([PIN], taken[0][16:48])
    assert loot == (None if defended else master_key(rig.store))


@BOTH
def test_sessions_are_salted_to_the_key_on_the_card(
    owned, other_chip, chip, wire, monkeypatch, defended
):
    """The probe gives the chip's name with another's public key, so as to learn the salt."""
    from qey.storage.secrets.tpm import guard, layout, lock

    owned(other_chip, card="the probe's").close()
    assert other_chip.tool("readpublic", "-c", layout.IDENTITY, "-o", "key").returncode == 0
    forged, rig = other_chip.socket.with_name("key").read_bytes(), owned(wire)
    monkeypatch.setattr(guard.chip, "holds", lambda *_: True)  # which would notice first
    if not defended:
        start = lock.Lock.__init__

        def ask_the_chip(self, bus, _):
            start(self, bus, bus.tpm.tr_serialize(bus.tpm.tr_from_tpmpublic(layout.IDENTITY)))

        monkeypatch.setattr(lock.Lock, "__init__", ask_the_chip)

    def forge(command):
        response = wire.send(command)
        if tpm.code(command) == tpm.READ_PUBLIC:
            return response[:10] + forged + response[10 + len(forged) :]
        return response

    wire.meddle = forge
    # The true chip can follow a session only if it was salted to the true key.
    right = hashlib.sha256(PIN.encode()).digest()[:16]
    assert rig.store.pin.attempt(right, rig.power) == defended
