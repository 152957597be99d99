"""Benchmarks of pg_braid beside its peers. See docs/benchmarks.md."""
