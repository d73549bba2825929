"""What every check needs in order to stand in for ggml's host code."""

import functools
import zlib

import ml_dtypes
import numpy as np

import anymetal as am
from conformance import corpus

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
# For a result stored in each type: a few float32 operations, or one rounding to the narrow type.
TOLERANCES = {"f32": 1e-5, "f16": 1e-3, "bf16": 8e-3}
REDUCTION_BYTES = 128  # One float for each SIMD group.


def case(family, name, check, *options, quick=False, **named):
    """`check` gets the device, the entry point's name, a generator seeded by that name, and the options."""
    name = f"kernel_{name}"

    def run(device):
        check(device, name, np.random.default_rng(zlib.crc32(name.encode())), *options, **named)

    return corpus.Case("ggml", family, name, run, quick)


def library(device, file, sources=corpus.ggml):
    return _library(device, file, sources, bool(device._checks_by_default))


@functools.cache
def _library(device, file, find_sources, _is_checked):
    sources = find_sources()
    return am.load(
        sources.kernels / f"{file}.metal", device, defines=sources.defines, include_dirs=sources.include_dirs
    )


def bind(kernel, fields, *buffers, groups, group_size, shared=0):
    """A launch, ready to call. ggml's structs share their field names, so each takes its own from `fields`."""
    args = {field.name: fields[field.name] for field in kernel.parameters[0].type.pointee.fields}
    declared = any(parameter.kind == "threadgroup" for parameter in kernel.parameters)
    memory = {"threadgroup_memory": {0: shared}} if declared else {}
    return functools.partial(kernel, args, *buffers, groups=groups, group_size=group_size, **memory)


def launch(kernel, fields, *buffers, **grid):
    bind(kernel, fields, *buffers, **grid)()


def extents(shape):
    """ggml counts four axes, from the innermost."""
    return (*shape[::-1], 1, 1, 1)[:4]


def layout(source, array):
    """The extents (`ne`) and byte strides (`nb`) of a contiguous operand; `source` is "" for the result."""
    fields, stride = {}, array.itemsize
    for axis, extent in enumerate(extents(array.shape)):
        fields |= {f"ne{source}{axis}": extent, f"nb{source}{axis}": stride}
        stride *= extent
    return fields


def row_groups(array):
    """A grid with one threadgroup for each row."""
    return extents(array.shape)[1:]


def ceil_div(count, size):
    return -(-count // size)


def normal(rng, shape, kind="f32"):
    return rng.standard_normal(shape).astype(FLOATS[kind])


def wide(array):
    return array.astype(np.float64)


def poisoned(shape, dtype=np.float32):
    """All bits set: NaN in a float, and -1 in an index."""
    array = np.empty(shape, dtype)
    array.view(np.uint8)[...] = 0xFF
    return array


def assert_close(actual, expected, tolerance):
    """The error is relative to each value plus the typical one, since sums cancel."""
    assert np.isfinite(expected).all() and expected.any(), "the reference is degenerate"
    typical = np.sqrt(np.mean(np.square(expected)))
    np.testing.assert_allclose(wide(actual), expected, rtol=tolerance, atol=tolerance * typical, equal_nan=False)
