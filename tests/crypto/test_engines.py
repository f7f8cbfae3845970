import os
import subprocess
import sys

import pytest
from dilithium_py.ml_dsa import ML_DSA_44, ML_DSA_65, ML_DSA_87

from qey.crypto import engines, selftest
from tests.support.commands import qey, refusal
from tests.support.rig import verify

REFERENCE = {"ML-DSA-44": ML_DSA_44, "ML-DSA-65": ML_DSA_65, "ML-DSA-87": ML_DSA_87}


@pytest.fixture
def liboqs():
    if len(engines.available()) == 1:
        pytest.skip("The liboqs shared library is not installed.")
    return engines.select("liboqs")


@pytest.fixture(params=["cryptography", "liboqs"])
def engine(request):
    if request.param == "liboqs":
        return request.getfixturevalue("liboqs")
    return engines.select("cryptography")


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("seed", [selftest.SEED, b"\xff" * 32], ids=["self-test", "ones"])
def test_dilithium_py_agrees_on_keys_and_signatures(engine, name, seed):
    public, _ = REFERENCE[name].key_derive(seed)
    key = engine.expand(name, seed)
    assert key.public_bytes() == public
    signature = key.sign(b"message")
    assert REFERENCE[name].verify(public, b"message", signature)
    assert not REFERENCE[name].verify(public, b"massage", signature)
    assert key.sign(b"message") != signature


def test_a_credential_made_with_one_engine_signs_with_the_other(liboqs, emulate):
    made = []
    for name in ("liboqs", "cryptography", "liboqs"):
        key = emulate("--engine", name)
        made += [key.register(alg) for alg in (-48, -49, -50)]
        for each in made:
            verify(each, key.sign_in(each))
        key.emulator.unplug()


def test_liboqs_is_the_default_where_installed(liboqs):
    assert engines.select("auto").name == "liboqs"


def test_loading_liboqs_runs_no_program(liboqs):
    script = (
        "import sys, qey.crypto.engines as e; events = set();"
        "sys.addaudithook(lambda event, _: events.add(event));"
        "print(e.select('auto').name, 'subprocess.Popen' in events)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["liboqs", "False"]


def test_liboqs_draws_fresh_randomness_after_an_error(liboqs, monkeypatch):
    oqs = sys.modules["oqs"]
    with monkeypatch.context() as patch:
        patch.setattr(oqs.Signature, "generate_keypair", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            liboqs.expand("ML-DSA-44", selftest.SEED)
    with oqs.Signature("ML-DSA-44") as signer:
        fresh = {signer.generate_keypair() for _ in range(2)}
    assert len(fresh - {liboqs.expand("ML-DSA-44", selftest.SEED).public_bytes()}) == 2


def test_without_the_library_oqs_is_never_imported(tmp_path):
    script = (
        "import sys, qey.crypto.engines as e; print(e.select('auto').name, 'oqs' in sys.modules)"
    )
    env = os.environ | {"OQS_INSTALL_PATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.split() == ["cryptography", "False"]

    run = ["run", "--transport", "udp", "--state", tmp_path / "key"]
    assert "no liboqs shared library" in refusal(qey(*run, "--engine", "liboqs", env=env))
    for name in ("lib/liboqs.so", "lib/liboqs.dylib", "bin/oqs.dll"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a library")
    assert "cannot be used" in refusal(qey(*run, env=env))
