"""MLX's unedited kernel templates: `sources/` instantiates them, and `CASES` checks their values against NumPy."""

from conformance.corpus import Case
from conformance.mlx import attention, elementwise, matrices, quantized, rows, transforms
from conformance.mlx.support import SOURCES

__all__ = ["CASES", "SOURCES"]

CASES: list[Case] = [
    case for family in (elementwise, rows, matrices, quantized, attention, transforms) for case in family.CASES
]
