"""Operands and float64 results for the tests of narrow products, and which cases each device runs."""

import os
import sys

import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from anymetal.ops.formats import BY_NAME
from anymetal.ops.products.routes import routes_for
from anymetal.ops.products.samples import parse
from tests.support.kernels import poisoned

PAIRS = (
    *("half", "bfloat", "fp8_e4m3", "fp8_e5m2", "fp4_e2m1", "mxfp4", "fp4_e2m1,mxfp4", "mxfp4,fp4_e2m1"),
    *("half,fp8_e4m3", "half,fp8_e5m2", "half,fp4_e2m1", "half,mxfp4"),
)
KERNEL_ROUTES = ("plain", "skinny", "tensor", "restaged")
FUSED = "fp8_e4m3:bias,gelu"

# A kernel takes a second or two to compile. So a GPU runs every case, and the CPU and the Metal double only those
# of these kernels, unless EVERY_PRODUCT=1.
_COMPILED = {
    ("cpu", "plain"): {"fp8_e4m3", "mxfp4", FUSED},
    ("cpu", "skinny"): {*PAIRS, FUSED} - {"half"},
    ("cpu", "tensor"): {"half", "fp8_e4m3", "half,fp4_e2m1", FUSED},
    ("cpu", "restaged"): {"fp8_e4m3", "half,fp4_e2m1"},
    ("metal", "plain"): {"fp8_e4m3"},
    ("metal", "skinny"): {"half,mxfp4"},
}


def cases(*descriptions, routes=(*KERNEL_ROUTES, "blas")):
    """Parametrises a test by `device`, `description` (as `anymetal routes` takes it) and `route`."""
    chosen = [
        (device, description, route)
        for device in ("cpu", "cuda", "metal")
        for description in descriptions
        for route in routes
        if _is_run(device, description, route)
    ]
    return pytest.mark.parametrize(("device", "description", "route"), chosen, indirect=["device"], scope="function")


def _is_run(device, description, route):
    product, kernel = parse((1, 1, 1), description), route.removesuffix("+pass")
    if route == "blas":
        return device == "cpu"
    if (product.a.is_scaled and kernel != "plain") or (product.b.is_scaled and kernel in ("tensor", "restaged")):
        return False
    if kernel == "restaged" and product.b.bits > 8:
        return False
    if device == "cuda" or (device, sys.platform) == ("metal", "darwin") or os.environ.get("EVERY_PRODUCT"):
        return True
    return (description if route == kernel else description.partition(":")[0]) in _COMPILED.get((device, kernel), ())


def random_operand(device, rng, format, shape, axis):
    """What matmul takes, and its values in float64. The host does the rounding, so the packer is not trusted."""
    elements = (2 * rng.standard_normal(shape)).astype(BY_NAME[format].dtype)
    if format != "mxfp4":
        return elements, elements.astype(float)
    powers = 2.0 ** rng.integers(-3, 4, [-(-size // 32) if at == axis else size for at, size in enumerate(shape)])
    packed = am.ops.pack(elements, format, axis=axis, scales=powers.astype(ml_dtypes.float8_e8m0fnu), device=device)
    return packed, elements.astype(float) * np.repeat(powers, 32, axis)[: shape[0], : shape[1]]


def activated(v, act):
    if act == "gelu":
        return v / 2 * (1 + np.tanh(np.clip(0.79788456 * (v + 0.044715 * v**3), -20, 20)))
    if act == "silu":
        return v / (1 + np.exp(np.minimum(-v, 700)))
    return np.maximum(v, 0) if act == "relu" else v


def skip_without(device, product, route):
    if route.startswith("tensor") and route not in routes_for(device, product):
        pytest.skip(f"{device} has no Metal 4 tensors")


def check_random_product(device, description, route, shape, seed=0):
    """Into a poisoned output, with a guard row on each side."""
    product, rng, (m, n, k) = parse(shape, description), np.random.default_rng(seed), shape
    skip_without(device, product, route)
    a, left = random_operand(device, rng, product.a.name, (m, k), 1)
    b, right = random_operand(device, rng, product.b.name, (k, n), 0)
    bias = 10 * rng.standard_normal(n, np.float32) if product.has_bias else None
    whole = device.buffer(poisoned((m + 2, n)))
    am.ops.matmul(a, b, bias, product.act, whole[1:-1], fast_fp8=product.is_fast, route=route)
    sums = left @ right + (0 if bias is None else bias)
    share = 2e-3 if product.is_fast else 2e-5 if product.has_epilogue else 4e-6
    # Tensor cores truncate at each step, so their error grows with K.
    tolerance = share * max(k / 256, 1) * (np.abs(sums).max(initial=0) + 1)
    what = f"{product.key} by {route} on {device}"
    assert_block(whole.numpy(), np.s_[1:-1], activated(sums, product.act), tolerance, what)


def assert_block(whole, index, expected, tolerance, what):
    """`whole[index]` is the result, and the rest is still poisoned. A failure says where, and how."""
    result, is_poison = whole[index], whole.view(np.uint32) == 0xFFFFFFFF
    if (is_wrong := ~(np.abs(result - expected) <= tolerance)).any():
        rows, columns = np.nonzero(is_wrong)
        first = (int(rows[0]), int(columns[0]))
        pytest.fail(
            f"{what}: {len(rows)} of {result.size} elements are wrong, in rows {_listed(rows)} and columns "
            f"{_listed(columns)}. {is_poison[index].sum()} were never written, and {np.isnan(result).sum()} are NaN. "
            f"{list(first)} is {result[first]}, not {expected[first]}. The largest finite error is "
            f"{np.nan_to_num(np.abs(result - expected), posinf=0).max():.3g}, "
            f"and the tolerance {np.broadcast_to(tolerance, result.shape)[first]:.3g}."
        )
    is_poison[index] = True
    rows, columns = np.nonzero(~is_poison)
    assert not len(rows), f"{what} wrote outside {index}, to rows {_listed(rows)} and columns {_listed(columns)}"


def _listed(numbers):
    distinct = np.unique(numbers).tolist()
    return str(distinct) if len(distinct) <= 10 else f"{distinct[:8]} ... {distinct[-1]} ({len(distinct)} in all)"
