"""What real clients are known to do, from their source and from public reports.

- Windows, Chrome, Firefox: collect a touch with a dummy ES256 registration.
- Chrome, libfido2: collect a touch with a zero-length pinUvAuthParam.
- Windows: sends a real registration with one too, if it has an excludeList.
- Nearly all: probe with ``up: false``, then reuse the token.
- Chrome, Safari: send one id at a time unless both list limits are stated.
- Any: send other keys' ids, repeats, or an empty list.
- Windows: gives up after about 0.5 s of silence.
- All: cancel a wait.
- Safari: restarts a registration on 0x3A.
- Microsoft accounts, Chrome: refuse maps out of canonical order.
- Many sites: send long names, icons and unknown members.
- Chrome, Firefox: refuse outputs that they did not ask for.
- Windows, Chrome: drop or refuse algorithms that getInfo does not list.
- Older Firefox: falls back to U2F on an unknown algorithm in getInfo.
- Windows, Chrome: reset within 10 s of a replug.
- macOS: hangs on a key that is slow to answer INIT.
- libfido2: reads at most 2,048 bytes, or 4,096 of a registration.
- OpenSSH, pam-u2f: verify the attestation; resident keys need credProtect.
- pamu2fcfg 1.1.0: refuses an attestation with no certificate.
- OpenSSH for Windows: refuses EdDSA self-attestation, so ``ed25519-sk`` fails.
- fido2luks: sends its key-agreement key out of order, and with no ``alg``.
- systemd-cryptenroll: needs the same hmac-secret for ever.

The keepalives are tested in tests/hid.
"""

import os

import cbor2
import pytest
from fido2 import cbor
from fido2.attestation import PackedAttestation
from fido2.hid import CTAPHID

from qey.host.client.connection import UdpConnection
from qey.storage.medium.power import PowerUp
from tests.support import wire
from tests.support.commands import snapshot
from tests.support.rig import (
    AT,
    BE,
    ERR,
    HASH,
    PERMISSION,
    PIN,
    RP,
    UP,
    UV,
    assertion,
    creation,
    descriptor,
    fails,
    verify,
)


def raw(key, command, params=None):
    data = bytes([command]) + (cbor.encode(params) if params else b"")
    reply = key.device.call(CTAPHID.CBOR, data)
    assert reply[0] == 0
    return reply[1:]


@pytest.mark.parametrize("rp", ["SelectDevice", ".dummy", "make.me.blink"])
def test_browsers_collect_a_touch_with_a_dummy_registration(blank_core, rp):
    before = snapshot(blank_core.directory)
    made = blank_core.register(rp=rp)
    made.auth_data.credential_data.public_key.verify(made.auth_data + HASH, made.att_stmt["sig"])
    assert blank_core.person.asked == [0.0]
    assert snapshot(blank_core.directory) == before


def test_chrome_collects_a_touch_with_an_empty_pin_auth(blank_core):
    requests = [(0x01, creation(p8=b"", p9=1)), (0x02, assertion(p6=b""))]
    assert [blank_core.status(*each) for each in requests] == [ERR.PIN_NOT_SET] * 2
    blank_core.pin.set_pin(PIN)
    assert [blank_core.status(*each) for each in requests] == [ERR.PIN_INVALID] * 2
    assert len(blank_core.person.asked) == 4
    assert blank_core.pin.get_pin_retries()[0] == 8


def test_a_silent_probe_is_really_signed_and_leaves_the_token_valid(core):
    made = core.register()
    token = core.token(PERMISSION.GET_ASSERTION, RP)
    core.person.asked.clear()
    with fails(ERR.NO_CREDENTIALS):
        core.sign_in(bytes(64), up=False, token=token)
    probe = core.sign_in(made, up=False, token=token)
    verify(made, probe)
    assert not probe.auth_data.is_user_present() and core.person.asked == []
    assert core.sign_in(made, token=token).auth_data.flags == UP | UV | BE


def test_chrome_and_safari_batch_ids_only_given_both_list_limits(key):
    info = key.info
    assert info.max_creds_in_list >= 10
    assert info.max_cred_id_length >= len(descriptor(key.register())["id"])
    longest = [os.urandom(info.max_cred_id_length) for _ in range(info.max_creds_in_list)]
    with fails(ERR.NO_CREDENTIALS):
        key.sign_in(*longest)


def test_lists_hold_foreign_ids_and_repeats_or_nothing(key):
    made = key.passkey()
    foreign = [os.urandom(size) for size in (0, 1, 16, 64, 255, 1023)]
    verify(made, key.sign_in(*foreign, *foreign, made, made))
    assert key.ctap.send_cbor(0x02, assertion(p3=[]))[1] == descriptor(made)
    only_unknown = assertion(p3=[descriptor(made) | {"type": "other"}])
    assert key.status(0x02, only_unknown) == ERR.NO_CREDENTIALS


def test_all_cancel_a_wait_and_expect_one_answer(emulate):
    client = wire.Wire(UdpConnection(emulate(presence="never").emulator.port))
    client.send(wire.CBOR, b"\x01" + cbor.encode(creation()))
    while client.read() != (wire.KEEPALIVE, b"\2"):
        pass
    client.send(wire.CANCEL)
    assert client.reply() == (wire.CBOR, b"\x2d")
    client.send(wire.CANCEL)
    assert client.call(wire.PING, b"next") == (wire.PING, b"next")
    client.connection.close()


def test_safari_never_sees_the_generic_time_out(core):
    made = core.register()
    core.person.touches = False
    assert core.status(0x01, creation()) == ERR.OPERATION_DENIED
    assert core.status(0x02, assertion(p3=[descriptor(made)])) == ERR.OPERATION_DENIED
    assert core.status(0x01, creation(p8=b"")) == ERR.OPERATION_DENIED
    assert core.status(0x07) == core.status(0x0B) == ERR.USER_ACTION_TIMEOUT


def test_microsoft_and_chrome_need_canonical_maps_even_inside_auth_data(key):
    extensions = {"credBlob": b"b", "credProtect": 2, "hmac-secret": True}
    registration = raw(key, 0x01, creation(p6=extensions))
    public_key_and_extensions = cbor.decode(registration)[2][37 + 18 + 64 :]
    public_key, rest = cbor.decode_from(public_key_and_extensions)
    assert list(public_key) == [1, 3, -1, -2, -3]
    assert list(cbor.decode(rest)) == ["credBlob", "credProtect", "hmac-secret"]
    for encoded in (raw(key, 0x04), registration, rest):
        assert cbor.encode(cbor.decode(encoded)) == encoded


def test_sites_send_long_names_icons_and_unknown_things(key):
    icon = "data:image/png;base64," + "A" * 2000
    offered = [{"alg": -1000 - n, "type": "public-key"} for n in range(20)]
    offered += [{"type": "future"}, {"alg": -7, "type": "public-key", "x": 1}]
    auth = key.auth(key.token(PERMISSION.MAKE_CREDENTIAL, RP))
    params = creation(
        p2={"id": RP, "name": "n" * 300, "icon": icon},
        p3={"id": b"1", "name": "a" + "é" * 100, "displayName": "d" * 200, "icon": icon},
        p4=offered,
        p6={"unknown": {"x": [1]}},
        p7={"rk": True, "unknown": 5},
        p8=auth["pin_uv_param"],
        p9=2,
        p99=b"",
    )
    assert key.status(0x01, params) == 0
    assert key.sign_in(uv=True).user == {
        "id": b"1",
        "name": "a" + "é" * 31,
        "displayName": "d" * 64,
    }


def test_browsers_refuse_what_they_did_not_ask_for(key):
    made = cbor.decode(raw(key, 0x01, creation(p6={"hmac-secret": False, "unknown": True})))
    assert list(made) == [1, 2, 3] and made[2][32] == UP | BE | AT
    rich = key.passkey(extensions={"credBlob": b"b", "credProtect": 1, "largeBlobKey": True})
    for allowed in ([descriptor(rich)], None):
        signed = cbor.decode(raw(key, 0x02, assertion(p3=allowed)))
        assert list(signed) == [1, 2, 3, 4] and len(signed[2]) == 37


def test_windows_and_chrome_need_ml_dsa_listed(key):
    listed = [each["alg"] for each in key.info.algorithms]
    assert listed == [-48, -49, -50, -7, -8, -35, -36, -47]


def test_older_firefox_needs_ml_dsa_hidden(emulate, tmp_path):
    (tmp_path / "qey.toml").write_text("list_ml_dsa = false")
    key = emulate("--config", tmp_path / "qey.toml")
    assert [each["alg"] for each in key.info.algorithms] == [-7, -8, -35, -36, -47]
    assert key.register(-48).att_stmt["alg"] == -48


def test_hidden_ml_dsa_gives_way_to_any_classical_algorithm(emulate, tmp_path):
    by_default = [-48, -8, -7, -257]  # of SimpleWebAuthn 14
    assert emulate(state=tmp_path / "listing").register(by_default).att_stmt["alg"] == -48
    (tmp_path / "qey.toml").write_text("list_ml_dsa = false")
    key = emulate("--config", tmp_path / "qey.toml")
    assert key.register(by_default).att_stmt["alg"] == -8
    assert key.register([-257, -49, -48]).att_stmt["alg"] == -49


# From the trace in dani-garcia/vaultwarden 7437, where the site knows another maker's key.
BESIDE_ANOTHER_KEY = {"exclude_list": [descriptor(bytes(70))], "pin_uv_param": b""}


@pytest.mark.parametrize("protocol", [None, 1, 2])
def test_windows_registers_a_second_key_with_an_empty_proof(core, protocol):
    made = core.register([-7, -257], pin_uv_protocol=protocol, **BESIDE_ANOTHER_KEY)
    assert made.auth_data.flags & (UP | UV) == UP and len(core.person.asked) == 1
    verify(made, core.sign_in(made))
    with fails(ERR.CREDENTIAL_EXCLUDED):
        core.register(exclude_list=[descriptor(made)], pin_uv_param=b"")


def test_an_empty_proof_stands_in_for_neither_the_touch_nor_the_pin(core):
    with fails(ERR.PUAT_REQUIRED):
        core.register(rk=True, **BESIDE_ANOTHER_KEY)
    core.person.touches = False
    with fails(ERR.OPERATION_DENIED):
        core.register(**BESIDE_ANOTHER_KEY)
    core.person.touches = True
    core.config().toggle_always_uv()
    with fails(ERR.PUAT_REQUIRED):
        core.register(**BESIDE_ANOTHER_KEY)


@pytest.mark.parametrize(
    ("rp", "ids"), [(RP, None), (RP, []), ("SelectDevice", [descriptor(bytes(70))])]
)
def test_an_empty_proof_otherwise_asks_only_for_a_touch(core, rp, ids):
    with fails(ERR.PIN_INVALID):
        core.register(rp=rp, exclude_list=ids, pin_uv_param=b"")
    assert len(core.person.asked) == 1


def test_windows_resets_within_ten_seconds_of_the_first_configuration(core, tmp_path):
    def restart_service():
        core.power = PowerUp(tmp_path / "power-up")
        core.restart()

    restart_service()
    core.now = 25.0  # the Pi has booted, and the host has not seen it yet
    assert core.status(0x07) == ERR.NOT_ALLOWED
    core.power.connect(core.now)
    core.now = 34.0
    assert core.status(0x07) == 0
    core.power.set_wrong_pins(3)
    core.now = 36.0
    restart_service()
    core.power.connect(core.now)
    assert core.status(0x07) == ERR.NOT_ALLOWED
    assert core.pin.get_pin_retries() == (8, True)


def test_macos_finds_the_store_open_before_the_key_connects(tmp_path, monkeypatch):
    """tests/key/test_loop.py shows that INIT is answered during the steps that follow."""
    from qey import config
    from qey.key import service

    class Connected(Exception):
        pass

    def connect(port):
        raise Connected(sorted(path.name for path in (tmp_path / "key").iterdir()), tested)

    tested = []
    monkeypatch.setattr("qey.crypto.selftest.run_symmetric", lambda: tested.append(1))
    monkeypatch.setattr("qey.hid.udp.UdpTransport", connect)
    monkeypatch.setattr("qey.process.guard_memory", lambda: None)
    monkeypatch.setattr("gc.disable", lambda: None)
    monkeypatch.setattr("threading.excepthook", None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(Connected) as caught:
        service.run(config.load(transport="udp", presence="never", state=str(tmp_path / "key")))
    files, tests = caught.value.args
    assert files == ["lock", "passkeys.db", "vital.0", "vital.1"] and tests == [1]


def test_libfido2_reads_at_most_2048_bytes(key):
    assert len(raw(key, 0x04)) < 2048
    user = {"id": bytes(64), "name": "n" * 64, "displayName": "d" * 64}
    extensions = {"credBlob": bytes(32), "largeBlobKey": True}
    key.passkey(alg=-36, user=user, extensions=extensions)
    asked = {"credBlob": True, "largeBlobKey": True, "hmac-secret": key.salts(bytes(64))[0]}
    auth = key.auth(key.token())
    assert len(raw(key, 0x02, assertion(p4=asked, p6=auth["pin_uv_param"], p7=2))) < 2048


def test_openssh_needs_packed_attestation_and_cred_protect(key):
    made = key.passkey(alg=-8, rp="ssh:", extensions={"credProtect": 2})
    assert (made.fmt, made.auth_data.extensions) == ("packed", {"credProtect": 2})


def test_openssh_for_windows_needs_a_certificate_for_eddsa(key):
    for rp in ("ssh:", "ssh:work"):
        made = key.register(-8, rp=rp)
        assert made.att_stmt["alg"] == -7
        assert PackedAttestation().verify(made.att_stmt, made.auth_data, HASH).trust_path
        verify(made, key.sign_in(made, rp=rp))
    assert "x5c" not in key.register(-7, rp="ssh:").att_stmt
    assert "x5c" not in key.register(-8).att_stmt


def test_fido2luks_sends_a_cose_key_out_of_order_and_with_no_alg(key):
    made = key.register(extensions={"hmac-secret": True})
    request, decrypt = key.salts(b"s" * 32)
    request[1] = {label: request[1][label] for label in (-1, -2, -3, 1)}
    params = assertion(p3=[descriptor(made)], p4={"hmac-secret": request})
    reply = key.device.call(CTAPHID.CBOR, b"\2" + cbor2.dumps(params))  # which keeps the order
    output = cbor.decode(cbor.decode(reply[1:])[2][37:])["hmac-secret"]
    assert decrypt(output) == key.hmac_secret(made, b"s" * 32)


def test_pamu2fcfg_needs_a_certificate(key):
    made = key.register(rp="pam://host")
    assert PackedAttestation().verify(made.att_stmt, made.auth_data, HASH).trust_path
    verify(made, key.sign_in(made, rp="pam://host"))


def test_systemd_cryptenroll_sends_a_zero_hash_and_needs_the_same_secret_for_ever(key):
    rp = "io.systemd.cryptsetup"
    made = key.register(rp=rp, uv=True, extensions={"hmac-secret": True})
    probe = assertion(p1=rp, p2=bytes(32), p3=[descriptor(made)], p5={"up": False})
    assert key.status(0x02, probe) == 0
    secret = key.hmac_secret(made, b"s" * 32, rp=rp)
    key.replug()
    assert key.hmac_secret(made, b"s" * 32, rp=rp) == secret


def test_ctap_2_3_versions_and_large_blob_flavour(key):
    info = key.info
    assert info.versions == ["U2F_V2", "FIDO_2_0", "FIDO_2_1_PRE", "FIDO_2_1", "FIDO_2_3"]
    assert "largeBlobKey" in info.extensions and "largeBlob" not in info.extensions


def test_a_mac_covers_subcommand_params_as_they_were_sent(core):
    def status(command, prefix, subcommand, params, encode):
        token = core.token(PERMISSION.CREDENTIAL_MGMT | PERMISSION.AUTHENTICATOR_CFG)
        mac = core.protocol.authenticate(token, prefix + bytes([subcommand]) + encode(params))
        return core.status(command, cbor2.dumps({4: mac, 3: 2, 2: params, 1: subcommand}))

    made = core.passkey(user={"id": b"1", "name": "old"})
    for request in [
        (0x0A, b"", 0x07, {3: {"name": "new", "id": b"1"}, 2: descriptor(made)}),
        (0x0D, b"\xff" * 32 + b"\x0d", 0x03, {3: False, 1: 9}),
    ]:
        assert status(*request, encode=cbor.encode) == ERR.PIN_AUTH_INVALID  # sorted
        assert status(*request, encode=cbor2.dumps) == 0
    assert (core.sign_in(uv=True).user["name"], core.info.min_pin_length) == ("new", 9)
