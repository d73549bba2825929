"""Ready operations, written in MSL. The public API is what `__all__` lists."""

from anymetal.ops.calls import matmul, reduce, scan

__all__ = ["matmul", "reduce", "scan"]
