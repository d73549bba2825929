"""Softmax, plain and with a mask, ALiBi slopes and attention sinks."""

import numpy as np

from conformance.ggml import host
from conformance.ggml.host import case, launch, layout, library, normal, poisoned, row_groups, wide


def softmax(scores, sinks=None):
    """Over the last axis of (..., head, row, column). A sink is one more logit, whose share is dropped."""
    weights = np.exp(scores)
    return weights / (weights.sum(-1, keepdims=True) + (0 if sinks is None else np.exp(wide(sinks))[:, None, None]))


def alibi(heads, max_bias):
    """The kernel's fields, and each head's slope."""
    power = 1 << (heads.bit_length() - 1)
    steps = np.concatenate([np.arange(1, power + 1), np.arange(heads - power) + 0.5])
    ratio = 2 ** (-max_bias / power)
    fields = {"max_bias": max_bias, "m0": ratio, "m1": ratio**0.5, "n_head_log2": power}
    return fields, (ratio**steps)[:, None, None]


def check(device, name, rng, mask_kind, columns):
    x, sinks = 3 * normal(rng, (2, 6, 5, columns)), 3 * normal(rng, 6)
    mask = normal(rng, (2, 1, 5, columns), mask_kind)
    mask[rng.random(mask.shape) < 0.3] = -np.inf
    bias, slopes = alibi(6, 8.0)
    fields = layout(0, x) | layout(1, mask) | layout("", x) | bias | {"scale": 0.5}
    # The kernel takes an operand as absent when it has the address of the input.
    for extras, group_size, expected in (
        ((mask, sinks), 128, softmax(0.5 * wide(x) + slopes * mask, sinks)),
        ((x, x), 32, softmax(0.5 * wide(x))),
    ):
        out = poisoned(x.shape)
        grid = {"groups": row_groups(x), "group_size": group_size, "shared": host.REDUCTION_BYTES}
        launch(library(device, "softmax")[name], fields, x, *extras, out, **grid)
        np.testing.assert_allclose(out, expected, rtol=2e-5)


CASES = [
    case("softmax", "soft_max_f32", check, "f32", 301),
    case("softmax", "soft_max_f16", check, "f16", 301),
    case("softmax", "soft_max_f32_4", check, "f32", 604),
    case("softmax", "soft_max_f16_4", check, "f16", 604, quick=True),
]
