"""Rotary position embeddings, as multiplication by complex phases."""

import numpy as np

from conformance.ggml.host import TOLERANCES, assert_close, case, launch, layout, library, normal, poisoned, row_groups

BASE, CONTEXT, STRETCH, FAST_TURNS, SLOW_TURNS = 10000.0, 512, 4.0, 32.0, 1.0
HEAD, TOKENS = 96, 7


def yarn(pairs):
    """What YaRN does to each frequency: fast ones stay, slow ones stretch, and a ramp joins the two."""
    fast, slow = pairs * np.log(CONTEXT / (2 * np.pi * np.array([FAST_TURNS, SLOW_TURNS]))) / np.log(BASE)
    return np.interp(np.arange(pairs), [np.floor(fast), np.ceil(slow)], [1, 1 / STRETCH])


def check(device, name, rng, mode, kind):
    x, positions = normal(rng, (2, TOKENS, 3, HEAD), kind), rng.integers(0, 60, (4, TOKENS), np.int32)
    sections = {"multi": (16, 12, 8, 4), "vision": (24, 24, 0, 0)}.get(mode, (40, 0, 0, 0))
    pairs, vision = sum(sections), mode == "vision"
    pair, divisors = np.arange(pairs), rng.uniform(1, 2, pairs).astype(np.float32)
    if vision:  # Each image axis starts again from the highest frequency.
        frequencies, gain = BASE ** (-(pair % 24) / 24) / STRETCH, 1.0
    else:
        frequencies, gain = BASE ** (-pair / pairs) * yarn(pairs), 1 + 0.1 * np.log(STRETCH)
    angles = positions[np.repeat(np.arange(4), sections)].T * frequencies / divisors
    real, imaginary = (2 * pair, 2 * pair + 1) if mode == "norm" else (pair, pair + pairs)
    expected = x.astype(np.float64)
    turned = (expected[..., real] + 1j * expected[..., imaginary]) * gain * np.exp(1j * angles)[:, None]
    expected[..., real], expected[..., imaginary] = turned.real, turned.imag

    out = poisoned(x.shape, x.dtype)
    fields = layout(0, x) | layout("", out) | {f"sect_{index}": size for index, size in enumerate(sections)}
    fields |= {"n_past": 0, "n_dims": pairs if vision else 2 * pairs, "n_offs": 0, "src2": True, "inplace": False}
    fields |= {"freq_base": BASE, "freq_scale": 1 / STRETCH, "ext_factor": float(not vision), "attn_factor": 1.0}
    fields |= {"n_ctx_orig": CONTEXT, "beta_fast": FAST_TURNS, "beta_slow": SLOW_TURNS}
    kernel = library(device, "rope").kernel(name, {"FC_rope_is_imrope": False, "FC_rope_is_back": False})
    launch(kernel, fields, x, positions, divisors, out, groups=row_groups(x), group_size=32)
    assert_close(out, expected, max(TOLERANCES[kind], 1e-4))  # A float32 angle of 60 radians is off by 1e-5.


CASES = [
    case("rope", f"rope_{mode}_{kind}", check, mode, kind, quick=(mode, kind) == ("neox", "f32"))
    for mode in ("norm", "neox", "multi", "vision")
    for kind in ("f32", "f16")
]
