"""``qey bench tls`` and ``qey bench fast-verify``. Only counts and sizes are asserted."""

import json
import ssl
import subprocess

import pytest

from qey.lab.bench import fast_ecdsa, tls
from tests.host.support import qey


def rows(tmp_path, benchmark, count, **more):
    files = ["--json", str(tmp_path / "rows.json"), "--chart", str(tmp_path / "chart.svg")]
    said = qey(None, "bench", benchmark, "--count", count, *files, **more).output()
    return json.loads((tmp_path / "rows.json").read_text())["rows"], said


def test_each_certificate_shakes_hands_by_each_exchange_that_there_is(tmp_path):
    lacking = "import qey.lab.bench.tls as t; t._SUITES['RSA', 'RSA'] = 'EXP-RC4-MD5'"
    (context := ssl.create_default_context()).set_ciphers("ALL")
    dhe = ["DHE"] * any(each["kea"] == "kx-dhe" for each in context.get_ciphers())
    for prelude, exchanges in [("", ["RSA", *dhe, "ECDHE"]), (lacking, [*dhe, "ECDHE"])]:
        found, said = rows(tmp_path, "tls", "2", prelude=prelude)
        assert [row["key_exchange"] for row in found] == [*exchanges * 3, "ECDHE"]
        assert ("does not offer RSA-3072 with RSA" in said) == bool(prelude)
    sizes = {row["certificate"]: row["certificate_bytes"] for row in found}
    assert sizes["RSA-4096"] - sizes["RSA-2048"] == 512 and sizes["ECDSA P-256"] < 400
    assert "no suite for ECDSA P-256 with key exchange by DHE" in said


def test_the_group_for_dhe_is_the_one_that_openssl_knows():
    command = ["openssl", "genpkey", "-genparam", "-algorithm", "DH", "-pkeyopt", "group:ffdhe2048"]
    assert tls._ffdhe2048() == subprocess.check_output(command)


def test_the_counts_are_the_published_ones_and_the_verdicts_agree(tmp_path):
    found, said = rows(tmp_path, "fast-verify", "20")
    counted = [row[step] for row in found for step in ("additions", "doublings")]
    assert counted == pytest.approx([194, 384, 196, 192], abs=7)
    assert "accepted the same 40 signatures and refused the same 140" in said


def test_the_fast_kind_takes_no_other_point_than_the_signers():
    signed, verifier = fast_ecdsa.sign(), fast_ecdsa.Verifier()
    off_the_curve = type(signed.point)(signed.point.curve(), signed.r, 1, 1)
    assert verifier.fast(signed)
    assert not any(verifier.fast(signed._replace(point=p)) for p in (-signed.point, off_the_curve))
