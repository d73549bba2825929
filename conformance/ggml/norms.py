"""RMS, layer, L2 and group normalisation."""

import numpy as np

from conformance.ggml import host
from conformance.ggml.host import assert_close, case, launch, layout, library, normal, poisoned, row_groups, wide

EPSILON = 0.01  # Large enough that leaving it out shows.
GROUP = {"group_size": 96, "shared": host.REDUCTION_BYTES}


def standardised(x, axes, centre):
    x = wide(x) - centre * wide(x).mean(axes, keepdims=True)
    return x / np.sqrt(np.square(x).mean(axes, keepdims=True) + EPSILON)


def rows(rng, width):
    return normal(rng, (2, 3, 5, 203 * width)) + np.float32(0.5)


def check_norm(device, name, rng, width):
    x = rows(rng, width)
    gain, bias, out = normal(rng, x.shape[-1:]), normal(rng, x.shape[-2:]), poisoned(x.shape)
    fields = layout(0, x) | layout("", out) | {"ne00_t": x.shape[-1] // width, "eps": EPSILON, "scale": 1.0}
    for axis in (1, 2, 3):
        for key in ("ne", "nb"):
            fields[f"{key}f{axis}"] = [layout("", operand)[f"{key}{axis}"] for operand in (x, gain, bias)]
    kernel = library(device, "norm").kernel(name, {"FC_norm_use_scale": False})
    launch(kernel, fields, x, gain, bias, out, groups=row_groups(x), **GROUP)
    expected = standardised(x, -1, centre="rms" not in name)
    assert_close(out, expected * (gain if "_mul" in name else 1) + (bias if "_add" in name else 0), 1e-5)


def check_l2(device, name, rng, width):
    x = rows(rng, width)
    x[0, 1, 2] *= 1e-5  # Here epsilon is the divisor.
    out = poisoned(x.shape)
    fields = layout(0, x) | layout("", out) | {"ne00": x.shape[-1] // width, "eps": EPSILON}
    launch(library(device, "norm")[name], fields, x, out, groups=row_groups(x), **GROUP)
    assert_close(out, x / np.maximum(np.linalg.norm(wide(x), axis=-1, keepdims=True), EPSILON), 1e-5)


def check_group(device, name, rng):
    x = normal(rng, (2, 8, 7, 13)) + np.float32(0.5)
    expected = np.concatenate([standardised(part, (1, 2, 3), True) for part in np.split(x, [3, 6], 1)], 1)
    for flat in (True, False):
        out = poisoned(x.shape)
        kernel = library(device, "norm").kernel(name, {"FC_group_norm_flat": flat})
        fields = layout(0, x) | layout("", out) | {"ngrp": 3, "eps": EPSILON}
        # One SIMD group, as in ggml: with more, the kernel's two reductions race for their shared memory.
        launch(kernel, fields, x, out, groups=(3, 1, 2), group_size=32, shared=host.REDUCTION_BYTES)
        assert_close(out, expected, 1e-5)


CASES = [
    *(
        case("norm", f"{op}{fused}_f32{suffix}", check_norm, width, quick=(op, fused, width) == ("rms_norm", "_mul", 4))
        for op in ("rms_norm", "norm")
        for fused in ("", "_mul", "_mul_add")
        for suffix, width in (("", 1), ("_4", 4))
    ),
    case("norm", "l2_norm_f32_f32", check_l2, 1),
    case("norm", "l2_norm_f32_f32_4", check_l2, 4),
    case("norm", "group_norm_f32", check_group),
]
