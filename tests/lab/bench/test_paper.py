from types import SimpleNamespace

from qey.crypto.engines import available
from qey.lab.bench import paper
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
    for words in "is left out", "OQS_INSTALL_PATH":
        assert (words in result.stdout) == ("liboqs" not in engines)
    assert printed[-1]["ML-DSA-65"] == "68.1"
    assert "Paper (other hardware)" in chart.read_text(encoding="utf-8")


def test_refuses_a_directory_that_is_not_there(tmp_path):
    result = bench("paper", "--directory", tmp_path / "absent")
    assert "Cannot make a throwaway store" in refusal(result)


def test_a_machine_that_grows_slower_slows_every_case_alike():
    class SlowingSite:
        def register(self, algorithm, discoverable):
            return None, SimpleNamespace(ms=next(load))

        def sign_in(self, credential, touch):
            return SimpleNamespace(ms=0)

    load = iter(range(1000))
    timings = paper.measure_in_turns({"one": SlowingSite(), "other": SlowingSite()}, count=6)
    totals = [sum(each.ms) for each in timings if each.of["operation"] == "registration"]
    assert totals == [sum(range(6, 42)) / 6] * 6


def test_names_the_differences_that_are_smaller_than_the_noise():
    def row(algorithm, mean, engine="liboqs", operation="sign-in"):
        case = {"engine": engine, "algorithm": algorithm, "operation": operation}
        return case | {"mean_ms": mean, "stdev_ms": 2.0, "samples": 8}

    apart = [row("ES256", 1), row("ML-DSA-44", 3.1), row("ML-DSA-44", 3.1, operation="other")]
    assert paper.on_noise(apart) == []
    [said] = paper.on_noise([*apart, row("ML-DSA-65", 5), row("ES256", 1.5, "cryptography")])
    assert said.splitlines()[2:] == [
        "- sign-in, ES256: liboqs and cryptography differ by 0.50 ms, and the noise is 2.00 ms.",
        "- sign-in, liboqs: ML-DSA-44 and ML-DSA-65 differ by 1.90 ms, and the noise is 2.00 ms.",
    ]


def test_says_that_one_run_ranks_nothing():
    assert "do not rank these times" in bench("paper", "--count", 1).stdout
