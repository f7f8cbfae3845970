"""Measures every speed target against its limit, for ``make bench``. See docs/benchmarks.md."""
