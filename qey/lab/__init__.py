"""Holds what no owner needs: the benchmarks, the demo and the test site."""
