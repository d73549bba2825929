"""Random tensors in ggml's storage types, with the `gguf` package as the judge of what they hold."""

from dataclasses import dataclass

import gguf
import numpy as np

from conformance.ggml.host import FLOATS, layout, normal, wide

QUANTISABLE = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4", "tq2_0")
# gguf only decodes these. Any bits make a valid block, once the float16 scales at these offsets are sane.
SCALE_OFFSETS = {
    "q2_K": (80, 82), "q3_K": (108,), "q4_K": (0, 2), "q5_K": (0, 2), "q6_K": (208,), "iq1_s": (0,), "iq1_m": (),
    "iq2_xxs": (0,), "iq2_xs": (0,), "iq2_s": (0,), "iq3_xxs": (0,), "iq3_s": (0,), "iq4_nl": (0,), "iq4_xs": (0,),
}  # fmt: skip
QUANTISED = (*QUANTISABLE, *SCALE_OFFSETS)


@dataclass(frozen=True)
class Tensor:
    data: np.ndarray  # Floats, or the bytes of each row's blocks.
    values: np.ndarray
    unit_bytes: int  # Of one float or one block.

    def layout(self, source):
        return layout(source, self.data) | {f"ne{source}0": self.values.shape[-1], f"nb{source}0": self.unit_bytes}

    def padded(self, rows=16):
        """Kernels read whole tiles of rows, and count on the slack in ggml's buffers."""
        slack = np.zeros(rows * self.data.shape[-1], self.data.dtype)
        return np.concatenate([self.data.ravel(), slack])


def gguf_type(kind):
    return gguf.GGMLQuantizationType[kind.upper()]


def block_size(kind):
    """In values and in bytes."""
    return gguf.GGML_QUANT_SIZES[gguf_type(kind)]


def random_tensor(rng, shape, kind):
    if kind in FLOATS:
        data = normal(rng, shape, kind)
        return Tensor(data, wide(data), data.itemsize)
    if kind in QUANTISABLE:
        data = gguf.quantize(normal(rng, shape), gguf_type(kind))
    else:
        data = _random_blocks(rng, np.prod(shape) // block_size(kind)[0], kind).reshape(*shape[:-1], -1)
    return Tensor(data, wide(gguf.dequantize(data, gguf_type(kind))), block_size(kind)[1])


def _random_blocks(rng, count, kind):
    def scales():
        return rng.uniform(0.004, 0.016, (count, 1)).astype(np.float16)

    blocks = rng.integers(0, 256, (count, block_size(kind)[1]), np.uint8)
    for offset in SCALE_OFFSETS[kind]:
        blocks[:, offset : offset + 2] = scales().view(np.uint8)
    if kind == "iq1_m":  # Its scale is spread over the top nibbles of the last four 16-bit words.
        nibbles = (scales().view(np.uint16) >> np.arange(0, 16, 4)) & 15
        blocks[:, -7::2] = (blocks[:, -7::2] & 15) | (nibbles << 4)
    return blocks
