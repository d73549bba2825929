"""Unary and binary operations, a gated activation, and sums."""

import math

import numpy as np

from conformance.ggml import host
from conformance.ggml.host import TOLERANCES, assert_close, case, launch, layout, library, normal, poisoned, wide

PARAMETERS = {"slope": 0.1, "scale": 1.5, "bias": -0.25, "val": 0.0, "min": -0.5, "max": 0.75}


def silu(x):
    return x / (1 + np.exp(-x))


# By ggml's operation number.
UNARY = {
    10: lambda x: PARAMETERS["scale"] * x + PARAMETERS["bias"],
    12: lambda x: x.clip(PARAMETERS["min"], PARAMETERS["max"]),
    15: np.sin,
    18: lambda x: np.where(x > 0, x, PARAMETERS["slope"] * x),
    100: np.tanh,
    103: lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
    104: lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / np.sqrt(2))),
    106: silu,
    107: lambda x: np.where(x > 0, x, np.expm1(x)),
    110: np.sign,
    115: lambda x: np.logaddexp(0, x),
    117: np.floor,
}
BINARY = (np.add, np.subtract, np.multiply, np.divide)


def check_unary(device, name, rng, kind, width, operations):
    x = normal(rng, (2, 3, 5, 45 * width), kind)
    fields = layout(0, x) | layout("", x) | PARAMETERS | {"ne00": 45, "ne0": 45}
    for operation in operations:
        out = poisoned(x.shape, x.dtype)
        kernel = library(device, "unary").kernel(name, {"FC_unary_op": operation, "FC_unary_cnt": False})
        launch(kernel, fields, x, out, groups=(2 * 5, 3, 2), group_size=32)
        assert_close(out, UNARY[operation](wide(x)), TOLERANCES[kind])


def check_binary(device, name, rng, kind, width):
    x = normal(rng, (2, 3, 4, 45 * width), kind)
    y = rng.uniform(0.5, 2, (1, 3, 2, 15 * width)).astype(x.dtype)
    fields = layout(0, x) | layout(1, y) | layout("", x) | {"ne00": 45, "ne10": 15, "ne0": 45, "offs": 0, "o1": [0] * 8}
    for operation, reference in enumerate(BINARY):
        out = poisoned(x.shape, x.dtype)
        constants = {"FC_bin_op": operation, "FC_bin_f": 1, "FC_bin_rb": False, "FC_bin_cb": True}
        kernel = library(device, "binbcast").kernel(name, constants)
        launch(kernel, fields, x, y, out, groups=host.row_groups(x), group_size=32)
        assert_close(out, reference(wide(x), np.tile(wide(y), (2, 1, 2, 3))), TOLERANCES[kind])


def check_swiglu(device, name, rng, kind):
    x = normal(rng, (5, 2 * 77), kind)
    out = poisoned((5, 77), x.dtype)
    fields = layout(0, x) | layout(1, x) | layout("", out) | {"i00": 0, "i10": 77, "alpha": 0.0, "limit": 0.0}
    launch(library(device, "unary")[name], fields, x, x, out, groups=(2, 5), group_size=32)
    assert_close(out, silu(wide(x[:, :77])) * x[:, 77:], TOLERANCES[kind])


def check_sum(device, name, rng):
    x, out = rng.random(1001, np.float32), poisoned(1)
    grid = {"groups": 1, "group_size": 160, "shared": host.REDUCTION_BYTES}
    launch(library(device, "reduce")[name], {"np": x.size}, x, out, **grid)
    assert_close(out, wide(x).sum(keepdims=True), 1e-6)


CASES = [
    case("elementwise", "unary_f32_f32_4", check_unary, "f32", 4, tuple(UNARY)),
    case("elementwise", "unary_f32_f32", check_unary, "f32", 1, (104, 107, 115)),
    case("elementwise", "unary_f16_f16_4", check_unary, "f16", 4, (103, 110)),
    case("elementwise", "unary_bf16_bf16_4", check_unary, "bf16", 4, (106,)),
    case("elementwise", "bin_fuse_f32_f32_f32", check_binary, "f32", 1),
    case("elementwise", "bin_fuse_f16_f16_f16_4", check_binary, "f16", 4),
    case("elementwise", "swiglu_f32", check_swiglu, "f32"),
    case("elementwise", "swiglu_f16", check_swiglu, "f16"),
    case("elementwise", "op_sum_f32", check_sum),
]
