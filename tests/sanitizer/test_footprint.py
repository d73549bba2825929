"""The ranges that a checked launch read and wrote, against the bytes that NumPy says it must have."""

import numpy as np
import pytest

import anymetal as am
from anymetal.runtime import access
from anymetal.runtime.checking import CheckedLaunch
from anymetal.runtime.dispatch import Dispatch
from anymetal.sanitizer.footprint import footprint_of
from anymetal.sanitizer.observer import Observer

SOURCE = """
struct Wide { uchar bytes[70]; };
kernel void scatter(device const uint* places, device uchar* narrow, device Wide* wide, device uint* words,
                    uint i [[thread_position_in_grid]]) {
  uint place = places[i];
  narrow[place] = 1;
  wide[place] = wide[1000];
  words[place] = place % 2;
}
"""


@pytest.mark.parametrize(("count", "chunk"), [(1, 4096), (37, 3), (900, 50), (900, 4096)])
def test_a_footprint_has_exactly_the_bytes_that_each_line_accessed(count, chunk, monkeypatch):
    monkeypatch.setattr("anymetal.sanitizer.footprint._CHUNK", chunk)
    cpu, places = am.device("cpu"), np.random.default_rng(count).permutation(1000)[:count].astype(np.uint32)
    buffers = {"places": cpu.buffer(places), "narrow": cpu.zeros(1003, np.uint8)[3:]}
    buffers |= {"wide": cpu.zeros(1001 * 70, np.uint8), "words": cpu.zeros(1000, np.uint32)}
    kernel = am.compile(SOURCE, check=True).scatter
    checked = CheckedLaunch(Dispatch.of_call(kernel, (), buffers, threads=count), am.Checks(), Observer())
    checked.session.keep_footprint()
    checked.run()

    found = {}
    for site, memory, changes, starts, ends in footprint_of(checked.session):
        assert (starts[1:] > ends[:-1]).all()
        addresses = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        offsets = addresses - access.start_of(buffers[memory.name])
        found[site.stack[0].line, memory.name, site.flags, changes] = offsets.tolist()

    def bytes_of(indices, size):
        return [int(index) * size + byte for index in sorted(indices) for byte in range(size)]

    expected = {
        (5, "places", 1, False): bytes_of(range(count), 4),
        (6, "narrow", 2, True): bytes_of(places, 1),
        (7, "wide", 1, False): bytes_of([1000], 70),
        (7, "wide", 2, False): bytes_of(places, 70),
        (8, "words", 2, True): bytes_of(places[places % 2 == 1], 4),
        (8, "words", 2, False): bytes_of(places[places % 2 == 0], 4),
    }
    assert found == {key: offsets for key, offsets in expected.items() if offsets}


def test_vectors_that_are_read_lane_by_lane_make_one_range():
    source = """#include <metal_stdlib>
    kernel void k(device const float4* x, device float* y, uint i [[thread_position_in_grid]]) {
      y[i] = metal::dot(x[i], float4(2));
    }"""
    arguments = np.ones((999, 4), np.float32), np.zeros(999, np.float32)
    dispatch = Dispatch.of_call(am.compile(source, check=True).k, arguments, {}, threads=999)
    checked = CheckedLaunch(dispatch, am.Checks(), Observer())
    checked.session.keep_footprint()
    checked.run()
    lengths = [(each.memory.name, (each.ends - each.starts).tolist()) for each in footprint_of(checked.session)]
    assert sorted(lengths) == [("x", [16 * 999]), ("y", [4 * 999])]
