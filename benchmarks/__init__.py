"""Benchmarks: `make bench DATA=folder`. docs/benchmarks.md has the method and the figures."""
