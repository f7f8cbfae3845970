import json

import pytest

from qey.host.client.emulator import Emulator
from tests.lab.bench.commands import bench, refusal

# As the first release wrote them: no spread, no date, one USB floor.
EARLIER = {
    "schemes": [
        {"scheme": "RSA-2048", "engine": "cryptography", "challenge_bytes": 32, "keygen_ms": 987.0}
        | {"sign_ms": 9.0, "verify_ms": 0.3, "public_key_bytes": 256, "signature_bytes": 256}
    ],
    "paper": [
        {"engine": "liboqs", "algorithm": "ES256", "operation": operation, "samples": 30}
        | {"mean_ms": 987.0, "paper_ms": 3.2}
        for operation in ("sign-in", "registration")
    ],
    "device": [
        {"algorithm": "ES256", "operation": operation, "samples": 30, "median_ms": 987.0}
        | {"p95_ms": 999.0, "usb_floor_ms": 7, "paper_ms": 3.2}
        for operation in ("sign-in", "registration")
    ],
}


def save(path, rows):
    path.write_text(json.dumps({"machine": "A $5 or $15 board", "rows": rows}), "utf-8-sig")
    return path


@pytest.mark.parametrize("benchmark", EARLIER)
def test_draws_a_new_file_and_an_earlier_one_together(tmp_path, benchmark):
    here, chart = tmp_path / "desk.csv", tmp_path / "both.svg"
    with Emulator(tmp_path / "key") as key:
        briefly = {
            "schemes": ("--scheme", "Ed25519"),
            "paper": ("--directory", tmp_path),
            "device": ("--udp", key.port, "--algorithm", "ES256"),
        }
        assert bench(benchmark, "--count", 1, *briefly[benchmark], "--csv", here).returncode == 0
    result = bench(
        "compare", here, save(tmp_path / "pi.json", EARLIER[benchmark]), "--chart", chart
    )
    assert result.returncode == 0, result.stderr
    drawn = chart.read_text(encoding="utf-8")
    for text in ("desk: ", "pi: A $5 or $15 board, undated.", "987"):
        assert f"<!-- {text}" in drawn


def test_a_pdf_has_no_type_3_font(tmp_path):
    chart = tmp_path / "chart.pdf"
    bench("compare", save(tmp_path / "pi.json", EARLIER["schemes"]), "--chart", chart)
    assert b"/FontFile2" in chart.read_bytes()
    assert b"/Type3" not in chart.read_bytes()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (EARLIER["device"], "these are of device and paper"),
        (EARLIER["paper"][:1], "lacks the rows of an operation"),
        ([row | {"mean_ms": -1} for row in EARLIER["paper"]], "does not hold rows"),
        ([], "does not hold rows"),
        ("text", "does not hold rows"),
    ],
)
def test_refuses_what_it_cannot_draw(tmp_path, rows, cause):
    files = save(tmp_path / "a.json", EARLIER["paper"]), save(tmp_path / "b.json", rows)
    assert cause in refusal(bench("compare", *files, "--chart", tmp_path / "chart.png"))
    assert not (tmp_path / "chart.png").exists()
