import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anymetal as am
from anymetal.ops.formats import BY_NAME

NARROW = ("half", "bfloat", "fp8_e4m3", "fp8_e5m2", "fp4_e2m1")
FP4 = ml_dtypes.float4_e2m1fn


def every_code(format):
    bits, dtype = BY_NAME[format].bits, BY_NAME[format].dtype
    return np.arange(1 << bits, dtype=f"u{dtype.itemsize}").view(dtype).reshape(2, -1)


def cast(x, dtype):
    with np.errstate(all="ignore"):
        return x.astype(dtype)


def assert_same_codes(result, expected):
    """Only a NaN's payload may differ."""
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    is_nan, words = np.isnan(cast(expected, "f")), f"u{expected.itemsize}"
    np.testing.assert_array_equal(np.isnan(cast(result, "f")), is_nan)
    np.testing.assert_array_equal(result.view(words)[~is_nan], expected.view(words)[~is_nan])


@pytest.mark.parametrize("format", NARROW)
def test_every_code_and_every_tie_rounds_as_in_ml_dtypes(device, format):
    exact = np.unique(np.abs(cast(every_code(format), float)))
    exact = exact[np.isfinite(exact)]
    edges = np.append(exact, 2 * exact[-1] - exact[-2])  # The last tie is the one that overflows.
    points = cast(np.append(edges, (edges[:-1] + edges[1:]) / 2), "f")
    around = (points.view(np.uint32)[:, None] + np.uint32([0, 1, 2**32 - 1])).view("f")
    x = np.concatenate([around.reshape(-1), np.float32([np.inf, np.nan, 3.4e38, 1e-45, 1e-38])])
    x = np.stack([x, -x])
    result, expected = am.ops.pack(x, format, device=device).numpy(), cast(x, BY_NAME[format].dtype)
    assert_same_codes(result, expected)
    assert result.itemsize > 1 or result.tobytes() == expected.tobytes()


@pytest.mark.parametrize("format", NARROW)
def test_every_code_widens_exactly(device, format):
    codes = every_code(format)
    packed = am.ops.pack(codes, codes.dtype, device=device)
    assert packed.format == format and packed.numpy().tobytes() == codes.tobytes()
    assert_same_codes(am.ops.pack(packed, "float").numpy(), cast(codes, "f"))


@given(st.integers(0, 9), st.integers(0, 700), st.integers(0, 2**32))
def test_any_floats_at_any_size(device, rows, columns, seed):
    rng = np.random.default_rng(seed)
    x = cast(rng.standard_normal((columns, rows)) * 2.0 ** rng.integers(-12, 11, (columns, rows)), "f").T
    for format in ("fp8_e4m3", "fp4_e2m1"):
        packed = am.ops.pack(x, format, device=device)
        assert packed.row_bytes % (256 if format == "fp4_e2m1" else 128) == 0
        assert_same_codes(packed.numpy(), cast(x, BY_NAME[format].dtype))


def test_fp4_has_the_even_element_in_the_low_nibble_and_zeros_for_padding(device):
    packed = am.ops.pack(np.float32([[0.5, -6, 1]]), "fp4_e2m1", device=device)
    assert packed._data.numpy().tolist() == [0xF1, 0x02] + [0] * 254


def test_views_share_memory(device):
    x = np.random.default_rng(0).standard_normal((9, 1101), "f")
    for format, left in (("half", 3), ("fp8_e4m3", 128), ("fp4_e2m1", 512)):
        packed, expected = am.ops.pack(x, format, device=device), x.astype(BY_NAME[format].dtype)
        for index in (np.s_[2:7, left : left + 64], np.s_[-1:, left:], np.s_[3:3]):
            assert_same_codes(packed[index].numpy(), expected[index])
        inner = packed[1:, left:][2:4, left:]
        assert inner._data._owner is packed._data._owner
        assert_same_codes(inner.numpy(), expected[3:5, 2 * left :])


@pytest.mark.parametrize("axis", [0, 1])
def test_mxfp4_follows_the_microscaling_rule(device, axis):
    rng = np.random.default_rng(axis)
    blocks = rng.standard_normal((5, 3, 32)) * 2.0 ** rng.integers(-100, 100, (5, 3, 1))
    blocks[:, 2, 7:], blocks[0, 0] = 0, 0
    blocks = blocks.astype("f").astype(float)
    powers = 2 ** np.floor(np.log2(np.maximum(np.abs(blocks).max(-1, keepdims=True) / 4, 2.0**-127)))
    expected = (blocks / powers).astype(FP4).astype(float) * powers
    blocks[1, 1, 5], expected[1, 1] = np.inf, np.nan
    x, expected = (np.moveaxis(y.reshape(5, 96)[:, :71].astype("f"), 1, axis) for y in (blocks, expected))

    packed = am.ops.pack(x, "mxfp4", axis=axis, device=device)
    np.testing.assert_array_equal(packed.numpy(), expected)
    np.testing.assert_array_equal(am.ops.pack(packed, "float").numpy(), expected)
    np.testing.assert_array_equal(packed[32 if axis == 0 else 2 :].numpy(), expected[32 if axis == 0 else 2 :])
    elements, scales = packed.split()
    again = am.ops.pack(elements, "mxfp4", axis=axis, scales=scales, device=device)
    np.testing.assert_array_equal(again.numpy(), expected)


def test_what_is_refused(cpu):
    x = np.ones((64, 1024), "f")
    fp8, fp4 = (am.ops.pack(x, format, device=cpu) for format in ("fp8_e4m3", "fp4_e2m1"))
    scaled = am.ops.pack(x, "mxfp4", axis=0, device=cpu)
    for call, message in [
        (lambda: fp8[:, 64:], "origin must be a multiple of 128 bytes"),
        (lambda: fp4[:, 256:], "origin must be a multiple of 256 bytes, so its first column one of 512"),
        (lambda: fp8[:, :40], r"\[0:64, 0:40\] of fp8_e4m3\[64, 1024\]: its inner extent must be a multiple of 32"),
        (lambda: scaled[8:], "first row must be a multiple of 32"),
        (lambda: fp8[:65], "must lie inside its matrix"),
        (lambda: fp8[::2], "slices with no step"),
        (lambda: fp8[3], "slices with no step"),
        (lambda: fp8.split(), "has no scales"),
        (lambda: am.ops.pack(x, "fp8"), "unknown format 'fp8'"),
        (lambda: am.ops.pack(x.astype(float), "half"), "x is float64, and must be one of float32"),
        (lambda: am.ops.pack(x[0], "half"), "x must be a matrix"),
        (lambda: am.ops.pack(x, "mxfp4"), "mxfp4 needs the axis of K"),
        (lambda: am.ops.pack(x, "half", axis=0), "axis and scales are for the format 'mxfp4'"),
        (lambda: am.ops.pack(x, "mxfp4", axis=0, scales=x), r"scales must be float8_e8m0fnu\[2, 1024\]"),
        (lambda: am.ops.reduce(fp8), "x is a packed matrix"),
    ]:
        with pytest.raises(am.LaunchError, match=message):
            call()
