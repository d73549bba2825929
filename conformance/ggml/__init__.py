"""Value checks of ggml's unedited Metal kernels against float64 NumPy."""

from conformance.corpus import Case
from conformance.ggml import (
    attention,
    convolution,
    copies,
    elementwise,
    matmul,
    matvec,
    metal4,
    norms,
    rope,
    softmax,
    sorting,
)

_FAMILIES = (norms, softmax, rope, sorting, convolution, matvec, matmul, attention, elementwise, copies, metal4)
CASES: list[Case] = [case for family in _FAMILIES for case in family.CASES]
