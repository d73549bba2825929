"""Runs a job on the CPU in lockstep, and collects the raw counts. native/state.h has the other side of the layouts."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.compiler.msl.source_lines import SourceLines
from anymetal.core.addresses import merge_ranges
from anymetal.core.errors import Finding, KernelFault, explained
from anymetal.core.launch import Grid
from anymetal.core.reflection import EntryPoint
from anymetal.core.types import Pointer, TensorType, round_up
from anymetal.jobs import job as jobs
from anymetal.profiler import sampling
from anymetal.profiler.devices import DeviceModel
from anymetal.profiler.tracer import Tracer
from anymetal.runtime import access, discovery
from anymetal.runtime.checking import CheckedLaunch, checked_build
from anymetal.runtime.dispatch import Dispatch
from anymetal.runtime.kernel import Kernel
from anymetal.runtime.memory.buffer import Buffer
from anymetal.runtime.textures.texture import Texture
from anymetal.sanitizer.checks import Checks
from anymetal.sanitizer.instrument.objects import UNNAMED_CONSTANT
from anymetal.sanitizer.session import Memory, Session, struct_of_words

SECTOR_BYTES, MAX_LEVELS = 32, 3
SPACES = ("device", "constant", "threadgroup", "texture")
TRAFFIC = (
    "accesses",
    "bytes",
    "requests",
    "sectors",
    "needed",
    "scattered",
    "new_sectors",
    "passes",
    "conflicts",
    "collisions",
)
MAX_SAMPLE = 1 << 16
_EFFORT = 100_000_000  # in events, so that the sample is the same on every machine
_EFFORT_OF_A_THREAD = 8
_MAX_STEPS = 1 << 34
_REQUESTS_BYTES, _SEEN_BYTES, _LAST_PIXEL_BYTES = 288 << 14, 8 << 18, 32
_KEPT_ALIGNMENT = 16  # Any greater alignment of a NumPy array is chance.
_LARGEST_CONSTANTS = 64 << 10  # Larger ones go through the data caches.
NativeTrace = struct_of_words(
    "weights objects stretches branches accesses traffic requests seen last_pixels "
    "models model_count request_count effort"
)


@dataclass
class Trace:
    kernel: EntryPoint
    grid: Grid
    traced_groups: int
    effort: int
    footprint: int  # the bytes of the arrays that go through the caches
    read_arrays: set[str]  # the names of those that a traced thread read
    notes: dict[str, Any]  # Tracer's
    source: SourceLines
    stretches: NDArray[np.float64]  # threads and SIMD groups
    branches: NDArray[np.float64]  # executions, and the divergent ones
    traffic: NDArray[np.float64]  # by access, SPACES and TRAFFIC
    service: list[NDArray[np.float64]]  # for each model, by access: a Service
    overruns: list[Finding]


def trace(job: jobs.Job, models: Sequence[DeviceModel], most_groups: int | None = None) -> Trace:
    """`most_groups` is 0 for all, and None for as many as take a few seconds."""
    kernel = jobs.kernel_of(replace(job, checks=None, timeout=None), discovery.device("cpu"))
    if most_groups == 0:
        return _run(job, kernel, models, None)
    pilot = _run(job, kernel, models, 3)
    total = math.prod(pilot.grid.groups)
    effort = pilot.effort / max(pilot.traced_groups, 1) + _EFFORT_OF_A_THREAD * pilot.grid.threads_per_group
    wanted = most_groups or int(_EFFORT / effort)
    if pilot.traced_groups == total or (wanted <= pilot.traced_groups and not most_groups):
        return pilot
    return _run(job, kernel, models, None if wanted >= total else min(wanted, MAX_SAMPLE))


def _run(job: jobs.Job, kernel: Kernel, models: Sequence[DeviceModel], group_count: int | None) -> Trace:
    prepared = jobs.prepare(job, kernel, lambda _: None)
    dispatch = prepared.dispatch()
    shape = dispatch.shape
    total, sample = math.prod(shape.grid.groups), None
    if group_count and group_count < total:
        polls = checked_build(dispatch.program, dispatch.entry, dispatch.constants, Checks(), Tracer()).notes["polls"]
        choose = sampling.first_groups if polls else sampling.spread_groups
        sample = choose(shape.grid.groups, group_count)
    checks = Checks(groups=sample, max_steps=_MAX_STEPS)
    # With nothing writable or unwritten, the checks for races and unwritten bytes cost nothing.
    launch = CheckedLaunch(
        dispatch, checks, Tracer(), lambda memory: replace(memory, is_writable=False, initialised=None)
    )
    session, notes = launch.session, launch.session.code.notes

    def table(*shape: int) -> NDArray[np.float64]:
        return session.reserve(8 * math.prod(shape)).view(np.float64).reshape(shape)

    accesses, objects = len(notes["accesses"]), _object_table(dispatch, session)
    stretches, branches = table(len(notes["stretches"]), 6), table(len(notes["branches"]), 4)
    traffic, service = table(accesses, len(SPACES), len(TRAFFIC)), [table(accesses, 2 * MAX_LEVELS + 3) for _ in models]
    state = NativeTrace(
        weights=session.pin(list(sample.values()), np.float64) if sample else 0,
        objects=objects.ctypes.data,
        stretches=stretches.ctypes.data,
        branches=branches.ctypes.data,
        accesses=session.pin([(flags, line, 0, 0, 0, 0) for line, flags in notes["accesses"]], np.uint64),
        traffic=traffic.ctypes.data,
        requests=session.reserve(_REQUESTS_BYTES).ctypes.data,
        seen=session.reserve(_SEEN_BYTES).ctypes.data,
        last_pixels=session.reserve(_LAST_PIXEL_BYTES * shape.grid.threads_per_group).ctypes.data,
        models=session.pin([_model_row(session, *pair) for pair in zip(models, service, strict=True)], np.uint64),
        model_count=len(models),
    )
    session.share(state)
    if total and (fault := launch.run()[1]):
        raise fault
    findings = launch.findings()
    for hang in (finding for finding in findings if finding.kind == "hang"):
        raise KernelFault(f"kernel '{kernel.name}' did not end when traced:\n{explained(hang)}", [hang])
    overruns = [finding for finding in findings if finding.kind == "out-of-bounds"]
    cached, read = (list(itertools.compress(session.objects, flags)) for flags in objects[:, 2:].T)
    return Trace(
        kernel=dispatch.entry,
        grid=shape.grid,
        traced_groups=len(sample) if sample else total,
        effort=state.effort,
        footprint=sum(memory.size for memory in cached),
        read_arrays={name for name, array in prepared.resident.items() if _overlaps(array, read)},
        notes=notes,
        source=launch.lines,
        stretches=stretches[:, :2],
        branches=branches[:, :2],
        traffic=traffic,
        service=service,
        overruns=overruns,
    )


def _overlaps(array: Buffer | Texture, objects: list[Memory]) -> bool:
    buffer = access.memory_of(array)
    assert buffer is not None
    return any(-buffer.nbytes < access.start_of(buffer) - memory.address < memory.size for memory in objects)


def _object_table(dispatch: Dispatch, session: Session) -> NDArray[np.uint64]:
    """Gives each array an address at the start of a cache line, as on a GPU. Arrays that overlap still do."""
    declared = {
        number: parameter.type.space
        for number, parameter in enumerate(dispatch.entry.resources, 1)
        if isinstance(parameter.type, Pointer) and not isinstance(parameter.type, TensorType)
    }
    last_parameter = len(dispatch.entry.resources) + 1  # the shader log
    members = {named.path: named.kind.space for named in dispatch.arguments.named if type(named.kind) is Pointer}
    rows, placed = np.zeros((len(session.objects), 4), np.uint64), 0  # each a Traced
    for start, end, numbers in merge_ranges((memory.address, memory.size) for memory in session.objects):
        shift = round_up(placed, 512) + start % _KEPT_ALIGNMENT - start
        placed = end + shift
        for number in numbers:
            memory = session.objects[number]
            space = declared.get(number, memory.space)
            if memory.space == "device":  # The sanitizer also calls a `constant` member of an argument buffer that.
                space = members.get(memory.name, space)
            elif memory.space == "table" and number > last_parameter and memory.name != UNNAMED_CONSTANT:
                space = "constant"
            is_cached = space in ("device", "texture") or (space == "constant" and memory.size > _LARGEST_CONSTANTS)
            rows[number, :3] = (
                SPACES.index(space) if space in SPACES else len(SPACES),
                memory.address + shift,
                is_cached,
            )
    return rows


def _model_row(session: Session, model: DeviceModel, service: NDArray[np.float64]) -> list[int]:
    row = [model.units, len(model.caches)]
    for cache in model.caches:
        lines, copies = cache.bytes // cache.line_bytes, model.units if cache.is_per_unit else 1
        row += [lines // cache.ways, cache.ways, (cache.line_bytes // SECTOR_BYTES).bit_length() - 1, cache.is_per_unit]
        row.append(session.reserve(8 * lines * copies).ctypes.data)
    return [*row, *[0] * 5 * (MAX_LEVELS - len(model.caches)), service.ctypes.data]
