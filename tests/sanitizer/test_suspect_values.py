"""Values that are defined here and may differ on an Apple GPU. Each case is one line of one kernel."""

import warnings

import numpy as np
import pytest

import anymetal as am
from tests.support.kernels import build

HELPERS = """struct Pair { float first; float3 rest; uchar tag; };
struct Rows { float own[3]; float next[3]; };
struct Bits { uint low : 4, high : 4; };
struct Open { float head; float tail[1]; };
struct Counter { float total, count; Counter() : total(0) {} };
float half_set(float x) { float2 both; both.x = x; return both.y; }
float4 two_lanes(float x) { float4 v; v.xy = x; return v; }
struct Hit { bool found; float t; float3 normal; };
Hit miss() { Hit h; h.found = false; return h; }
Hit shoot(int k) { if (!k) return miss(); Hit h; h.found = true; h.t = k; return h; }
struct Big { int items[200]; };
Big large() { Big big; return big; }
"""
# x is (0, 1, 2, 3, 1e5, NaN, 300, 1e7) and n is the same as integers, but for NaN.
FAULTY = {
    "uninitialized": [
        "float sum; sum += x[1]; *y = sum;",
        "float best; if (x[0] > 0) best = 1; *y = best;",
        "bool found; if (found) *y = 1;",
        "int at; y[at] = 1;",
        "float a[4]; a[0] = 1; *y = a[n[1]];",
        "float big[200]; big[0] = 1; *y = big[n[2]];",
        "array<float, 3> a; a[0] = 1; *y = a[1];",
        "Pair p; p.first = 1; *y = p.rest.y;",
        "Counter c; *y = c.total + c.count;",
        "float4 v; v.xyz = 1; *(device float4*)y = v;",
        "half2 v; v.x = 1; *y = as_type<uint>(v);",
        "float2x2 m; m[0] = 1; *y = (m * float2(1)).x;",
        "simdgroup_float8x8 m; *y = m.thread_elements()[0];",
        "for (int k = 0; k < 2; k++) { float last; if (!k) last = 1; y[k] = last; }",
        "threadgroup float s[1]; float v; s[0] = v; *y = s[0];",
        "float v; *y = simd_sum(v);",
        "float v, t[2] = {}; if (v > 0) t[0] = 1; *y = t[0];",
        "Rows r; r.own[0] = 1; threadgroup Rows s; s = r; *y = s.next[n[1]];",
        "device float* p; if (p) *y = 1;",
        "auto pick = [](int k) { if (k == 0) return 1.0f; if (k == 1) return 2.0f; }; *y = pick(n[2]);",
        "auto pick = [](int k) { switch (k) { case 0: return float3(1); } }; *y = pick(n[2]).y;",
        "auto pick = [](int k) { for (; k < 2; k++) if (k) return Rows{}; }; *y = pick(n[2]).own[n[1]];",
        "auto nothing = [](int k) -> float { k++; }; *y = nothing(1);",
        "float last; if ((last < x[1]) & (n[1] > 0)) *y = 1;",
        "float last; if ((last < x[1]) | (n[0] > 0)) *y = 1;",
        "struct { constant float* p; int n; } s; s.n = 1; *y = s.p == x;",
    ],
    "narrowing": [
        "short a[2] = {short(n[4]), 1}; for (int k = 0; k < a[n[0]]; k++) *y += 1;",
        "threadgroup ushort s[1]; s[0] = n[4]; if (s[0] < 50000) *y = 1;",
        "short at = n[4]; if (at > x[1]) *y = 1;",
        "ushort left = n[1] - n[2]; if (left > 0) *y = 1;",
        "ushort at = n[4]; if (at < 50000) *y = 1;",
        "short at = n[4]; if (at > 0) *y = 1;",
        "uchar count = n[6] + i; for (int k = 0; k < count; k++) y[0] += 1;",
        "int total = 0; for (uchar k = 0; k < n[6] && total < 400; k++) total++; *y = total;",
        "int size = long(n[4]) * n[4] * 3; *y = size > 0 ? 1 : 2;",
        "uchar count = n[6]; while (count--) *y += 1;",
        "uchar which = n[6]; switch (which) { case 44: *y = 1; break; case 3: y[1] = 2; }",
    ],
    "half-overflow": [
        "half e = exp(half(x[6] / 20)); *y = e / (1 + e);",
        "half h = x[4]; *y = h;",
        "half h = x[6]; *y = 1 / (h * h);",
        "*y = half4(float4(x[4])).z;",
        "*y = exp(half(x[6] / 20));",
        "*y = half(n[4]);",
    ],
    "division-by-zero": ["*y = 7 / n[0];", "*y = uint(n[3]) % n[0];", "*y = (int2(n[3]) / int2(1, n[0])).y;"],
    "out-of-bounds": [
        "float3 v = 1; *y = v[n[3]];",
        "*y = ((device float4*)y)[0][n[3] + 1];",
        "Rows r = {}; r.own[n[3]] = 1; *y = r.next[0];",
        "*y = ((device Rows*)y)->own[3];",
        "float t[2][2] = {}; *y = t[0][n[2]];",
        "threadgroup float t[2][2]; t[0][n[2]] = 1;",
        "float2x2 m[2] = {}; *y = m[0][n[2]].x;",
    ],
    "misaligned": [
        "threadgroup float s[8]; *(threadgroup float4*)(s + n[1]) = 1;",
        "float a[8] = {}; *y = length(*(thread float2*)&a[1]);",
        "uchar a[8] = {}; *y = *(thread uint*)(a + n[2]);",
        "float a[8] = {}; thread float4* p = (thread float4*)(a + n[2]); *y = dot(*p, *p);",
        "threadgroup float2 s[8]; *(threadgroup float4*)(s + n[1]) = 1;",
        "threadgroup Rows r; *(threadgroup float2*)(r.own + n[1]) = 1;",
        "float a[8] = {}; *y = (*(thread float4*)(a + n[1]))[2];",
    ],
    "fast-math": [
        "if (!(x[5] >= x[5])) *y = 1;",
        "*y = pow(-x[2], 2.0f);",
        "*y = x[5] != x[5];",
        "if (!(x[5] == x[5])) *y = 1;",
        "float2 v = x[5]; *y = any(v != v);",
        "float v = x[5]; if (v - v != 0) *y = 1;",
        "float v = x[1] / x[0]; *y = v * 0 == 0;",
        "*y = sin(x[7]);",
        "*y = fast::cos(float2(-x[7])).x;",
    ],
    "nan-exchange": [
        "float seen = x[5]; atomic_compare_exchange_weak_explicit((device atomic_float*)y, &seen, 1, RELAXED, RELAXED);"
    ],
}
WORKING = [
    "union U { uchar c; uint u; }; auto f = [](int k) { if (k) return U{1}; }; *(device U*)y = f(n[1]);",
    "struct D { ~D() {} }; auto f = [](int k) { { D d; if (k) return 1.0f; } }; *y = f(n[1]);",
    "Hit h = miss(); *y = h.found ? h.t : 1;",
    "threadgroup Hit s; s = n[1] ? miss() : shoot(1); *y = s.found;",
    "Hit best = miss(); for (int k = 0; k < n[3]; k++) if (Hit h = shoot(k); h.found) best = h; *y = best.t;",
    "auto first = [] { half4 v; v.x = 1; return v; }; *y = sin(first() * 2).x;",
    "auto pick = [](int k) { if (k == 0) return 1.0f; if (k == 1) return 2.0f; }; pick(n[2]); *y = pick(n[1]);",
    "float last; if ((last < x[1]) & (n[0] > 0) & (n[1] > 0)) *y = 1; if ((last < x[1]) | (n[1] > 0)) y[1] = 1;",
    "float a[8] = {}; *y = (*(thread float4*)(a + 4 * n[1]))[2] + (*(thread packed_float4*)(a + n[1]))[2];",
    "device float* p; if (n[1]) p = y; *p = 1;",
    "device float* rows[2]; rows[n[1]] = y; *rows[n[1]] = 1;",
    "if (ushort(n[0] - 1) < 8 || uchar(n[1] - '0') <= 9) *y = 1;",
    "short a[2] = {short(-n[6]), 1}; if (a[n[0]] < x[0]) *y = 1;",
    "float v = x[1]; *y = (v - v != 0) + (x[5] - v != 0);",
    "float unused, v; v = 1; *y = v;",
    "float v; if (n[1]) v = 2; *y = n[1] ? v : 0;",
    "float v; *y = select(v, 1.0f, n[1] > 0);",
    "float4 v = two_lanes(1) * 2; *y = v.x + v.y;",
    "float3 v; v.x = v.y = v.z = 1; *(device float3*)y = v;",
    "float3 a[2]; a[n[1]] = 1; *(device float3*)y = a[n[1]];",
    "Pair p; p.first = p.tag = 1; p.rest = 2; *(device Pair*)y = p;",
    "uchar4 v; v.x = v.y = 1; if (n[1]) v.z = 2; else v.z = 3; v.w = 4; *y = as_type<uint>(v);",
    "Bits b; b.low = n[1]; *y = b.low;",
    "float a[4]; for (int k = 0; k < 4; k++) a[k] = k; *y = a[n[3]];",
    "half_set(1); float whole; *y = modf(x[1], whole) + whole;",
    "short at = n[6]; if (at > 0) *y = 1;",
    "ushort at = n[4] / 2; if (at > 100) *y = 1;",
    "uint size = long(n[4]) * 30000; if (size > 100) *y = 1;",
    "if (uint(n[0] - 1) < 8 || uint(n[7]) * 2654435761u > 5) *y = 1;",
    "if (uchar(n[4] >> 8) > 3) *y = 1;",
    "*y = min(half(x[4]), 100.0h) + (half(x[4]) > 1);",
    "*y = exp(half(-x[4]) + 1.0h);",
    "*y = half(INFINITY * x[1]) * 2 + 1.0h / half(x[0]);",
    "*y = select(0, 7 / n[0], n[0] != 0) + n[3] / -n[1];",
    "float3 v = 1; float past = v[n[3]]; *y = n[3] < 3 ? past : 0;",
    "Rows r = {}; for (thread float* p = r.own; p != &r.own[3]; p++) *y += *p;",
    "float t[2][2] = {}; *y = (&t[0][0])[n[3]] + ((device Open*)y)->tail[n[2]];",
    "threadgroup float s[8]; *(threadgroup float4*)(s + 4 * n[1]) = 1; *(threadgroup packed_float4*)(s + 1) = 1;",
    "*y = isnan(x[5]) + (x[1] != x[1]) + (x[5] != 0);",
    "*y = precise::sin(x[7]) + sin(x[6]);",
    "float v = simd_shuffle_down(x[1], 1), best = 1; if (v > best || (v == 0 && x[2] > 0)) best = v; if (i) *y = best;",
    "threadgroup float s[2]; s[0] = 1; s[1] = simd_shuffle_down(x[1], 1); *y = s[0];",
    "float v = simd_shuffle_xor(x[1], 1), best[2] = {}; if (v > best[0]) best[0] = v; if (i) *y = best[0];",
    "Rows r; for (int k = 0; k < 3; k++) r.own[k] = 1; threadgroup Rows s; s = r; *y = s.own[n[1]];",
    "uint random = ulong(n[7]) * 6364136223846793005ul + 1; if (random < 0x80000000u) *y = 1;",
    "uchar count = ((constant uchar*)n)[16]; while (count--) *y += 1;",
    "ushort count = ((constant ushort*)n)[8]; while (count--) *y += 1;",
    "*y = 1.0h / (1.0h + exp(half(x[6] / 10))) + precise::tanh(float(half(x[4])));",
    "float t = tanh(x[6]), p = pow(-x[2], 2.0f); *y = x[6] > 10 ? 1 : t + p;",
    "threadgroup packed_float3 s[2]; float4 v = 1; s[n[1]] = *(thread packed_float3*)&v;",
]
CASES = [(kind, body) for kind, bodies in FAULTY.items() for body in bodies] + [(None, body) for body in WORKING]
SOURCE = f"""#define RELAXED memory_order_relaxed
{HELPERS}kernel void one(constant int& which, constant float* x, constant int* n, device float* y,
                uint i [[thread_position_in_grid]]) {{
{"".join(f"if (which == {number}) {{ {body} }}{chr(10)}" for number, (_, body) in enumerate(CASES))}}}
kernel void from_a_function(device float* y) {{ *y = half_set(1); }}
kernel void from_a_large_result(device int* y) {{ *y = large().items[0]; }}
kernel void unset_pointer(device float* y) {{
    device float* p;
    if (*y) p = y;
    *p = 1;
}}
kernel void saturating(device float* y) {{ float unset; *y = tanh(*y) + unset; }}
kernel void read_back(texture2d<float, access::read_write> t, constant int& fences) {{
    t.write(2.0f, uint2(0));
    if (fences == 1) t.fence();
    if (fences == 2) threadgroup_barrier(mem_flags::mem_texture);
    t.write(t.read(uint2(0)), uint2(1, 0));
}}
kernel void echo(device float* y, threadgroup float* s) {{ *s = 1; *y = *s; }}
"""
X = np.float32([0, 1, 2, 3, 1e5, np.nan, 300, 1e7])
N = np.nan_to_num(X).astype(np.int32)


@pytest.fixture(scope="module")
def lib():
    return build("cpu", SOURCE, check=True)


def warnings_of(kernel, *arguments, **grid):
    with warnings.catch_warnings(action="ignore"):
        return kernel(*arguments, **{"threads": 1, "group_size": 1} | grid).findings


@pytest.mark.parametrize(("kind", "body"), CASES)
def test_a_fault_is_a_warning_on_its_line_and_working_code_is_silent(lib, kind, body):
    found = warnings_of(lib.one, CASES.index((kind, body)), X, N, am.device("cpu").zeros(16, np.float32))
    assert {(one.kind, one.severity, body in one.source) for one in found} == (
        {(kind, "warning", True)} if kind else set()
    )


def test_an_unset_variable_is_named_at_its_declaration_with_its_effect(lib):
    (found,) = warnings_of(lib.from_a_function, np.zeros(1, np.float32))
    assert found.variable == "both" and "float2 both;" in found.source and "'both'" in found.message
    assert "from_a_function" in found.related[0].source


def test_an_unset_variable_that_is_returned_is_no_missing_return(lib):
    (found,) = warnings_of(lib.from_a_large_result, np.zeros(1, np.int32))
    assert found.variable == "big"


def test_an_unset_pointer_is_named_beside_the_access_that_it_spoils(lib):
    with pytest.raises(am.KernelFault) as fault:
        lib.unset_pointer(np.zeros(1, np.float32), threads=1)
    found = [(one.kind, one.source.strip()) for one in fault.value.findings]
    assert found == [("out-of-bounds", "*p = 1;"), ("uninitialized", "device float* p;")]


@pytest.mark.parametrize("key", ["uninitialized", "uninitialized:local"])
def test_a_warning_can_be_made_an_error(lib, key):
    with pytest.raises(am.KernelFault, match="'both'"):
        lib.from_a_function.options(check=am.Checks(severities={key: "error"}))(np.zeros(1, np.float32), threads=1)


def test_a_fast_tanh_is_an_error_that_gives_its_operand_and_that_no_warning_hides(lib):
    with pytest.raises(am.KernelFault, match=r"tanh\(300\) overflows"):
        lib.saturating(np.float32([300]), threads=1)


@pytest.mark.parametrize(("fences", "kinds"), [(0, ["unfenced-texture"]), (1, []), (2, [])])
def test_a_texture_is_read_back_only_after_a_fence(lib, fences, kinds):
    picture = am.device("cpu").texture(np.zeros((1, 2, 4), np.uint8))
    assert [found.kind for found in warnings_of(lib.read_back, picture, fences)] == kinds


@pytest.mark.parametrize(("length", "kinds"), [(4, ["threadgroup-length"]), (32, [])])
def test_a_threadgroup_length_must_be_a_multiple_of_16(lib, length, kinds):
    found = warnings_of(lib.echo, np.zeros(1, np.float32), threadgroup_memory={0: length})
    assert [one.kind for one in found] == kinds


def test_safe_math_keeps_its_tests_for_nan():
    lib = build("cpu", "kernel void k(device float* x) { *x = *x != *x; }", check=True, math="safe")
    assert lib.k(np.float32([np.nan]), threads=1).findings == []
