"""A request that cannot be met is refused in one sentence, before anything is measured."""

import pytest

from tests.lab.bench.commands import bench, python, refusal

WITHOUT_MATPLOTLIB = (
    "import sys; sys.modules['matplotlib'] = None; from qey.cli import main; sys.exit(main())"
)


@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--csv", "absent/rows.csv", "Cannot write"),
        ("--csv", "rows.json", "the same file"),
        ("--chart", "chart.txt", "must end in"),
    ],
)
def test_an_unusable_output(tmp_path, flag, name, cause):
    result = bench("schemes", "--json", tmp_path / "rows.json", flag, tmp_path / name)
    assert cause in refusal(result)
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_a_chart_without_matplotlib(tmp_path):
    result = python("-c", WITHOUT_MATPLOTLIB, "bench", "schemes", "--chart", tmp_path / "a.png")
    assert "needs matplotlib" in refusal(result)
    assert result.stderr.count("\n") == 1


def test_a_failed_run_keeps_earlier_results(tmp_path):
    earlier = tmp_path / "rows.json"
    earlier.write_text("earlier")
    refusal(bench("paper", "--json", earlier, "--directory", tmp_path / "absent"))
    assert earlier.read_text() == "earlier"


def test_a_count_of_nothing():
    assert "at least 1" in refusal(bench("schemes", "--count", 0))
