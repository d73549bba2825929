"""Runs kernels on NVIDIA GPUs, through the driver alone."""
