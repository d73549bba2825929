"""Checks of anymetal against real kernels and an independent model. Run with `make conformance`."""
