"""Real servers on loopback, for benchmarks and for the tests in tests/cluster."""
