"""Argsort: the bitonic pass within a threadgroup, and the merge of sorted runs."""

import numpy as np

from conformance.ggml.host import case, ceil_div, launch, layout, library, poisoned, row_groups


def distinct(rng, shape):
    """Without ties there is one right answer."""
    return (rng.permutation(np.prod(shape)).reshape(shape) / 8 - 100).astype(np.float32)


def check_sort(device, name, rng, sign):
    x = distinct(rng, (2, 2, 3, 201))
    out = poisoned(x.shape, np.int32)
    fields = layout(0, x) | layout("", out) | {"top_k": 256}
    launch(library(device, "argsort")[name], fields, x, out, groups=row_groups(x), group_size=256, shared=4 * 256)
    np.testing.assert_array_equal(out, np.argsort(sign * x))


def check_merge(device, name, rng, sign):
    columns, run = 421, 128
    x = distinct(rng, (2, 2, 3, columns))

    def sorted_runs(length):
        starts = range(0, columns, length)
        return np.concatenate([at + np.argsort(sign * x[..., at : at + length]) for at in starts], -1).astype(np.int32)

    out = poisoned(x.shape, np.int32)
    fields = layout(0, x) | layout("", out) | {"top_k": columns, "len": run}
    groups = (3 * ceil_div(columns, 2 * run), 2, 2)
    launch(library(device, "argsort")[name], fields, x, sorted_runs(run), out, groups=groups, group_size=64)
    np.testing.assert_array_equal(out, sorted_runs(2 * run))


CASES = [
    case("argsort", "argsort_f32_i32_asc", check_sort, 1, quick=True),
    case("argsort", "argsort_f32_i32_desc", check_sort, -1),
    case("argsort", "argsort_merge_f32_i32_asc", check_merge, 1),
    case("argsort", "argsort_merge_f32_i32_desc", check_merge, -1),
]
