"""Finds a kernel's bugs by running it on the CPU with every access observed."""
