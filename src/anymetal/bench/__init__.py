"""Timing, benchmarks, the load generator, and comparing results."""
