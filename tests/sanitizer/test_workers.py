"""A launch in any mode, on any number of workers, gives the reports, the results and the footprint of a serial run."""

from dataclasses import replace

import numpy as np
import pytest

import anymetal as am
from anymetal.runtime import checking
from anymetal.runtime.dispatch import Dispatch
from anymetal.runtime.memory import uninitialised
from anymetal.sanitizer.footprint import footprint_of
from anymetal.sanitizer.observer import Observer
from tests.support.kernels import build

# Each thread follows a list of steps, so one compiled kernel stands for many random ones.
SOURCE = """kernel void run(device const int2* steps, constant uint& count, device uint* data, device uint* fresh,
                uint i [[thread_position_in_grid]], uint t [[thread_index_in_threadgroup]]) {
    threadgroup uint tile[48];
    uint value = i, unset;
    for (uint k = 0; k < count; k++) {
        int what = steps[i * count + k].x, at = steps[i * count + k].y;
        if (k == 3) threadgroup_barrier(mem_flags::mem_threadgroup);
        if (what == 1) value += data[at];
        if (what == 2) data[at] = data[at] * 3 + value;
        if (what == 3) ((device uchar*)data)[4 * at + t % 4] += value;
        if (what == 4) value += fresh[at];
        if (what == 5) fresh[at] = value;
        if (what == 6) value += tile[at % 50];
        if (what == 7) tile[at % 50] = value;
        if (what == 8) value += simd_shuffle_down(value, 1) + unset;
#if HAS_ATOMICS
        if (what == 9) value += atomic_fetch_add_explicit((device atomic_uint*)data + at, 1, memory_order_relaxed);
#endif
        if (what == 10) atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
        while (what == 11) value++;
        if (what == 12) simdgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);
        if (what == 13) return;
        if (what == 14) threadgroup_barrier(mem_flags::mem_device);
    }
}
"""
GROUPS, SIZE, STEPS, WORDS = 24, 40, 6, 64


def kernel_of(has_atomics):
    return build("cpu", f"#define HAS_ATOMICS {int(has_atomics)}\n{SOURCE}", check=True).run


def random_steps(seed):
    """Groups keep to their own words and read a common part. With an odd seed, a few steps break that rule."""
    rng = np.random.default_rng(seed)
    what = rng.integers(0, 9, (GROUPS, SIZE, STEPS)) * (rng.random((GROUPS, SIZE, STEPS)) < rng.choice([0.02, 0.2, 1]))
    at = rng.integers(0, WORDS, what.shape)
    at += WORDS * (np.arange(1, GROUPS + 1)[:, None, None] * ~(np.isin(what, (1, 4)) & (rng.random(what.shape) < 0.3)))
    at[rng.random(what.shape) < 0.003] += 10**6
    for _ in range(rng.integers(1, 4) * (seed % 2)):
        place = tuple(rng.integers(0, what.shape))
        what[place], at[place] = rng.choice([2, 3, 5, 9, 10, 11]), rng.integers(0, WORDS * GROUPS)
    return np.stack([what, at], -1).astype(np.int32)


def tidy_steps(seed):
    """Threads keep to their own words, so most launches have no finding. A few steps reach a neighbour's or diverge."""
    rng = np.random.default_rng(seed)
    what = np.broadcast_to(rng.choice([0, 1, 2, 5, 7, 12], STEPS), (GROUPS, SIZE, STEPS)).copy()
    at = np.broadcast_to(np.arange(SIZE)[:, None] + 50 * np.arange(GROUPS)[:, None, None], what.shape).copy()
    group, first = rng.integers(GROUPS), rng.integers(SIZE - 3)
    for _ in range(rng.integers(6)):
        place = group, first + rng.integers(3), rng.integers(STEPS)
        what[place], at[place] = rng.choice([0, 1, 2, 6, 7, 12, 13, 14]), at[group, first + rng.integers(3), 0]
    return np.stack([what, at], -1).astype(np.int32)


def outcome(kernel, steps, checks, workers, monkeypatch, has_footprint=True):
    """With no workers, it is the serial run."""
    cpu, words = kernel.device, WORDS * (GROUPS + 1)
    capabilities = replace(checking.capabilities_of(cpu), compute_units=workers)
    data, fresh = cpu.buffer(np.arange(words, dtype=np.uint32)), cpu.empty(words, np.uint32)
    fresh.fill(7)
    cpu.synchronize()
    fresh._owner.is_tracked = True
    fresh[: words // 2].fill(9)
    dispatch = Dispatch.of_call(kernel, (steps, STEPS, data, fresh), {}, groups=GROUPS, group_size=SIZE)
    with monkeypatch.context() as patch:
        patch.setattr(checking, "capabilities_of", lambda _: capabilities)
        launch = checking.CheckedLaunch(dispatch, checks, Observer())
    if has_footprint:  # It turns off the fastest paths.
        launch.session.keep_footprint()
    assert launch.run()[1] is None
    flags = uninitialised.flags_of(fresh._owner, fresh._address)
    footprint = [
        (one.site, one.memory.name, one.changes, *((ends - one.memory.address).tolist() for ends in one[3:]))
        for one in (footprint_of(launch.session) if has_footprint else ())
    ]
    results = data.numpy().tolist(), fresh.numpy().tolist(), flags is None or flags[: 4 * words].tolist()
    return (launch.findings(), results, footprint), launch.session


@pytest.mark.parametrize("has_atomics", [True, False])
def test_random_launches_agree_with_a_serial_run(has_atomics, monkeypatch):
    kernel, stayed_parallel, kinds = kernel_of(has_atomics), [], set()
    for seed in range(60):
        steps, checks = random_steps(seed), am.Checks(max_steps=20_000)
        serial, _ = outcome(kernel, steps, checks, 0, monkeypatch)
        spread, session = outcome(kernel, steps, checks, (2, 3, 16)[seed % 3], monkeypatch)
        assert spread == serial, seed
        stayed_parallel.append(session.ran_in_parallel)
        kinds |= {found.kind for found in serial[0]}
    assert all(stayed_parallel[::2]) and not all(stayed_parallel[1::2])
    assert kinds >= {"race", "out-of-bounds", "uninitialized", "inactive-lane", "hang"}


def test_lanes_run_apart_only_where_lockstep_would_find_nothing(monkeypatch):
    kernel, ran_apart, kinds = kernel_of(has_atomics=False), 0, set()
    for seed in range(300):
        arguments = kernel, tidy_steps(seed), am.Checks()
        serial, _ = outcome(*arguments, 0, monkeypatch, seed % 4 == 0)
        spread, session = outcome(*arguments, 1 + seed % 3, monkeypatch, seed % 4 == 0)
        assert spread == serial, seed
        ran_apart += not session.ran_in_lockstep
        kinds |= {found.kind for found in serial[0]}
    assert 50 < ran_apart < 250 and kinds >= {"lockstep", "race", "uninitialized", "barrier-divergence"}


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("if (t == 0) simdgroup_barrier(mem_flags::mem_device); if (t) *y = 1; if (!t) y[1] = *y;", "lockstep"),
        ("if (t == 0) threadgroup_barrier(mem_flags::mem_device); else y[t] = 1;", "barrier-divergence"),
    ],
)
def test_a_lane_that_runs_ahead_of_a_barrier_hides_nothing(body, kind):
    source = f"kernel void k(device float* y, uint t [[thread_index_in_threadgroup]]) {{ {body} }}"
    with pytest.raises(am.KernelFault, match=kind):
        checks = am.Checks(severities={kind: "error"})
        build("cpu", source, check=checks).k(np.zeros(2, np.float32), groups=1, group_size=2)
