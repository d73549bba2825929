"""The ranges of device memory that a checked launch read and wrote. native/footprint.h records them."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anymetal.sanitizer.instrument.sites import Site
from anymetal.sanitizer.session import Memory, Session

_TOUCH = np.dtype([("block", "<i8"), ("bytes", "<u8"), ("next", "<u4"), ("key", "<u4")])
_CHUNK = 1 << 16  # Turning touches into ranges takes many times their memory.
_Bounds = tuple[NDArray[np.int64], NDArray[np.int64]]


class Ranges(NamedTuple):
    """What one place in the source did to one object. The ranges are sorted addresses, and do not touch each other."""

    site: Site
    memory: Memory
    changes: bool  # False for a read, and for a write of the value that was there already
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


def footprint_of(session: Session) -> list[Ranges]:
    """`Session.keep_footprint` must have been called before the launch."""
    sites, objects = session.code.sites, session.objects
    # Each lane of a vector has a site, which alone would have a range for each element.
    alike: dict[object, int] = {}
    first_alike = np.array([alike.setdefault((site.stack, site.flags), at) for at, site in enumerate(sites)], np.uint32)
    parts: dict[int, list[_Bounds]] = defaultdict(list)
    for touches in (each.view(_TOUCH) for each in session.touches()):
        for start in range(0, len(touches), _CHUNK):
            chunk = touches[start : start + _CHUNK].copy()
            chunk["key"] = chunk["key"] >> 16 << 16 | first_alike[chunk["key"] & 0xFFFF]
            chunk = _one_for_each_block(chunk)
            keys, firsts = np.unique(chunk["key"], return_index=True)
            for key, own in zip(keys.tolist(), np.split(chunk, firsts[1:]), strict=True):
                parts[key].append(_ranges(own))
    return [
        Ranges(sites[key & 0xFFFF], objects[key >> 16 & 0x7FFF], bool(key >> 31), *_union(parts.pop(key)))
        for key in sorted(parts)
    ]


def _one_for_each_block(touches: NDArray[Any]) -> NDArray[Any]:
    """Sorted by key, and then by block."""
    touches = touches[np.lexsort((touches["block"], touches["key"]))]
    firsts = np.flatnonzero(np.append(True, (np.diff(touches["block"]) != 0) | (np.diff(touches["key"]) != 0)))
    merged = touches[firsts]
    merged["bytes"] = np.bitwise_or.reduceat(touches["bytes"], firsts)
    return merged


def _union(parts: list[_Bounds]) -> _Bounds:
    if len(parts) == 1:
        return parts[0]
    starts, ends = map(np.concatenate, zip(*parts, strict=True))
    # Sorted apart, the two still show where no range is open.
    starts.sort(kind="stable")
    ends.sort(kind="stable")
    return _joined(starts, ends)


def _joined(starts: NDArray[np.int64], ends: NDArray[np.int64]) -> _Bounds:
    gaps = starts[1:] > ends[:-1]
    return starts[np.append(True, gaps)], ends[np.append(gaps, True)]


def _ranges(touches: NDArray[Any]) -> _Bounds:
    blocks, bits, one = touches["block"], touches["bytes"], np.uint64(1)
    return _joined(_addresses(blocks, bits & ~(bits << one)), _addresses(blocks, bits & ~(bits >> one)) + 1)


def _addresses(blocks: NDArray[np.int64], bits: NDArray[np.uint64]) -> NDArray[np.int64]:
    positions = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))
    return blocks[positions // 64] + positions % 64
