from qey.crypto.engines import available
from tests.lab.bench.commands import bench, json_rows, refusal, tables


def test_gives_six_means_for_each_engine_and_removes_its_store(tmp_path):
    card, output, chart = tmp_path / "card", tmp_path / "paper.json", tmp_path / "paper.svg"
    card.mkdir()
    result = bench("paper", "--count", 2, "--directory", card, "--json", output, "--chart", chart)
    assert result.returncode == 0, result.stderr
    assert list(card.iterdir()) == []

    engines = [engine.name for engine in available()]
    rows = json_rows(output)
    assert [(row["engine"], row["algorithm"], row["operation"]) for row in rows] == [
        (engine, algorithm, operation)
        for engine in engines
        for algorithm in ("ES256", "ML-DSA-44", "ML-DSA-65")
        for operation in ("sign-in", "registration")
    ]
    assert all(row["samples"] == 2 and row["mean_ms"] > 0 for row in rows)
    [printed] = tables(result.stdout)
    assert [row["Engine"] for row in printed] == [*engines, "Paper (other hardware)"] * 2
    assert ("is left out" in result.stdout) == ("liboqs" not in engines)
    assert printed[-1]["ML-DSA-65"] == "68.1"
    assert "Paper (other hardware)" in chart.read_text(encoding="utf-8")


def test_refuses_a_directory_that_is_not_there(tmp_path):
    result = bench("paper", "--directory", tmp_path / "absent")
    assert "Cannot make a throwaway store" in refusal(result)
