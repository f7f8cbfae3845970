import pytest
from cryptography.exceptions import InvalidSignature

from qey.crypto import engines
from qey.lab.bench import signers
from tests.lab.bench.commands import bench, csv_rows, json_rows, refusal, tables

# Public key and signature, in bytes. A DER signature on P-256 has at most 72.
CLASSICAL = {
    "RSA-2048": (256, 256),
    "RSA-3072": (384, 384),
    "RSA-4096": (512, 512),
    "ECDSA P-256": (65, pytest.approx(71, abs=1)),
    "Ed25519": (32, 64),
}
ML_DSA = {"ML-DSA-44": (1312, 2420), "ML-DSA-65": (1952, 3309), "ML-DSA-87": (2592, 4627)}


def test_measures_every_scheme_on_every_engine_and_challenge(tmp_path):
    result = bench("schemes", "--count", 1, "--json", tmp_path / "schemes.json")
    assert result.returncode == 0, result.stderr

    schemes = [(name, "cryptography") for name in CLASSICAL]
    schemes += [(name, engine.name) for engine in engines.available() for name in ML_DSA]
    rows = json_rows(tmp_path / "schemes.json")
    assert [(row["scheme"], row["engine"], row["challenge_bytes"]) for row in rows] == [
        (*scheme, size) for scheme in schemes for size in (16, 32, 64, 128, 256)
    ]
    for row in rows:
        sizes = row["public_key_bytes"], row["signature_bytes"]
        assert sizes == (CLASSICAL | ML_DSA)[row["scheme"]]
        assert min(row["keygen_ms"], row["sign_ms"], row["verify_ms"]) > 0
    assert [len(table) for table in tables(result.stdout)] == [len(schemes)] * 3


def test_measures_only_the_chosen_schemes_and_keeps_every_call(tmp_path, monkeypatch):
    monkeypatch.setenv("OQS_INSTALL_PATH", str(tmp_path))
    chosen = ("--scheme", "ml-dsa-44", "--scheme", "ECDSA")
    outputs = ("--json", tmp_path / "rows.json", "--samples", tmp_path / "samples.csv")
    result = bench("schemes", "--count", 1, *chosen, *outputs)
    assert result.returncode == 0, result.stderr
    assert "liboqs, the paper's engine, is left out" in result.stdout

    rows, samples = json_rows(tmp_path / "rows.json"), csv_rows(tmp_path / "samples.csv")
    assert [row["scheme"] for row in rows] == ["ECDSA P-256"] * 5 + ["ML-DSA-44"] * 5
    for row in rows:
        case = row["scheme"], str(row["challenge_bytes"]), "sign"
        times = [
            float(each["ms"])
            for each in samples
            if (each["scheme"], each["challenge_bytes"], each["operation"]) == case
        ]
        assert len(times) == row["sign_samples"]
        assert row["sign_ms"] == pytest.approx(sum(times) / len(times))
        assert {row["sign_p5_ms"], row["sign_p95_ms"]} <= set(times)


def test_names_the_schemes_when_given_another():
    assert "there are RSA-2048, " in refusal(bench("schemes", "--scheme", "Falcon"))


def test_what_is_timed_as_verification_does_verify():
    for scheme in signers.schemes():
        if scheme.name not in ("RSA-3072", "RSA-4096"):  # slow, and the code of RSA-2048
            signer = scheme.generate()
            with pytest.raises(InvalidSignature):
                scheme.verifier(signer.public_key)(signer.sign(b"this"), b"that")
