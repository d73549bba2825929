"""The memory of one checked launch. native/session.h has the other side of these layouts."""

import ctypes
import itertools
import math
import random
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anymetal.core.addresses import merge_ranges
from anymetal.core.errors import LaunchError
from anymetal.core.launch import Grid, Size3, position_in
from anymetal.core.types import round_up
from anymetal.sanitizer import arenas
from anymetal.sanitizer.arenas import MAX_THREADS
from anymetal.sanitizer.checks import Checks, finds_non_finite
from anymetal.sanitizer.instrument.checked_kernel import Instrumented

MAX_OBJECTS, MAX_GROUPS = 1 << 14, 1 << 30
_APART, _IN_LOCKSTEP, _SERIAL = 0, 1, 3  # Mode in session.h
_MAX_WORKERS = 126  # A claim holds a worker's number in 7 bits.
_SPACES = ("device", "threadgroup", "texture", "private", "table", "unbound")
_CELL_BYTES, _CLAIM_BYTES, _ORIGIN_BYTES, _NODE_BYTES, _LINK_BYTES, _LOOP_BYTES = 24, 6, 16, 56, 16, 24
_MAX_REPORTS, _MAX_NODES, _MAX_LINKS = 1 << 14, 1 << 26, 1 << 24
_TOUCH_BYTES, _MAX_TOUCHES = 24, 1 << 26
_SERIAL_BYTES = {
    "stored_overflows": 32 << 16,
    "overwritten": 24 << 16,
    "links": _MAX_LINKS * _LINK_BYTES,
    "nodes": _MAX_NODES * _NODE_BYTES,
}
_LOCALS_ADDRESS = 1 << 48
_BLOCK_BYTES = 512
_MAX_FROM_HEAP = 4 << 20  # Clearing what the last launch freed is cheaper than a fault for each new page.


def struct_of_words(declaration: str) -> type[ctypes.Structure]:
    """A C struct of 64-bit fields, such as "count size[3]". Its empty `__slots__` make a mistyped name an error."""
    parts = (field.rstrip("]").partition("[") for field in declaration.split())
    fields = [(name, ctypes.c_uint64 * int(length) if length else ctypes.c_uint64) for name, _, length in parts]
    return type("Words", (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})


NativeObject = struct_of_words(
    "space start size cells byte_cells initialised padding element_bytes first_touches claims blocks"
)
NativeResults = struct_of_words("report_count dropped_reports touch_count")
NativeSchedule = struct_of_words(
    "next_group padding[7] chosen_groups mode needed_mode is_second_pass finished_workers is_stopped"
)
NativeOwn = struct_of_words(
    """results reports objects locals local_taints threadgroup threadgroup_initialised never_set threadgroup_taints
    spare origins loops"""
)
NativeSession = struct_of_words(
    """threads[3] group_size[3] group_count order_step order_start max_steps finds_non_finite is_worst_case seed
    objects object_count sites site_count has_exchanges has_atomics worker_count arenas stack_bytes local_bytes
    threadgroup_bytes threadgroup_shift own own_bytes schedule touches touch_capacity group_times nodes links
    node_capacity link_capacity stored_overflows overwritten observer"""
)


@dataclass(frozen=True)
class Memory:
    """One memory object: a buffer, a view or an array that a pointer may address."""

    name: str
    space: str
    address: int = 0  # The session places threadgroup and private memory itself.
    size: int = 0
    element_bytes: int = 1
    padding: Sequence[int] = ()
    is_writable: bool = False
    initialised: NDArray[Any] | None = None  # a flag for each byte, where some may not have been


class Report(NamedTuple):
    kind: int
    site: int
    other_site: int
    object: int
    thread: int
    other_thread: int
    group: int
    other_group: int
    first: int
    second: int
    times: int


_REPORTS_BYTES = _MAX_REPORTS * 8 * len(Report._fields)


class Session:
    def __init__(
        self,
        code: Instrumented,
        grid: Grid,
        checks: Checks,
        parameters: list[Memory],
        others: list[Memory],
        cores: int = 0,
    ) -> None:
        """`parameters` are in the order of their numbers. `others` are reached through pointers in memory.

        With no `cores`, the launch makes one serial run, and none that it might have to undo.
        """
        if grid.threads_per_group > MAX_THREADS:
            raise LaunchError(f"a checked launch has up to {MAX_THREADS} threads in a group")
        self.code, self.grid, self._kept = code, grid, list[NDArray[Any]]()
        self.chosen = None if checks.groups is None else sorted({_chosen_index(g, grid.groups) for g in checks.groups})
        group_count = len(self.chosen) if self.chosen else math.prod(grid.groups)
        if group_count > MAX_GROUPS:
            raise LaunchError(f"{group_count:,} threadgroups are too many to check; choose some with `groups`")
        self.objects = [Memory("", "table"), *parameters, *self._variables(), *others]
        if len(self.objects) > MAX_OBJECTS:
            raise LaunchError(f"a checked launch can reach up to {MAX_OBJECTS:,} arrays, not {len(self.objects):,}")
        most_workers = min(max(cores, 1), _MAX_WORKERS)
        self.worker_count = min(most_workers, group_count)
        if cores and not (checks.worst_case or code.has_atomics or code.has_polls):
            mode, self._slots = _APART, 1 + 2 * self.worker_count
        else:
            mode, self._slots = (_IN_LOCKSTEP, 1 + self.worker_count) if self.worker_count > 1 else (_SERIAL, 1)
        self._kept.append(arena := arenas.shared(code.arena_bytes, most_workers))
        self._schedule = NativeSchedule(mode=mode, chosen_groups=self.pin(self.chosen, np.uint64) if self.chosen else 0)
        step, start = _shuffled_order(group_count, checks.seed) if checks.worst_case else (1, 0)
        self._native = NativeSession(
            threads=grid.threads,
            group_size=grid.group_size,
            group_count=group_count,
            order_step=step,
            order_start=start,
            max_steps=checks.max_steps,
            finds_non_finite=finds_non_finite(checks),
            is_worst_case=checks.worst_case,
            seed=checks.seed,
            object_count=len(self.objects),
            sites=code.native_sites.ctypes.data,
            site_count=len(code.sites),
            has_exchanges=code.facts.uses_matrices,
            has_atomics=code.has_atomics,
            worker_count=self.worker_count,
            arenas=arena.ctypes.data,
            stack_bytes=arenas.stack_bytes_in(code.arena_bytes),
            schedule=ctypes.addressof(self._schedule),
            node_capacity=_MAX_NODES,
            link_capacity=_MAX_LINKS,
        )
        self._rows = (NativeObject * len(self.objects))()
        self._place_own_memory()
        self._place_shadows()
        self._describe_objects()
        passes = range(2 if mode == _APART and self.worker_count > 1 else 1)
        self.arguments = [struct.pack("<2Q", ctypes.addressof(self._native), number) for number in passes]

    def share(self, state: ctypes.Structure) -> None:
        """Gives an observer's native code its state, which is kept for as long as the launch may run."""
        self._observer, self._native.observer = state, ctypes.addressof(state)

    def keep_footprint(self) -> None:
        """Has the launch record the bytes that it accesses in buffers and textures, for `footprint_of`."""
        self._touches = self.reserve(self._slots * _MAX_TOUCHES * _TOUCH_BYTES).reshape(self._slots, -1)
        self._native.touches, self._native.touch_capacity = self._touches.ctypes.data, _MAX_TOUCHES
        for row, memory in zip(self._rows, self.objects, strict=True):
            if memory.space in ("device", "texture"):
                row.first_touches = self.reserve(self._slots * 4 * (memory.size // 64 + 1)).ctypes.data

    def touches(self) -> list[NDArray[np.uint8]]:
        """Those of each worker."""
        counts = ((number, results.touch_count) for number, results in self._results())
        return [self._touches[at, _TOUCH_BYTES : _TOUCH_BYTES * (count + 1)] for at, count in counts]

    def reorder(self, groups: list[int]) -> None:
        """Takes the flat indices of the same groups in a new order. Those that have started must not move."""
        self.chosen, self._schedule.chosen_groups = groups, self.pin(groups, np.uint64)

    @property
    def ran_in_parallel(self) -> bool:
        return self.worker_count > 1 and self._schedule.mode != _SERIAL

    @property
    def ran_in_lockstep(self) -> bool:
        return bool(self._schedule.mode != _APART)

    @property
    def dropped_reports(self) -> int:
        return sum(results.dropped_reports for _, results in self._results())

    @property
    def ran_everything(self) -> bool:
        is_complete = self._schedule.finished_workers == self.worker_count and not self._schedule.is_stopped
        return is_complete and len(self.chosen or ()) in (0, math.prod(self.grid.groups))

    def reports(self) -> list[Report]:
        """Of each kind at each pair of sites, the one from the earliest group."""
        merged: dict[tuple[int, ...], Report] = {}
        for number in (number for number, results in self._results() if results.report_count):
            rows = self._own_part("reports", number, _REPORTS_BYTES).view(np.int64).reshape(_MAX_REPORTS, -1)
            for report in map(Report._make, rows[rows[:, -1] != 0].tolist()):
                if known := merged.get(report[:4]):
                    report = min(known, report, key=lambda one: one.group)._replace(times=known.times + report.times)
                merged[report[:4]] = report
        return sorted(merged.values())

    def position_of(self, group_number: int, thread: int) -> tuple[Size3, Size3]:
        """Of the group, and of the thread in it."""
        place = (group_number * self._native.order_step + self._native.order_start) % self._native.group_count
        group = position_in(self.chosen[place] if self.chosen else place, self.grid.groups)
        return group, position_in(thread, self.grid.size_of_group(group))

    def reserve(self, size: int, is_dense: bool = False) -> NDArray[np.uint8]:
        is_small = is_dense and size <= _MAX_FROM_HEAP
        self._kept.append(np.zeros(size, np.uint8) if is_small else arenas.zeros(size, is_sparse=not is_dense))
        return self._kept[-1]

    def pin(self, rows: Any, dtype: Any) -> int:
        self._kept.append(np.array(rows, dtype))
        return int(self._kept[-1].ctypes.data)

    def _variables(self) -> list[Memory]:
        tables, found = iter(self.code.table_addresses), []
        for space, size, (name, element_bytes, padding) in self.code.variables:
            address = next(tables) if space == "table" else 0
            found.append(Memory(name, space, address, size, element_bytes or 1, padding, space == "threadgroup"))
        return found

    def _results(self) -> list[tuple[int, Any]]:
        lowest = {_SERIAL: 0, _IN_LOCKSTEP: 1, _APART: 1 + self.worker_count}[self._schedule.mode]
        numbers = range(lowest, lowest + self.worker_count) if lowest else [0]
        first, step = self._own_addresses.results, self._native.own_bytes
        return [(number, NativeResults.from_address(first + number * step)) for number in numbers]

    def _own_part(self, name: str, worker: int, size: int) -> NDArray[np.uint8]:
        start: int = self._own_offsets[name] + worker * self._native.own_bytes
        return self._own[start : start + size]

    def _place_own_memory(self) -> None:
        """Lays out what each worker has for itself, and what only a serial run uses.

        The objects get the addresses of worker 0.
        """
        ends, offsets = {"threadgroup": 0, "private": 0}, {}
        for number, memory in enumerate(self.objects):
            if memory.space in ends:
                offsets[number] = ends[memory.space]
                ends[memory.space] += round_up(memory.size + 1, 64 if memory.space == "threadgroup" else 16)
        self.local_bytes, shared, sites = ends["private"], ends["threadgroup"], self.code.sites
        sizes = {
            "results": ctypes.sizeof(NativeResults),
            "objects": ctypes.sizeof(self._rows),
            "spare": max(8, *self.code.access_sizes),
            "threadgroup": shared,
            "threadgroup_initialised": shared,
            "never_set": shared,
            "locals": self.grid.threads_per_group * self.local_bytes,
            "local_taints": 4 * self.grid.threads_per_group * self.local_bytes,
            "threadgroup_taints": 4 * shared,
            "loops": len(sites) * _LOOP_BYTES,
            "reports": _REPORTS_BYTES,
            "origins": len(sites) * MAX_THREADS * _ORIGIN_BYTES,
        }
        self._native.threadgroup_shift = shift = int(2 in self.code.access_sizes)
        cell_bytes = _CELL_BYTES << shift  # for each word
        shadows = {"cells": shared // 4 * cell_bytes, "byte_cells": shared * cell_bytes}
        serial = {"group_times": 4 * (self._native.group_count + 1)} | _SERIAL_BYTES
        self._own_offsets, own_bytes = _laid_out(sizes | shadows)
        serial_offsets, serial_bytes = _laid_out(serial)
        self._own = self.reserve(self._slots * own_bytes + serial_bytes)  # One mapping, since each takes time.
        start = self._own.ctypes.data
        for name, offset in serial_offsets.items():
            setattr(self._native, name, start + self._slots * own_bytes + offset)
        addresses = {name: start + offset for name, offset in self._own_offsets.items()}
        self._own_addresses = NativeOwn(**{name: addresses[name] for name in sizes})
        self._native.own = ctypes.addressof(self._own_addresses)
        self._native.own_bytes = own_bytes
        self._native.local_bytes, self._native.threadgroup_bytes = self.local_bytes, shared
        for number, offset in offsets.items():
            if (memory := self.objects[number]).space == "private":
                self.objects[number] = replace(memory, address=_LOCALS_ADDRESS + offset)
                continue
            flags, row = self._own_part("threadgroup_initialised", 0, shared)[offset:], self._rows[number]
            self.objects[number] = replace(memory, address=addresses["threadgroup"] + offset, initialised=flags)
            row.cells = addresses["cells"] + offset // 4 * cell_bytes
            row.byte_cells = addresses["byte_cells"] + offset * cell_bytes

    def _place_shadows(self) -> None:
        """Objects that overlap share their shadow cells, so that a race between two aliases is found."""
        free = arenas.for_shadows()

        def take(size: int) -> int:
            nonlocal free
            part, free = (free[:size], free[size:]) if size <= len(free) else (self.reserve(size), free)
            return int(part.ctypes.data)

        shared = [(at, m) for at, m in enumerate(self.objects) if m.space in ("device", "texture") and m.size]
        for start, end, members in merge_ranges((memory.address, memory.size) for _, memory in shared):
            run = [shared[member] for member in members]
            if not any(memory.is_writable for _, memory in run):
                continue
            start -= start % _BLOCK_BYTES
            words = round_up(end - start, _BLOCK_BYTES) // 4
            whole, split = take(words * _CELL_BYTES), self.reserve(4 * words * _CELL_BYTES).ctypes.data
            claims = take(words * _CLAIM_BYTES) if self._slots > 1 else 0
            blocks = self.reserve(4 * words // _BLOCK_BYTES, is_dense=True).ctypes.data
            for number, memory in run:
                row, word = self._rows[number], memory.address // 4 - start // 4
                row.cells, row.byte_cells = whole + word * _CELL_BYTES, split + 4 * word * _CELL_BYTES
                row.claims = claims and claims + word * _CLAIM_BYTES
                row.blocks = blocks + (memory.address - start) // _BLOCK_BYTES

    def _describe_objects(self) -> None:
        for row, memory in zip(self._rows, self.objects, strict=True):
            row.space, row.start, row.size = _SPACES.index(memory.space), memory.address, memory.size
            row.initialised = 0 if memory.initialised is None else memory.initialised.ctypes.data
            row.element_bytes = size = memory.element_bytes
            row.padding = self.pin(np.isin(range(size), memory.padding), np.uint8) if memory.padding else 0
        self._native.objects = ctypes.addressof(self._rows)


def _laid_out(sizes: dict[str, int]) -> tuple[dict[str, int], int]:
    """The offset of each part, and the bytes of the pages that hold them all."""
    starts = [0, *itertools.accumulate((size + 64) // 64 * 64 for size in sizes.values())]
    return dict(zip(sizes, starts, strict=False)), round_up(starts[-1], 4096)


def _shuffled_order(count: int, seed: int) -> tuple[int, int]:
    """The step and the start of a walk that visits every group, and begins with another than the first."""
    choices = random.Random(seed)
    step = next(step for step in itertools.count(choices.randrange(2, count + 2)) if math.gcd(step, count) == 1)
    return step, choices.randrange(1, max(count, 2))


def _chosen_index(group: Any, counts: Size3) -> int:
    """A negative number counts from the end."""
    is_flat = isinstance(group, int | np.integer)
    limits = [math.prod(counts)] if is_flat else counts
    position: list[Any] = [group] if is_flat else list(group) if isinstance(group, tuple | list) else [None]
    fits = (isinstance(at, int | np.integer) and -most <= at < most for at, most in zip(position, limits, strict=False))
    if not (0 < len(position) <= 3 and all(fits)):
        raise LaunchError(f"there is no threadgroup {group!r} to check in a grid of {counts} groups")
    return sum(int(at) % limits[axis] * math.prod(limits[:axis]) for axis, at in enumerate(position))
