"""Devices, buffers, libraries, kernels and queues. Private: use the names that `anymetal` exports."""
