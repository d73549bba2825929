"""Matrix products on `simdgroup_matrix`, with float and quantised weights."""

from conformance.ggml.host import FLOATS, assert_close, case, ceil_div, launch, library
from conformance.ggml.matvec import operands
from conformance.ggml.tensors import QUANTISED

TILE_ROWS, TILE_VECTORS = 64, 32


def check(device, name, rng, kind, x_kind, rows=70, columns=512, vectors=37):
    weights, x, out, fields, expected = operands(rng, kind, rows, columns, vectors, x_kind)
    ragged = bool(rows % TILE_ROWS or vectors % TILE_VECTORS)
    constants = {"bc_inp": bool(columns % 32), "bc_out": ragged} | {k: fields[k] for k in ("ne12", "ne13", "r2", "r3")}
    kernel = library(device, "mul_mm").kernel(name, {f"FC_mul_mm_{key}": value for key, value in constants.items()})
    groups = ceil_div(vectors, TILE_VECTORS), ceil_div(rows, TILE_ROWS), len(x)
    launch(kernel, fields, weights, x, out, groups=groups, group_size=(32, 4), shared=8192 if ragged else 6144)
    # Operands are rounded to 16 bits on their way into the tiles, unless they already have that type.
    assert_close(out, expected, 2e-5 if kind == x_kind != "f32" else 1e-2 if kind == "bf16" else 2e-3)


CASES = [
    *(case("mat-mul", f"mul_mm_{kind}_f32", check, kind, "f32", quick=kind == "q4_0") for kind in QUANTISED),
    *(case("mat-mul", f"mul_mm_{kind}_f32", check, kind, "f32", columns=100) for kind in FLOATS),
    # Whole tiles are stored straight to device memory.
    *(
        case("mat-mul", f"mul_mm_{kind}_{x_kind}", check, kind, x_kind, rows=128, columns=256, vectors=64)
        for kind, x_kind in (("f16", "f16"), ("bf16", "bf16"), ("q8_0", "f16"))
    ),
]
