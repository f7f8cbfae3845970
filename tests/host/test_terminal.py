import sys

from qey.host.terminal import Progress, markdown_table, print_table, progress

ROWS = [("\u9375", 1200, 0.5), ("a\x1b", 7, None)]


def test_both_tables_line_up_and_keep_text_text(capsys):
    print_table([("Name", "N", "Time"), *ROWS])
    assert capsys.readouterr().out.splitlines() == [
        "Name       N   Time",
        "\u9375     1,200  0.500",
        r"a\x1b      7",
    ]
    assert markdown_table(("Name", "N", "Time"), ROWS).splitlines() == [
        "| Name   |     N |   Time |",
        "|:-------|------:|-------:|",
        "| \u9375     | 1,200 |  0.500 |",
        r"| a\x1b  |     7 |        |",
    ]


def test_a_terminal_gets_a_bar_that_is_seldom_drawn_and_then_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress("Saved", 5000, "bytes") as bar:
        for done in range(5001):
            bar.show(done)
    first, *later, erased = filter(None, capsys.readouterr().err.split("\r"))
    assert first == f"[{'':20}] Saved 0 of 5,000 bytes." and len(later) < 100
    assert erased.isspace()


def test_a_log_gets_one_line_for_a_loop(capsys):
    assert list(progress("Signing", 30)) == list(range(30))
    assert capsys.readouterr() == ("", "Signing...\n")
