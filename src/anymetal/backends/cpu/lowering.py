"""Turns a kernel, written for one thread, into a table of functions that each run many."""

import contextlib
import re
from collections import Counter
from collections.abc import Container

from anymetal.backends.cpu import ranges
from anymetal.backends.cpu.bfloat import without_bfloat
from anymetal.backends.cpu.divisions import divide_without_traps
from anymetal.backends.cpu.frame import EXCHANGE_INPUT_ROWS, EXCHANGE_OUTPUT_ROWS, Frame
from anymetal.backends.cpu.guards import hoist_guards
from anymetal.backends.cpu.memory import MemoryTags, alias_classes
from anymetal.backends.cpu.pacing import yield_around_shared_writes
from anymetal.backends.cpu.regions import FUNCTION_ATTRIBUTES, REGION, THREADGROUP, Region, RegionWriter
from anymetal.backends.cpu.simd import exchanges
from anymetal.backends.cpu.simd import regions as simd
from anymetal.backends.cpu.simd.analysis import Analysis
from anymetal.backends.cpu.simd.arrays import interleave_arrays
from anymetal.backends.cpu.simd.operations import Unsupported
from anymetal.backends.cpu.simd.splits import divergent_blocks, split_around_matrices
from anymetal.backends.cpu.simd.widening import widen
from anymetal.backends.cpu.skipping import return_if_skipped
from anymetal.compiler import optimizer
from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes import entry
from anymetal.compiler.passes.arguments import lower_arguments
from anymetal.compiler.passes.simd import inactive_lanes, ranks, sync_points
from anymetal.compiler.passes.simd.sync_points import SyncPlan
from anymetal.compiler.passes.variables import place_threadgroup_variables
from anymetal.compiler.unit import KernelCode
from anymetal.core.launch import SIMD_WIDTH, ArgumentLayout

PROGRAM = "@am_program"
NEEDS = "@am_needs"  # the last two members of executor.LoadedKernel
_MAX_COPIED_INSTRUCTIONS = 60
_HINTS_ONLY = ("@llvm.lifetime.", "@llvm.experimental.noalias.scope.decl", "@llvm.assume")


def lower(
    code: KernelCode,
    layout: ArgumentLayout,
    max_threads: int,
    skip_flags_offset: int | None = None,
    vector_width: int = 0,
) -> Module:
    """A `vector_width`, in floats, promises that every row of every group is made of whole SIMD groups."""
    if vector_width and ranks.CONVERGE in code.text and not code.facts.saved_words:
        with contextlib.suppress(Unsupported):
            return _Lowering(code, layout, max_threads, skip_flags_offset).in_vectors(vector_width)
    return _Lowering(code, layout, max_threads, skip_flags_offset).in_loops()


class _Lowering:
    def __init__(self, code: KernelCode, layout: ArgumentLayout, max_threads: int, flags_offset: int | None) -> None:
        self._max_threads, self._argument_bytes, self._saved_words = max_threads, layout.size, code.facts.saved_words
        module = code.module()
        self._uses_addresses = _uses_addresses(module)
        module.target = []  # Clang supplies the processor's own; struct layouts are the same.
        kernel = module.functions[entry.KERNEL]
        kernel.rewrite(lambda instruction: [] if instruction.callee.startswith(_HINTS_ONLY) else None)
        base = f"bitcast ptr addrspace(3) {THREADGROUP} to ptr addrspace(3)"
        place_threadgroup_variables(module, kernel, base)
        guarded = list(ranges.guarded_stores(module, kernel, base, max_threads))
        lower_arguments(kernel, code.resources, layout, base, code.facts.static_threadgroup_bytes)
        if flags_offset is not None:
            return_if_skipped(kernel, flags_offset)
        self._tags = MemoryTags(module)
        self._tags.tag(kernel)
        mark = ranges.new_mark(module)
        for store in guarded:
            store.metadata["alias.scope"] = mark
        self._module = module.without_address_spaces(1, 3)
        self._kernel = self._module.functions.pop(entry.KERNEL)
        _exchange_saved_operands(self._kernel)

    def in_loops(self) -> Module:
        """Each region loops over threads, and LLVM vectorises that loop if it can."""
        module, kernel, tags, plan = self._module, self._kernel, self._tags, self._plan()
        tags.make_threadgroup_atomics_plain(kernel)
        _split_shared_code(kernel, plan)
        frame, regions = self._cut(plan)
        independent = module.add_metadata(f'!{{!"llvm.loop.parallel_accesses", {tags.independent}}}')
        # Rows are often as short as one vector, and unrolling would pass them to the scalar remainder.
        no_unrolling = '!{!"llvm.loop.interleave.count", i32 1}, !{!"llvm.loop.unroll.disable"}'
        hints = f"distinct !{{!self, {independent}, {no_unrolling}}}"
        for name, region in regions.items():
            module.add(RegionWriter(region, frame, tags, module.add_metadata(hints), self._argument_bytes).write(name))
        module = optimizer.optimize(module, ["sroa"])
        for function in module.definitions():
            hoist_guards(function)
            divide_without_traps(module, function)
        return without_bfloat(module)

    def in_vectors(self, usual_width: int) -> Module:
        """Each region is vectorised by `simd/`. Raises Unsupported for a kernel that does not suit it."""
        module, kernel, tags = self._module, self._kernel, self._tags
        simd.check_instructions(kernel, tags.alias_class["private"])
        simd.sink_constant_offsets(kernel)
        interleave_arrays(module, kernel, tags.alias_class["private"])
        replacements = exchanges.replacements(kernel) if ranks.MATRIX_STEP in module.functions else {}
        plan = self._plan()
        simd.check_plan(plan)
        simd.check_gain(kernel, plan)
        simd.absorb_points(kernel, plan, replacements)
        _split_shared_code(kernel, plan, excluded=divergent_blocks(kernel))
        split_around_matrices(kernel, plan)
        simd.check_plan(plan)
        frame, regions = self._cut(plan)
        module.add(simd.DECLARATIONS)
        known, widths = simd.shapes_in_frame(module, kernel, frame), {}
        for name, region in regions.items():
            writer = simd.VectorRegionWriter(region, frame, tags, "", self._argument_bytes)
            widths[name] = writer.width(usual_width)
            module.add(writer.write_for(name, widths[name], list(known)))
        module = optimizer.optimize(module, ["sroa", "lcssa"])
        for function in module.definitions():
            divide_without_traps(module, function)
        module = without_bfloat(module)
        classes = alias_classes(module)
        in_frame = f", !tbaa {classes['frame']}" if "frame" in classes else ""
        products = exchanges.Products(usual_width, frame.exchange_offset, in_frame)
        for name, width in widths.items():
            analysis = Analysis(module, module.functions[name], width, list(known.values()))
            if width < SIMD_WIDTH and simd.is_mostly_masked(analysis):
                simd.take_lanes_one_at_a_time(module.functions[name])
            else:
                module.add(widen(module, analysis, module.functions[name], classes, products))
        return module

    def _plan(self) -> SyncPlan:
        plan = sync_points.plan_sync_points(self._kernel, spin_loops_yield=True)
        yield_around_shared_writes(self._kernel, plan, self._tags.alias_class["threadgroup"])
        return plan

    def _cut(self, plan: SyncPlan) -> tuple[Frame, dict[str, Region]]:
        """Adds the table of the regions, which the caller then writes."""
        module, kernel = self._module, self._kernel
        ranks.drop_uniform_marks(kernel)
        width = self._max_threads if plan.whole_group else SIMD_WIDTH
        frame = Frame(module, kernel, plan, width, self._tags.alias_class["arguments"], self._saved_words)
        for helper in module.definitions():
            helper.suffix = f"noinline {FUNCTION_ATTRIBUTES}"
        regions = {f"{REGION}{region.number}": region for region in _regions(kernel, plan)}
        rows = [
            f"{{ ptr, i64 }} {{ ptr {name}, i64 {int(bool(region.point and region.point.yields))} }}"
            for name, region in regions.items()
        ]
        table = f"[{len(rows)} x {{ ptr, i64 }}]"
        contents = f"{{ i64 {width}, i64 {frame.size}, {table} [{', '.join(rows)}] }}"
        module.add(f"{PROGRAM} = constant {{ i64, i64, {table} }} {contents}, align 8")
        module.add(f"{NEEDS} = constant [2 x i64] [i64 {frame.array_bytes}, i64 {self._uses_addresses:d}], align 8")
        return frame, regions


def _regions(kernel: Function, plan: SyncPlan) -> list[Region]:
    """Numbered in the order of priority: by rank, after the splits, at which no thread waits for another."""
    ordered = sorted(plan.points, key=lambda point: -1 if point.kind == "split" else point.rank)
    numbered = {point.block.label: (number, point) for number, point in enumerate(ordered, 1)}
    edges, blocks = flow.successors(kernel), {block.label: block for block in kernel.blocks}
    position = {label: index for index, label in enumerate(blocks)}
    regions = []
    for start, (number, point) in [(kernel.blocks[0].label, (0, None)), *numbered.items()]:
        labels, following = sync_points.region_from(edges, start, numbered)
        inside = [blocks[label] for label in [start, *sorted(labels - {start}, key=position.__getitem__)]]
        regions.append(Region(number, point, inside, {label: numbered[label] for label in following}))
    return regions


def _uses_addresses(module: Module) -> bool:
    """Whether any pointer comes from memory or from an integer, and not straight from a parameter."""
    return re.search(r"inttoptr|= (load|extractvalue) [^,\n]*\bptr\b", str(module)) is not None


def _split_shared_code(kernel: Function, plan: SyncPlan, excluded: Container[str] = ()) -> None:
    """Code that several regions reach is copied into each. Past a small size, it becomes a region itself."""
    edges = flow.successors(kernel)
    stops = {point.block.label for point in plan.points}
    blocks = {block.label: block for block in kernel.blocks}
    reached = Counter[str]()
    for start in (kernel.blocks[0].label, *stops):
        reached.update(sync_points.region_from(edges, start, stops)[0])
    joins: list[str] = []
    for label in reversed(flow.postorder(edges, kernel.blocks[0].label)):
        if reached[label] > 1 and label not in stops and label not in excluded:
            downstream = sync_points.region_from(edges, label, stops)[0]
            if sum(len(blocks[inside].instructions) for inside in downstream) > _MAX_COPIED_INSTRUCTIONS:
                joins.append(label)
                reached.subtract(dict.fromkeys(downstream, reached[label] - 1))
                stops.add(label)
    sync_points.add_splits(kernel, plan, joins)


def _exchange_saved_operands(kernel: Function) -> None:
    """They are further rows of the exchange, after its inputs and outputs."""

    def change(call: Instruction) -> list[str] | None:
        if call.callee not in (inactive_lanes.SAVE, inactive_lanes.SAVED):
            return None
        (slot, operand, *_), row = call.arguments(), kernel.fresh("row")
        if call.callee == inactive_lanes.SAVE:
            writing = f"call void {ranks.PUT}(i32 {row}, {operand})"
            return [f"{row} = add i32 {slot.value}, {EXCHANGE_INPUT_ROWS + EXCHANGE_OUTPUT_ROWS}", writing]
        reading = f"{call.result} = call i32 {ranks.GET}(i32 {row}, {operand})"
        return [f"{row} = add i32 {slot.value}, {EXCHANGE_OUTPUT_ROWS}", reading]

    kernel.rewrite(change)
