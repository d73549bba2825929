"""Batched matrix products, unrolled loops and reads that cannot race lose neither a value nor a finding."""

import warnings

import numpy as np
import pytest

import anymetal as am
from tests.support.kernels import build

# c = 3 a b, in two rounds, for a of 16 x 32 and b of 32 x 16. Both SIMD groups compute it, and the first stores it.
SOURCE = """kernel void tiles(device const half* a, device const half* b, device float* c, constant int& rounds,
                  uint t [[thread_index_in_threadgroup]]) {
    threadgroup half left[16 * 32], right[32 * 16];
    simdgroup_half8x8 rows[2], columns[2];
    simdgroup_float8x8 sums[4];
    for (short i = 0; i < 4; i++) sums[i] = simdgroup_float8x8(0);
    for (int round = 0; round < rounds; round++) {
        for (uint i = t; i < 512; i += 64) left[i] = a[i] * half(round + 1), right[i] = b[i];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (short k = 0; k < 4; k++) {
            simdgroup_barrier(mem_flags::mem_none);
            for (short i = 0; i < 2; i++) simdgroup_load(rows[i], left + 256 * i + 8 * k, 32);
            for (short i = 0; i < 2; i++) simdgroup_load(columns[i], right + 128 * k + 8 * i, 16);
            for (short i = 0; i < 4; i++) simdgroup_multiply_accumulate(sums[i], rows[i / 2], columns[i % 2], sums[i]);
        }
        /* the end */ threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    if (t < 32) for (short i = 0; i < 4; i++) simdgroup_store(sums[i], c + 128 * (i / 2) + 8 * (i % 2), 16);
}
"""
# The text to change, its replacement, and the kind and a part of the line of the finding.
FAULTS = [
    ("i < 4; i++) sums[i] =", "i < 3; i++) sums[i] =", "uninitialized", "sums[4]"),
    ("i < 2; i++) simdgroup_load(rows", "i < 1; i++) simdgroup_load(rows", "uninitialized", "rows[2]"),
    ("i < 512", "i < 511", "uninitialized", "simdgroup_load(rows"),
    ("rows[i / 2]", "rows[i / 2 + 1]", "out-of-bounds", "rows[i / 2 + 1]"),
    ("128 * k + 8 * i", "128 * k + 8 * i + 1", "out-of-bounds", "simdgroup_load(columns"),
    ("256 * i + 8 * k", "uchar(256 * i + 8 * k)", "index-overflow", "simdgroup_load(rows"),
    ("/* the end */", "//", "race", "simdgroup_load(rows"),
    ("/* the end */", "threadgroup_barrier(mem_flags::mem_none); //", "unfenced-barrier", "left[i] = a[i]"),
    ("/* the end */", "if (t < 32)", "barrier-divergence", "threadgroup_barrier"),
    ("short i = 0; i < 4; i++) sums[i] =", "char i = 0; i < 130; i++) sums[i & 3] =", "hang", "i < 130"),
]
A, B = (np.random.default_rng(0).integers(-8, 9, shape).astype(np.float16) for shape in ((16, 32), (32, 16)))
PRODUCT = A.astype(float) @ B.astype(float)


def run(source):
    kernel, c = build("cpu", source, check=am.Checks(max_steps=100_000)).tiles, np.full((16, 16), np.nan, np.float32)
    with warnings.catch_warnings(action="ignore"):
        try:
            return c, kernel(A, B, c, 2, groups=1, group_size=64).findings
        except am.KernelFault as fault:
            return c, fault.findings


def test_a_batch_of_chained_products_is_right():
    c, findings = run(SOURCE)
    assert findings == [] and (c == 3 * PRODUCT).all()


def test_a_product_may_be_changed_or_be_an_operand_before_the_next():
    more = """simdgroup_float8x8 twice;
        simdgroup_multiply(twice, simdgroup_float8x8(2), sums[0]);
        simdgroup_multiply_accumulate(sums[0], simdgroup_float8x8(1), twice, twice);
        sums[0].thread_elements() += 1;
        simdgroup_multiply_accumulate(sums[0], simdgroup_float8x8(0), sums[1], sums[0]);
        if (t < 32)"""
    c, findings = run(SOURCE.replace("if (t < 32)", more))
    expected = 3 * PRODUCT
    expected[:8, :8] = 4 * expected[:8, :8] + 1
    assert findings == [] and (c == expected).all()


@pytest.mark.parametrize(("right", "wrong", "kind", "line"), FAULTS)
def test_a_fault_is_found_on_its_line(right, wrong, kind, line):
    assert SOURCE.count(right) == 1
    findings = run(SOURCE.replace(right, wrong))[1]
    assert any(found.kind == kind and line in found.source for found in findings), findings
