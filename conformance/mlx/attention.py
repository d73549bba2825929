"""Scaled dot-product attention, tiled for many queries and by vectors for a few."""

import numpy as np
from numpy.typing import DTypeLike

from conformance.mlx.support import (
    BFLOAT,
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

HEADS, SHARING, KEYS = 4, 2, 75  # SHARING query heads use each key head.
SLACK = 2e-6


def problem(rng: Rng, dtype: DTypeLike, queries: int, width: int, masking: str) -> tuple[Array, ...]:
    """Queries, keys, values, which keys each query may see, and the answer."""
    q = random(rng, (1, HEADS, queries, width), dtype)
    k, v = random(rng, (2, 1, HEADS // SHARING, KEYS, width), dtype)
    visible = rng.random((1, HEADS, queries, KEYS)) < (0.7 if masking == "mask" else 1)
    if masking == "causal":
        visible &= np.tri(queries, KEYS, KEYS - queries, dtype=bool)
    scores = visible * np.exp(wide(q) @ wide(k).repeat(SHARING, axis=1).mT / np.sqrt(width))
    return q, k, v, visible, scores / scores.sum(axis=-1, keepdims=True) @ wide(v).repeat(SHARING, axis=1)


def tiled(
    entry: Entry, rng: Rng, dtype: DTypeLike, width: int, key_tile: int, masking: str, on_tensors: bool = False
) -> None:
    """With tensors a SIMD group takes 16 queries, and the descriptor lets the weights be rounded as TF32."""
    queries, query_tile = 41, 32
    q, k, v, visible, expected = problem(rng, dtype, queries, width, masking)
    out = poisoned(q.shape, dtype)
    params = {"B": 1, "H": HEADS, "D": width, "qL": queries, "kL": KEYS, "gqa_factor": SHARING, "scale": width**-0.5}
    params |= {"NQ": ceil_div(queries, query_tile), "NQ_aligned": queries // query_tile, "qL_off": KEYS - queries}
    params |= {"NK": ceil_div(KEYS, key_tile), "NK_aligned": KEYS // key_tile}
    params |= {"qL_rem": queries % query_tile, "kL_rem": KEYS % key_tile}
    arrays = {"Q": q, "K": k, "V": v, "O": out}
    params |= {f"{name}_strides": strides(array)[:3] for name, array in arrays.items()}
    constants = dict.fromkeys(["align_Q", "align_K", "has_sinks", "save_lse"], False)
    constants |= {"has_mask": masking == "mask", "do_causal": masking == "causal", "window_size": 0}
    mask = {"mask": visible, "mask_params": {"M_strides": strides(visible)[:3]}} if masking == "mask" else {}
    grid = {"groups": (params["NQ"], HEADS), "group_size": (32, 2 if on_tensors else 4)}
    entry(**arrays, **mask, params=params, constants=constants, **grid)
    assert_close(out, expected, 1e-3 if on_tensors else SLACK)


def by_vectors(entry: Entry, rng: Rng, dtype: DTypeLike, width: int, masking: str) -> None:
    queries, has_mask = 3, masking == "mask"
    q, k, v, visible, expected = problem(rng, dtype, queries, width, masking)
    out = poisoned(q.shape, dtype)
    slots = dict(enumerate([q, k, v, out, SHARING, KEYS, *strides(k)[1:3], *strides(v)[1:3], width**-0.5]))
    if has_mask:
        slots |= {"bmask": visible, "mask_kv_seq_stride": 1, "mask_q_seq_stride": KEYS}
        slots |= {"mask_head_stride": queries * KEYS}
    constants = dict.fromkeys(["query_transposed", "float_mask", "has_sinks"], False)
    constants |= {"has_mask": has_mask, "bool_mask": has_mask, "do_causal": masking == "causal", "window_size": 0}
    entry(bindings=slots, constants=constants, groups=(HEADS, queries), group_size=1024)
    assert_close(out, expected, SLACK)


CASES = [
    case("steel_attention_nax", "attention_nax_half", tiled, HALF, 64, 32, "mask", True),
    case("steel_attention", "attention_float", tiled, FLOAT, 64, 32, "causal"),
    case("steel_attention", "attention_half", tiled, HALF, 64, 32, "mask"),
    case("steel_attention", "attention_bfloat", tiled, BFLOAT, 128, 16, "none"),
    case("sdpa_vector", "sdpa_vector_float", by_vectors, FLOAT, 64, "causal"),
    case("sdpa_vector", "sdpa_vector_half", by_vectors, HALF, 128, "mask"),
    case("sdpa_vector", "sdpa_vector_bfloat", by_vectors, BFLOAT, 96, "none"),
]
