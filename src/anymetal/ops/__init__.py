"""Ready operations, written in MSL. The public API is what `__all__` lists."""

from anymetal.ops.calls import matmul, pack, reduce, scan
from anymetal.ops.cosine import CosineIndex, cosine_scores
from anymetal.ops.packed import PackedMatrix

__all__ = ["CosineIndex", "PackedMatrix", "cosine_scores", "matmul", "pack", "reduce", "scan"]
