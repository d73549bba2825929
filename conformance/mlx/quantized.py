"""Products with weights of 3 to 8 bits, in affine and in block floating-point formats."""

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from conformance.mlx.support import (
    FLOAT,
    HALF,
    Array,
    Entry,
    Rng,
    assert_close,
    case,
    ceil_div,
    poisoned,
    random,
    wide,
)

# Each format's elements and their bits, then its scales and how many elements share one.
BLOCK_FORMATS = {
    "mxfp4": (ml_dtypes.float4_e2m1fn, 4, ml_dtypes.float8_e8m0fnu, 32),
    "mxfp8": (ml_dtypes.float8_e4m3fn, 8, ml_dtypes.float8_e8m0fnu, 32),
    "nvfp4": (ml_dtypes.float4_e2m1fn, 4, ml_dtypes.float8_e4m3fn, 16),
}
AFFINE_GROUP = 64
Weights = tuple[tuple[Array | None, ...], Array]  # a kernel's first three arguments, and the matrix they stand for


def packed(codes: Array, bits: int) -> Array:
    """The codes as one stream of bits, lowest first."""
    stream = np.unpackbits(codes.reshape(-1, 1), axis=1, count=bits, bitorder="little")
    return np.packbits(stream, bitorder="little").view(np.uint32)


def affine_weights(rng: Rng, rows: int, columns: int, dtype: DTypeLike, bits: int) -> Weights:
    codes = rng.integers(0, 2**bits, (rows, columns // AFFINE_GROUP, AFFINE_GROUP), np.uint8)
    scales = (rng.uniform(0.5, 2, (*codes.shape[:2], 1)) / 2**bits).astype(dtype)
    biases = rng.uniform(-1, 0, scales.shape).astype(dtype)
    return (packed(codes, bits), scales, biases), (codes * wide(scales) + wide(biases)).reshape(rows, columns)


def block_weights(rng: Rng, rows: int, columns: int, name: str) -> Weights:
    element, bits, scale, group = BLOCK_FORMATS[name]
    values = (2 * rng.normal(size=(rows, columns // group, group))).astype(element)
    scales = rng.uniform(0.1, 2, (*values.shape[:2], 1)).astype(scale)
    matrix = (wide(values) * wide(scales)).reshape(rows, columns)
    return (packed(values.view(np.uint8), bits), scales.view(np.uint8), None), matrix


def weights(rng: Rng, rows: int, columns: int, dtype: DTypeLike, form: int | str) -> Weights:
    """`form` is the bits of an affine format, or the name of a block format."""
    if isinstance(form, str):
        return block_weights(rng, rows, columns, form)
    return affine_weights(rng, rows, columns, dtype, form)


def no_batch(form: int | str) -> list[int | None]:
    """Ranks, shapes and strides, which an unbatched kernel ignores. Only an affine one has strides for biases."""
    return [0, None, None, 0, None, None, None] + [None] * isinstance(form, int)


def qmv(entry: Entry, rng: Rng, dtype: DTypeLike, form: int | str, n: int, k: int, slack: float) -> None:
    (stored, matrix), x, out = weights(rng, n, k, dtype, form), random(rng, (2, k), dtype), poisoned((2, n), dtype)
    entry(*stored, x, out, k, n, *no_batch(form), groups=(2, ceil_div(n, 8)), group_size=(32, 2))
    assert_close(out, wide(x) @ matrix.T, slack)


def qmm(entry: Entry, rng: Rng, dtype: DTypeLike, form: int | str, slack: float) -> None:
    m, n, k = 37, 45, 192
    (stored, matrix), x, out = weights(rng, n, k, dtype, form), random(rng, (m, k), dtype), poisoned((m, n), dtype)
    entry(*stored, x, out, k, n, m, *no_batch(form), groups=(ceil_div(n, 32), ceil_div(m, 32)), group_size=(32, 2, 2))
    assert_close(out, wide(x) @ matrix.T, slack)


def dequantize(entry: Entry, rng: Rng, form: int | str, per_thread: int) -> None:
    (stored, matrix), out = weights(rng, 5, 192, FLOAT, form), poisoned((5, 192), FLOAT)
    entry(*stored, out, threads=out.size // per_thread)
    assert_close(out, matrix, 1e-7)


# With half, the affine kernels round partial sums of x, or the dequantised weights, to half.
CASES = [
    case("quantized", "affine_qmv_float_4", qmv, FLOAT, 4, 21, 320, 2e-6),
    case("quantized", "affine_qmv_half_3", qmv, HALF, 3, 21, 320, 2e-3),
    case("quantized", "affine_qmv_fast_float_6", qmv, FLOAT, 6, 24, 1024, 2e-6),
    case("quantized", "affine_qmm_t_float_4", qmm, FLOAT, 4, 2e-6),
    case("quantized", "affine_qmm_t_half_8", qmm, HALF, 8, 1e-3),
    case("quantized", "affine_dequantize_float_5", dequantize, 5, 8),
    case("fp_quantized", "fp_qmv_float_mxfp4", qmv, FLOAT, "mxfp4", 21, 320, 1e-6),
    case("fp_quantized", "fp_qmv_half_nvfp4", qmv, HALF, "nvfp4", 21, 320, 1e-6),
    case("fp_quantized", "fp_qmm_t_float_mxfp8", qmm, FLOAT, "mxfp8", 2e-6),
    case("fp_quantized", "fp_dequantize_float_mxfp4", dequantize, "mxfp4", 2),
]
