"""Unary, binary and ternary operations, copies and scatters."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from conformance.mlx.support import (
    BFLOAT,
    COMPLEX,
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
    strides,
    wide,
)

SIZE = 1003


def threads(out: Array) -> int:
    """Each thread writes eight bytes."""
    return ceil_div(out.nbytes, 8)


def unary(entry: Entry, rng: Rng, dtype: DTypeLike, reference: Callable[[Array], Array], slack: float) -> None:
    x, out = random(rng, SIZE, dtype), poisoned(SIZE, dtype)
    entry(x, out, SIZE, threads=threads(out))
    assert_close(out, reference(wide(x)), slack)


def binary(entry: Entry, rng: Rng, dtype: DTypeLike, reference: Callable[[Array, Array], Array], slack: float) -> None:
    a, b, out = random(rng, SIZE, dtype), random(rng, SIZE, dtype), poisoned(SIZE, dtype)
    entry(a, b, out, SIZE, threads=threads(out))
    assert_close(out, reference(wide(a), wide(b)), slack)


def broadcast_subtract(entry: Entry, rng: Rng) -> None:
    a, b, out = random(rng, (37, 1), FLOAT), random(rng, (21, 37), FLOAT), poisoned((37, 21), FLOAT)
    entry(a, b, out, [1, 0], strides(b.T), threads=(21, 37))
    assert_close(out, wide(a) - wide(b).T)


def select(entry: Entry, rng: Rng) -> None:
    choice, (a, b), out = rng.random(SIZE) < 0.5, random(rng, (2, SIZE), BFLOAT), poisoned(SIZE, BFLOAT)
    entry(choice, a, b, out, SIZE, threads=threads(out))
    np.testing.assert_array_equal(wide(out), np.where(choice, wide(a), wide(b)))


def convert(entry: Entry, rng: Rng, source: DTypeLike, target: DTypeLike) -> None:
    x, out = random(rng, SIZE, source), poisoned(SIZE, target)
    entry(x, out, SIZE, threads=threads(out))
    assert_close(out, wide(x))


def transpose(entry: Entry, rng: Rng) -> None:
    x = random(rng, (5, 7, 11), FLOAT)
    view = x.transpose(2, 0, 1)
    out = poisoned(view.shape, HALF)
    entry(x, out, strides(view), threads=view.shape[::-1])
    np.testing.assert_array_equal(out, view.astype(HALF))


def scatter(entry: Entry, rng: Rng, dtype: DTypeLike, operation: np.ufunc) -> None:
    """Many threads update each element atomically. Small whole numbers make the order irrelevant."""
    rows, columns, places = 301, 5, 6
    updates, out = (rng.integers(-4, 5, (count, columns)).astype(dtype) for count in (rows, places))
    indices, expected = rng.integers(-places, places, updates.shape, np.int32), wide(out)
    operation.at(expected, (indices, np.arange(columns)), wide(updates))
    layout = ([columns], [1], [1], 1, 0, places, columns, columns)
    # Narrow elements are updated a 32-bit word at a time.
    entry(updates, indices, out.view(np.uint8), *layout, threads=(columns, rows))
    np.testing.assert_array_equal(wide(out), expected)


CASES = [
    case("unary", "unary_v_exp_float", unary, FLOAT, np.exp, 3e-7),
    case("unary", "unary_v_erf_float", unary, FLOAT, np.vectorize(math.erf), 3e-7),
    case("unary", "unary_v_expm1_float", unary, FLOAT, np.expm1, 3e-7),
    case("unary", "unary_v_sigmoid_half", unary, HALF, lambda x: 1 / (1 + np.exp(-x)), 1e-3),
    case("unary", "unary_v_tanh_bfloat", unary, BFLOAT, np.tanh, 3e-7),
    case("unary", "unary_v_exp_complex", unary, COMPLEX, np.exp, 5e-7),
    case("binary", "binary_vv_logaddexp_float", binary, FLOAT, np.logaddexp, 3e-7),
    case("binary", "binary_vv_remainder_int", binary, np.int32, np.remainder, 0),
    case("binary", "binary_vv_maximum_bfloat", binary, BFLOAT, np.maximum, 0),
    case("binary", "binary_vv_multiply_complex", binary, COMPLEX, np.multiply, 2e-7),
    case("binary", "binary_g_nd2_subtract_float", broadcast_subtract),
    case("ternary", "ternary_v_bfloat", select),
    case("copy", "copy_v_half_bfloat", convert, HALF, BFLOAT),
    case("copy", "copy_v_long_float", convert, np.int64, FLOAT),
    case("copy", "copy_g_nd3_float_half", transpose),
    case("indexing", "scatter_axis_sum_float", scatter, FLOAT, np.add),
    case("indexing", "scatter_axis_sum_half", scatter, HALF, np.add),
    case("indexing", "scatter_axis_max_bfloat", scatter, BFLOAT, np.maximum),
]
