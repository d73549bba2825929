"""Flash attention: the `simdgroup_matrix` kernel for prompts, and the vector kernel for decoding."""

import numpy as np

from conformance.ggml.host import FLOATS, assert_close, case, ceil_div, launch, layout, library, normal, poisoned, wide
from conformance.ggml.softmax import alibi, softmax
from conformance.ggml.tensors import random_tensor

BATCH, HEADS, KV_HEADS, SOFT_CAP = 2, 6, 2, 4.0
QUERY_TILE, KEY_TILE, VECTOR_KEY_TILE = 8, 64, 32


class Problem:
    """Masked grouped-query attention. `extras` adds sinks, ALiBi and a soft cap on the logits."""

    def __init__(self, rng, kind, key_size, value_size, queries, keys, extras=False):
        self.queries, self.keys, self.extras = queries, keys, extras
        # The kernels round queries to 16 bits, so these are exact in either such type.
        self.q = (np.round(32 * normal(rng, (BATCH, HEADS, queries, key_size)).clip(-4, 4)) / 32).astype(np.float32)
        self.k, self.v = (random_tensor(rng, (BATCH, KV_HEADS, keys, size), kind) for size in (key_size, value_size))
        self.sinks, self.mask = 3 + normal(rng, HEADS), normal(rng, (BATCH, 1, queries, keys), "f16")
        self.mask[rng.random(self.mask.shape) < 0.2] = -np.inf
        # Tiles that are all zero or all masked take short cuts.
        self.mask[0, 0, :QUERY_TILE, :KEY_TILE] = 0
        self.mask[1, 0, :QUERY_TILE, KEY_TILE : 2 * KEY_TILE] = -np.inf
        self.out = poisoned((BATCH, queries, HEADS, value_size))

        bias, slopes = alibi(HEADS, 8.0 if extras else 0.0)
        k, v = (tensor.values.repeat(HEADS // KV_HEADS, 1) for tensor in (self.k, self.v))
        scale = key_size**-0.5
        scores = scale * wide(self.q) @ k.mT
        if extras:
            scores, scale = SOFT_CAP * np.tanh(scores / SOFT_CAP), scale / SOFT_CAP
        self.expected = (softmax(scores + slopes * self.mask, self.sinks if extras else None) @ v).swapaxes(1, 2)

        fields = layout(0, self.q) | self.k.layout(1) | self.v.layout(2) | layout(3, self.mask) | layout("", self.out)
        fields |= {"ns10": fields["nb11"] // fields["nb10"], "ns20": fields["nb21"] // fields["nb20"]}
        fields |= {"ne_12_2": KV_HEADS, "ne_12_3": BATCH, "n_kv_max_padded": 0, "nrows": BATCH * queries * HEADS}
        self.fields = fields | bias | {"scale": scale, "logit_softcap": SOFT_CAP if extras else 0.0}

    def constants(self, tile):
        options = dict.fromkeys(("has_sinks", "has_bias", "has_scap"), self.extras)
        strides = {key: self.fields[key] for key in ("ns10", "ns20")}
        return options | strides | {"has_mask": True, "has_kvpad": bool(self.keys % tile)}

    def summary(self, device, query_tile):
        """Says of each tile of the mask whether it is all zero or all masked."""
        tiles = ceil_div(self.keys, KEY_TILE), ceil_div(self.queries, query_tile), BATCH
        summary, kernel = poisoned(tiles[::-1], np.int8), _helper(device, "blk", nqptg=query_tile, ncpsg=KEY_TILE)
        launch(kernel, self.fields, self.mask, summary, groups=tiles, group_size=32)
        return summary

    def inputs(self, device, tile):
        """The last is a padded copy of the final, partial tile of keys, values and mask."""
        row_bytes = KV_HEADS * (self.fields["nb11"] + self.fields["nb21"]) + 2 * self.queries
        tail = poisoned(BATCH * tile * row_bytes, np.uint8)
        if self.keys % tile:
            kernel = _helper(device, "pad", has_mask=True, ncpsg=tile)
            grid = {"groups": (tile, KV_HEADS, BATCH), "group_size": 32}
            launch(kernel, self.fields, self.k.data, self.v.data, self.mask, tail, **grid)
        return self.q, self.k.data, self.v.data, self.mask, self.sinks, tail


def _kernel(device, file, name, prefix, constants):
    return library(device, file).kernel(name, {f"FC_flash_attn_ext_{prefix}{k}": v for k, v in constants.items()})


def _helper(device, step, **constants):
    return _kernel(device, "fa_aux", f"kernel_flash_attn_ext_{step}", f"{step}_", constants)


def _file(stem, kind):
    return f"{stem}_{'f16' if kind == 'bf16' else kind}"


def check_tiled(device, name, rng, kind, key_size, value_size, queries, keys, extras=False):
    problem, simd_groups = Problem(rng, kind, key_size, value_size, queries, keys, extras), 4
    summary = problem.summary(device, QUERY_TILE)
    constants = problem.constants(KEY_TILE) | {"bc_mask": bool(queries % QUERY_TILE), "nsg": simd_groups}
    halves = QUERY_TILE * (key_size + 128 * ceil_div(value_size, 64) + 4 * KEY_TILE)
    halves += 0 if kind in FLOATS else 512 * simd_groups
    grid = {
        "groups": (ceil_div(queries, QUERY_TILE), HEADS, BATCH),
        "group_size": (32, simd_groups),
        "shared": 2 * halves,
    }
    kernel = _kernel(device, _file("fa", kind), name, "", constants)
    launch(kernel, problem.fields, *problem.inputs(device, KEY_TILE), summary, problem.out, **grid)
    assert_close(problem.out, problem.expected, 2e-2 if kind == "bf16" else 3e-3)


def check_vector(device, name, rng, kind, key_size, value_size, keys, simd_groups, splits, per_group=1, extras=False):
    """With `splits` above one, that many threadgroups share the keys and a second kernel joins their results."""
    problem = Problem(rng, kind, key_size, value_size, 3, keys, extras)
    rows = problem.fields["nrows"]
    partial = poisoned(rows * splits * (value_size + 2)) if splits > 1 else problem.out
    constants = problem.constants(VECTOR_KEY_TILE)
    constants |= {"has_sparse": False, "has_rows": False, "nsg": simd_groups, "nwg": splits}
    halves = 128 * ceil_div(key_size, 128) + 4 * VECTOR_KEY_TILE + 256 * ceil_div(value_size, 128)
    grid = {"groups": (ceil_div(problem.queries, per_group), HEADS, BATCH * splits), "group_size": (32, simd_groups)}
    kernel = _kernel(device, _file("fa_vec", kind), name, "vec_", constants)
    buffers = *problem.inputs(device, VECTOR_KEY_TILE), partial, problem.q  # The last stands in for unused indices.
    launch(kernel, problem.fields, *buffers, shared=2 * halves * per_group * simd_groups, **grid)
    if splits > 1:
        join = _helper(device, "vec_reduce", DV=value_size, NWG=splits)
        launch(join, problem.fields, partial, problem.out, groups=rows, group_size=32 * splits)
    assert_close(problem.out, problem.expected, 3e-3)


def tiled(kind, key_size, value_size, **options):
    name = f"flash_attn_ext_{kind}_dk{key_size}_dv{value_size}"
    return case("flash attention", name, check_tiled, kind, key_size, value_size, **options)


def vector(kind, key_size, value_size, suffix="", **options):
    name = f"flash_attn_ext_vec_{kind}_dk{key_size}_dv{value_size}{suffix}"
    return case("flash attention", name, check_vector, kind, key_size, value_size, **options)


CASES = [
    tiled("f16", 64, 64, queries=16, keys=192),
    tiled("f16", 128, 128, queries=21, keys=150, extras=True),
    tiled("f16", 40, 40, queries=21, keys=150),
    tiled("f16", 192, 128, queries=16, keys=192),
    tiled("bf16", 64, 64, queries=21, keys=150),
    tiled("f32", 64, 64, queries=21, keys=150),
    tiled("q8_0", 64, 64, queries=21, keys=150),
    tiled("q4_0", 128, 128, queries=16, keys=192),
    vector("f16", 128, 128, keys=192, simd_groups=1, splits=32),
    vector("f16", 64, 64, keys=150, simd_groups=1, splits=32, extras=True),
    vector("f16", 96, 96, keys=300, simd_groups=4, splits=1),
    vector("f16", 128, 128, "_q2_ne2", keys=150, simd_groups=2, splits=32, per_group=2),
    vector("bf16", 64, 64, keys=150, simd_groups=1, splits=32),
    vector("f32", 64, 64, keys=150, simd_groups=1, splits=32),
    vector("q8_0", 128, 128, keys=150, simd_groups=1, splits=32),
    vector("q4_0", 64, 64, keys=300, simd_groups=2, splits=1),
]
