"""Runs kernels as native code on all cores."""
