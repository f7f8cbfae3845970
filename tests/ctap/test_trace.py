"""Refusals and their reasons, and ``qey run --trace``."""

import ast
import contextlib
import random
import re
from pathlib import Path

import pytest
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2.blob import LargeBlobs

import qey.ctap
from qey.ctap.trace import Trace
from tests.fuzz.targets import TARGETS
from tests.support.commands import qey as run_qey
from tests.support.commands import refusal
from tests.support.rig import (
    ERR,
    HASH,
    PERMISSION,
    PIN,
    assertion,
    creation,
    descriptor,
    fails,
    sha256,
)

REFUSED = re.compile(r"refused [A-Z_12]+: [^()\n]{8,} \(§ [\d.]+( of U2F)?(, step [\d.]+)?\)")


@pytest.fixture
def traced(emulate):
    return emulate("--trace")


def lines(key):
    return key.emulator.log().splitlines()[1:]  # after the warning about auto


def test_every_refusal_in_the_source_has_a_fixed_reason_and_a_step():
    calls = [
        node
        for path in Path(qey.ctap.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("CtapError", "ApduError")
    ]
    assert len(calls) > 80
    for call in calls:
        _, reason, _ = call.args
        parts = reason.values if isinstance(reason, ast.JoinedStr) else [reason]
        texts = [part.value for part in parts if isinstance(part, ast.Constant)]
        assert len("".join(texts)) >= 8, ast.unparse(call)
        for part in parts:
            fixed = isinstance(part, ast.Constant) or ast.unparse(part).startswith("{spec_name(")
            assert fixed, ast.unparse(call)


@pytest.mark.parametrize("target", ["ctap2", "u2f"])
def test_any_input_is_traced_in_whole_lines(tmp_path, monkeypatch, target):
    written = []
    monkeypatch.setattr("qey.ctap.authenticator.Trace", lambda _: Trace(written.append))
    run = TARGETS[target](tmp_path)
    for seed in range(40):
        run(random.Random(seed).randbytes(300))
    refusals = [line for line in written if not line.startswith(("request ", "reply "))]
    assert len(set(refusals)) >= 5
    assert [line for line in refusals if not REFUSED.fullmatch(line)] == []
    assert all(line.isprintable() for line in written)


def test_requests_replies_and_refusals_are_shown_by_name(traced):
    traced.pin.set_pin(PIN)
    traced.register()
    assert lines(traced)[-2:] == [
        "request authenticatorMakeCredential {clientDataHash: <32 bytes>, rp: *, user: *, "
        "pubKeyCredParams: [{alg: -7, type: public-key}]}",
        "reply OK {fmt: packed, authData: <196 bytes>, attStmt: *}",
    ]
    assert traced.status(0x01, creation(p7={"rk": True})) == ERR.PUAT_REQUIRED
    assert (
        lines(traced)[-1]
        == "refused PUAT_REQUIRED: making a passkey needs the PIN (§ 6.1.2, step 7)"
    )
    assert traced.status(0x02, assertion(p2=None)) == ERR.MISSING_PARAMETER
    assert lines(traced)[-1] == "refused MISSING_PARAMETER: clientDataHash is missing (§ 8)"
    assert traced.status(0x0D, {1: 3, 2: {1: 6}}) == ERR.PUAT_REQUIRED
    assert lines(traced)[-2] == (
        "request authenticatorConfig "
        "{subCommand: setMinPINLength, subCommandParams: {newMinPINLength: 6}}"
    )
    with pytest.raises(ApduError):
        Ctap1(traced.device).authenticate(HASH, HASH, bytes(64))
    assert lines(traced)[-2].startswith("request U2F_AUTHENTICATE ")
    assert lines(traced)[-1].startswith("refused WRONG_DATA: ")


def test_the_trace_holds_no_secret_and_no_name(traced):
    key, site = traced, "hidden-site.org"
    user = {"id": b"hidden-handle", "name": "hidden-name", "displayName": "Hidden Person"}
    key.pin.set_pin("hidden first PIN")
    key.pin.change_pin("hidden first PIN", PIN)
    with fails(ERR.PIN_INVALID):
        key.token(pin="hidden guess")
    inputs = {"credBlob": b"hidden-blob", "largeBlobKey": True, "hmac-secret": True}
    made = key.passkey(rp=site, user=user, extensions=inputs)
    key.sign_in(rp=site, uv=True, extensions={"credBlob": True, "largeBlobKey": True})
    key.hmac_secret(made, b"hidden-salt".ljust(32), rp=site)
    credman = key.credman()
    assert credman.enumerate_rps() and credman.enumerate_creds(sha256(site))
    credman.update_user_info(descriptor(made), user)
    key.config().set_min_pin_length(9, [site])
    blobs = LargeBlobs(key.ctap, key.protocol, key.token(PERMISSION.LARGE_BLOB_WRITE))
    blobs.write_blob_array([{1: b"hidden-array"}])
    assert blobs.read_blob_array()
    with contextlib.suppress(ApduError):
        Ctap1(key.device).register(HASH, sha256(site))
    misplaced = {"hidden-key": 987654321, "credBlob": "hidden\nrefused OK: forged"}
    key.status(0x01, creation(p6=misplaced, p7=misplaced, p11=["hidden"], p99=987654321))
    key.status(0x06, {2: "hidden", 6: 987654321, "hidden": 1})

    log = "\n".join(lines(key))
    assert "enumerateCredentialsBegin" in log and "largeBlobKey: <32 bytes>" in log
    assert not re.search(r"hidden|forged|horse|987654321", log, re.IGNORECASE)
    # Nor does any byte string appear, whether in hex, base64 or Python's notation.
    assert not re.search(r"[0-9a-f]{8}|\\|b['\"]", log)
    source = "".join(
        path.read_text("utf-8") for path in Path(qey.ctap.__file__).parent.rglob("*.py")
    )
    assert [word for word in re.findall(r"[A-Za-z]\w+", log) if word not in source] == []


def test_a_real_key_refuses_to_trace(tmp_path):
    result = run_qey("run", "--trace", "--transport", "gadget", "--state", tmp_path / "key")
    assert "--trace needs --transport udp" in refusal(result)
    assert not (tmp_path / "key").exists()
