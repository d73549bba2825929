"""Row gathers, which dequantise, and copies, which convert or quantise."""

import gguf
import numpy as np

from conformance.ggml.host import FLOATS, assert_close, case, launch, layout, library, normal, poisoned
from conformance.ggml.tensors import QUANTISED, Tensor, block_size, gguf_type, random_tensor


def check_get_rows(device, name, rng, kind):
    table, indices = random_tensor(rng, (2, 9, 768), kind), rng.integers(0, 9, (2, 5), np.int32)
    out = poisoned((2, 5, 768))
    threads = 768 if kind in FLOATS else 768 // 16
    fields = table.layout(0) | layout(1, indices) | layout("", out) | {"ne00t": threads}
    launch(library(device, "quantize")[name], fields, table.data, indices, out, groups=(5, 2), group_size=threads)
    assert_close(out, np.take_along_axis(table.values, indices[..., None], 1), 1e-6)


def _copy(device, name, x, out, out_fields, units):
    fields = layout(0, x) | out_fields | {"nk0": units}
    launch(library(device, "quantize")[name], fields, x, out, groups=x.shape[-2::-1], group_size=units)


def check_convert(device, name, rng, source, target):
    x = normal(rng, (2, 3, 5, 77), source)
    out = poisoned(x.shape, FLOATS[target])
    _copy(device, name, x, out, layout("", out), 77)
    assert out.tobytes() == x.astype(out.dtype).tobytes(), f"not the nearest {target} values"


def check_quantise(device, name, rng, kind):
    x = normal(rng, (2, 3, 5, 7 * 32))
    expected = gguf.quantize(x, gguf_type(kind))
    out = poisoned(expected.shape, np.uint8)
    _copy(device, name, x, out, Tensor(out, x, block_size(kind)[1]).layout(""), 7)
    # Fast math may round either way at a tie, so blocks that a few ulps would change are left out.
    nudged = (x * rng.uniform(1 - 1e-6, 1 + 1e-6, (16, *x.shape))).astype(np.float32)
    blocks = (-1, block_size(kind)[1])
    stable = (gguf.quantize(nudged, gguf_type(kind)) == expected).all(0).reshape(blocks).all(1)
    assert stable.mean() > 0.9, "the reference is degenerate"
    np.testing.assert_array_equal(out.reshape(blocks)[stable], expected.reshape(blocks)[stable])


CASES = [
    *(case("get rows", f"get_rows_{kind}", check_get_rows, kind) for kind in (*FLOATS, *QUANTISED)),
    *(
        case("copy", f"cpy_{source}_{target}", check_convert, source, target)
        for source, target in (("f32", "f16"), ("f32", "bf16"), ("f16", "f32"), ("bf16", "f32"))
    ),
    *(case("copy", f"cpy_f32_{kind}", check_quantise, kind) for kind in ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0")),
]
