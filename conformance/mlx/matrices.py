"""Steel GEMM and convolution, and matrix-vector products."""

import numpy as np
from numpy.typing import DTypeLike

from conformance.mlx.support import (
    BFLOAT,
    FLOAT,
    HALF,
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

SLACK = 1e-6  # All of these accumulate in float.


def gemm(entry: Entry, rng: Rng, dtype: DTypeLike, layout: str, tile: tuple[int, ...], adds: bool = False) -> None:
    """`tile` is the template's BM, BN, BK, WM and WN."""
    batch, m, n, k, (bm, bn, bk, wm, wn) = 2, 71, 83, 53, tile
    a, b, c = (random(rng, (batch, *shape), dtype) for shape in ((m, k), (k, n), (m, n)))
    stored_a, stored_b = (x.mT.copy() if form == "t" else x for x, form in zip((a, b), layout, strict=True))
    out, tiles = poisoned((batch, m, n), dtype), (ceil_div(n, bn), ceil_div(m, bm))
    params = {"M": m, "N": n, "K": k, "lda": stored_a.shape[2], "ldb": stored_b.shape[2], "ldd": n}
    params |= {"batch_stride_a": m * k, "batch_stride_b": k * n, "batch_stride_d": m * n, "batch_ndim": 1}
    params |= {"tiles_n": tiles[0], "tiles_m": tiles[1], "swizzle_log": 0, "gemm_k_iterations_aligned": k // bk}
    addend = {"C": c, "addmm_params": {"ldc": n, "fdc": 1, "batch_stride_c": m * n, "alpha": 0.5, "beta": -2.0}}
    constants = dict.fromkeys(["has_batch", "align_M", "align_N", "align_K"], False)
    constants |= {"use_out_source": adds, "do_axpby": adds}
    buffers = {"A": stored_a, "B": stored_b, "D": out, "params": params} | (addend if adds else {})
    entry(**buffers, constants=constants, groups=(*tiles, batch), group_size=(32, wn, wm))
    product = wide(a) @ wide(b)
    assert_close(out, 0.5 * product - 2 * wide(c) if adds else product, SLACK)


def gemv(entry: Entry, rng: Rng, dtype: DTypeLike, transposed: bool) -> None:
    batch, inner, outer = 2, 301, 75
    matrix, vector = random(rng, (batch, outer, inner), dtype), random(rng, (batch, inner), dtype)
    stored, out = matrix.mT.copy() if transposed else matrix, poisoned((batch, outer), dtype)
    per_group, group_size = (32, (32, 2, 1)) if transposed else (16, (32, 1, 4))
    sizes, batching = (inner, outer, stored.shape[2]), (1, [batch], [inner], [inner * outer], [0], 1)
    grid = {"groups": (ceil_div(outer, per_group), 1, batch), "group_size": group_size}
    entry(stored, vector, None, out, *sizes, 1.0, 0.0, *batching, **grid)
    assert_close(out, np.einsum("boi,bi->bo", wide(matrix), wide(vector)), SLACK)


def convolve(entry: Entry, rng: Rng, dtype: DTypeLike) -> None:
    channels, filters, window, step, tile, depth = 32, 64, (3, 2), (2, 1), 32, 16
    x, weights = random(rng, (2, 9, 7, channels), dtype), random(rng, (filters, *window, channels), dtype)
    padded = np.pad(wide(x), ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, window, axis=(1, 2))[:, :: step[0], :: step[1]]
    expected = np.einsum("nhwcij,oijc->nhwo", patches, wide(weights))
    out = poisoned(expected.shape, dtype)
    params = {"N": len(x), "C": channels, "O": filters, "iS": x.shape[1:3], "wS": window, "oS": out.shape[1:3]}
    params |= {"str": step, "pad": (1, 1), "kdil": (1, 1), "idil": (1, 1), "groups": 1, "flip": False}
    params |= {"in_strides": strides(x), "wt_strides": strides(weights), "out_strides": strides(out)}
    # The loader walks the window by columns, then rows, then moves to the next block of channels.
    m, (_, row, column, _) = out.size // filters, strides(x)
    last_column, last_row = (window[1] - 1) * column, (window[0] - 1) * row
    walk = {"M": m, "N": filters, "K": weights[0].size, "gemm_k_iterations": weights[0].size // depth}
    walk |= {"inp_jump_w": column, "inp_jump_h": row - last_column, "inp_jump_c": depth - last_row - last_column}
    walk |= {"tiles_n": filters // tile, "tiles_m": ceil_div(m, tile), "swizzle_log": 0}
    entry(x, weights, out, params, walk, groups=(walk["tiles_n"], walk["tiles_m"]), group_size=(32, 2, 2))
    assert_close(out, expected, 2 * SLACK)


CASES = [
    case("steel_gemm", "gemm_float_nn", gemm, FLOAT, "nn", (32, 32, 16, 2, 2), quick=True),
    case("steel_gemm", "gemm_float_tn", gemm, FLOAT, "tn", (64, 32, 32, 2, 2), True),
    case("steel_gemm", "gemm_half_nn", gemm, HALF, "nn", (64, 64, 16, 2, 2)),
    case("steel_gemm", "gemm_half_nt", gemm, HALF, "nt", (32, 32, 16, 2, 2)),
    case("steel_gemm", "gemm_bfloat_tt", gemm, BFLOAT, "tt", (32, 64, 16, 1, 2)),
    case("steel_gemm_nax", "gemm_nax_half_nn", gemm, HALF, "nn", (64, 64, 64, 2, 2)),
    case("steel_gemm_nax", "gemm_nax_bfloat_tt", gemm, BFLOAT, "tt", (64, 64, 64, 2, 2)),
    case("gemv", "gemv_float", gemv, FLOAT, False),
    case("gemv", "gemv_half", gemv, HALF, False),
    case("gemv", "gemv_t_float", gemv, FLOAT, True),
    case("steel_conv", "implicit_gemm_conv_2d_float", convolve, FLOAT),
    case("steel_conv", "implicit_gemm_conv_2d_small_filter_half", convolve, HALF),
]
