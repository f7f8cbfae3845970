"""``make bench``: every speed target beside its limit. See docs/benchmarks.md."""
