"""Simulated benches, stores and servers, for the tests and the benchmarks."""
