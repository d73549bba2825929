"""im2col, and direct, tiled, depthwise and transposed convolutions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from conformance.ggml.host import FLOATS, assert_close, case, ceil_div, launch, layout, library, normal, poisoned, wide

N, IC, IH, IW, KH, KW = 2, 5, 11, 14, 3, 4
# Stride, padding and dilation differ between the axes, so that a swap shows. Axis 0 is the width.
GEOMETRY = {"s0": 2, "s1": 1, "p0": 2, "p1": 1, "d0": 1, "d1": 2}
SIZES = {"N": N, "IC": IC, "IH": IH, "IW": IW, "KH": KH, "KW": KW}


def patches(x):
    """Indexed by image, output row, output column, channel, kernel row and kernel column."""
    s0, s1, p0, p1, d0, d1 = GEOMETRY.values()
    padded = np.pad(wide(x), ((0, 0), (0, 0), (p1, p1), (p0, p0)))
    windows = sliding_window_view(padded, (d1 * (KH - 1) + 1, d0 * (KW - 1) + 1), (2, 3))
    return windows[:, :, ::s1, ::s0, ::d1, ::d0].transpose(0, 2, 3, 1, 4, 5)


def conv_fields(weights, x, out):
    _, channels, height, width = out.shape
    sizes = {"OC": channels, "C": channels, "OH": height, "OW": width, "nk": IC * KH * KW}
    return layout(0, weights) | layout(1, x) | layout("", out) | GEOMETRY | SIZES | sizes


def check_im2col(device, name, rng, kind):
    x = normal(rng, (N, IC, IH, IW))
    expected = patches(x).astype(FLOATS[kind])
    out, (height, width) = poisoned(expected.shape, expected.dtype), expected.shape[1:3]
    fields = GEOMETRY | SIZES | {"ofs0": IC * IH * IW, "ofs1": IH * IW, "CHW": IC * KH * KW, "KHW": KH * KW}
    across, group_size = (IC * KH * KW, N) if "_ext_" in name else (IC, (N, KH, KW))
    launch(library(device, "conv")[name], fields, x, out, groups=(across, height, width), group_size=group_size)
    np.testing.assert_array_equal(out, expected)


def check_conv(device, name, rng, kind, tile=None):
    # The tiled kernel multiplies in float16, so these values are exact in it.
    x = normal(rng, (N, IC, IH, IW), "f16").astype(np.float32)
    weights = normal(rng, (70, IC, KH, KW), "f16").astype(FLOATS[kind])
    expected = np.einsum("nyxcij,ocij->noyx", patches(x), wide(weights))
    out = poisoned(expected.shape)
    grid = {"groups": 7, "group_size": 256}
    if tile:
        groups = ceil_div(out.size // len(weights), tile[1]), ceil_div(len(weights), tile[0])
        grid = {"groups": groups, "group_size": 128, "shared": 4 * tile[0] * tile[1]}
    launch(library(device, "conv")[name], conv_fields(weights, x, out), weights, x, out, **grid)
    assert_close(out, expected, 1e-5)


def check_depthwise(device, name, rng, kind):
    x, weights = normal(rng, (N, IC, IH, IW)), normal(rng, (IC, KH, KW), kind)
    expected = np.einsum("nyxcij,cij->ncyx", patches(x), wide(weights))
    out, (height, width) = poisoned(expected.shape), expected.shape[2:]
    groups = (1, height, N * (width if "_tiled_" in name else IC))
    launch(library(device, "conv")[name], conv_fields(weights, x, out), weights, x, out, groups=groups, group_size=32)
    assert_close(out, expected, 1e-5)


def transposed(x, weights, stride):
    """Each input pixel adds a copy of the kernel to the output."""
    (images, _, height, width), (_, channels, rows, columns) = x.shape, weights.shape
    out = np.zeros((images, channels, stride * (height - 1) + rows, stride * (width - 1) + columns))
    for row, column in np.ndindex(height, width):
        window = out[..., stride * row : stride * row + rows, stride * column : stride * column + columns]
        window += np.einsum("nc,coij->noij", wide(x[..., row, column]), wide(weights))
    return out


def check_transpose_1d(device, name, rng, kind):
    x, weights = normal(rng, (1, IC, 1, 19)), normal(rng, (IC, 3, 1, 5), kind)
    expected = transposed(x, weights, 2)[0, :, 0]
    out = poisoned(expected.shape)
    fields = layout("", out) | {"IC": IC, "IL": 19, "K": 5, "s0": 2}
    launch(library(device, "conv")[name], fields, weights, x, out, groups=out.shape[::-1], group_size=1)
    assert_close(out, expected, 1e-5)


def check_transpose_2d(device, name, rng, kind):
    x, weights = normal(rng, (N, IC, IH, IW)), normal(rng, (IC, 3, KH, KW), kind)
    expected = transposed(x, weights, 2)
    out = poisoned(expected.shape)
    fields = layout("", out) | SIZES | {"OC": 3, "s0": 2}
    grid = {"groups": (out.shape[3], out.shape[2], N * 3), "group_size": (KW, KH), "shared": 4 * KW * KH}
    launch(library(device, "conv")[name], fields, weights, x, out, **grid)
    assert_close(out, expected, 1e-5)


CASES = [
    case("convolution", name.format(kind), check, kind, *options)
    for name, check, *options in (
        ("im2col_{}", check_im2col),
        ("im2col_ext_{}", check_im2col),
        ("conv_2d_{}_f32", check_conv),
        ("conv_2d_mm_{}_f32_64x32", check_conv, (64, 32)),
        ("conv_2d_mm_{}_f32_32x64", check_conv, (32, 64)),
        ("conv_2d_dw_{}_f32", check_depthwise),
        ("conv_2d_dw_tiled_{}_f32", check_depthwise),
        ("conv_transpose_1d_{}_f32", check_transpose_1d),
        ("conv_transpose_2d_{}_f32", check_transpose_2d),
    )
    for kind in ("f32", "f16")
]
