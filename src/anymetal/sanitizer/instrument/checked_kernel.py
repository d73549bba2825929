"""Builds a kernel in which every access and sync point is a call to the checks."""

import ctypes
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anymetal.backends.cpu import native_code
from anymetal.backends.cpu.bfloat import without_bfloat
from anymetal.backends.program import Constants
from anymetal.compiler import locations, optimizer, specialise
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import Declared, Located, SourceLocation
from anymetal.compiler.passes import entry, faults, harden, null_pointers, tensor_requirements, variables
from anymetal.compiler.passes.arguments import threadgroup_parameter_count
from anymetal.compiler.passes.calls import call_stack
from anymetal.compiler.passes.simd import inactive_lanes, ranks
from anymetal.compiler.passes.target import CPU
from anymetal.compiler.unit import Unit
from anymetal.compiler.unsupported import refusal_among
from anymetal.core.errors import Error, compile_error
from anymetal.core.reflection import EntryPoint
from anymetal.sanitizer import arenas
from anymetal.sanitizer.checks import Variant
from anymetal.sanitizer.instrument import marks, phases, sync_table, worst_case
from anymetal.sanitizer.instrument.aggregates import take_apart
from anymetal.sanitizer.instrument.events import EventWriter, Marked
from anymetal.sanitizer.instrument.objects import TABLES, Objects, Variable
from anymetal.sanitizer.instrument.overflows import follow_overflows
from anymetal.sanitizer.instrument.products import batch_products
from anymetal.sanitizer.instrument.sites import MAX_SITES, Edits, Flag, Site, Sites
from anymetal.sanitizer.instrument.suspects import Suspects
from anymetal.sanitizer.instrument.unrolling import unroll_products
from anymetal.sanitizer.instrument.unset_locals import UNSET, UnsetLocals
from anymetal.sanitizer.observer import Observer
from anymetal.toolchain import cache, llvm

_HERE = Path(__file__).parent
_INLINE = [*specialise.INLINE, "sccp", *specialise.INLINE]  # The second round inlines calls through known pointers.
_TIDY = ["sroa", "sccp", "simplify_cfg", "sroa", "aggressive_dce", "simplify_cfg", "global_dead_code_eliminate"]
_ATTRIBUTES = "nounwind null_pointer_is_valid"


@dataclass(frozen=True)
class Instrumented:
    library: ctypes.CDLL
    sites: list[Site]
    variables: list[Variable]
    arena_bytes: int
    notes: Any  # the observer's
    facts: specialise.Facts

    @property
    def program(self) -> int:
        return ctypes.addressof(ctypes.c_char.in_dll(self.library, "am_program"))

    @cached_property
    def native_sites(self) -> NDArray[np.uint32]:
        return np.array([(site.size, site.alignment, site.flags, site.detail) for site in self.sites], np.uint32)

    @cached_property
    def access_sizes(self) -> set[int]:
        return {site.size for site in self.sites}

    @cached_property
    def has_atomics(self) -> bool:
        return any(site.flags & Flag.ATOMIC for site in self.sites)

    @cached_property
    def has_polls(self) -> bool:
        return any(site.flags & Flag.POLLS for site in self.sites)

    @cached_property
    def table_addresses(self) -> list[int]:
        count = sum(variable.space == "table" for variable in self.variables)
        return list((ctypes.c_uint64 * count).in_dll(self.library, TABLES))


_loaded: dict[str, Instrumented] = {}


def instrumented(
    unit: Unit, kernel: EntryPoint, constants: Constants, variant: Variant, observer: Observer
) -> Instrumented:
    target = native_code.host_target()
    settings = variant, type(observer).__name__, observer.settings()
    key = repr((unit.key, kernel.file, kernel.symbol, sorted(constants.items()), settings, target))

    def build() -> bytes:
        with ThreadPoolExecutor(1) as beside:  # In an empty cache, the native checks take as long as this kernel.
            beside.submit(native_code.build_object, observer.native_source, target)
            module, sites, found, facts = instrument(unit, kernel, constants, variant, observer)
        text = str(module)
        head = json.dumps([sites, found, _arena_bytes(text), observer.notes(), asdict(facts)])
        return head.encode() + b"\n" + build_library(text, target, observer)

    if key not in _loaded:
        head, _, library = cache.fetch(cache.key("checked", key), build).partition(b"\n")
        sites, found, arena_bytes, notes, facts = json.loads(head)
        _loaded[key] = Instrumented(
            native_code.load(library),
            [Site(tuple(SourceLocation(*place) for place in stack), *rest) for stack, *rest in sites],
            [Variable(space, size, Declared(*declared)) for space, size, declared in found],
            arena_bytes,
            notes,
            specialise.Facts(**facts),
        )
    return _loaded[key]


def _arena_bytes(ir: str) -> int:
    return arenas.size_for(stack_bytes=len(ir))  # No value takes more of the stack than its line has characters.


def build_library(ir: str, target: native_code.Target, observer: Observer) -> bytes:
    ir += f"\n@am_arena_mask = hidden constant i64 {-_arena_bytes(ir)}, align 8\n"
    return native_code.build_kernel(ir, target, effort=1, with_source=observer.native_source)


def instrument(
    unit: Unit, kernel: EntryPoint, constants: Constants, variant: Variant, observer: Observer
) -> tuple[Module, list[Site], list[Variable], specialise.Facts]:
    """The module is inlined and has its scalars in registers, but is not otherwise optimised."""
    llvm.warm_up()
    located = observer.located(unit, kernel)
    module, recursive = specialise.cut_out(located.module, unit.reflection, kernel, constants, CPU)
    names = list(module.functions)
    observer.mark(module, located)
    suspects = Suspects(module, variant.assumes_no_nan)
    unset = UnsetLocals(module, located, suspects) if observer.wants_findings else None
    operations = marks.mark(module, variant.finds_non_finite, suspects if unset else None, unset)
    if variant.is_worst_case:
        worst_case.mark(module)
    ranks.rank_sync_points(module, unroll_around_them=False)
    locations.to_debug_records(module)
    module = optimizer.optimize(module, _INLINE)
    harden.zero_undefined_values(module.functions[entry.KERNEL])
    variables.make_private(module, module.functions[entry.KERNEL])
    module = call_stack.add_call_stacks(module, CPU)
    faults.lower_faults(module, kernel)
    null_pointers.make_null(module.functions[entry.KERNEL], null_pointers.positions_in(constants))
    tidy = _TIDY + ["lcssa"] * inactive_lanes.has_shuffles(module)
    module = optimizer.optimize(module, tidy)
    batches_products = observer.adds_nothing and not variant.finds_non_finite
    if unset and batches_products and (unrolled := unroll_products(module, unset)):
        module = optimizer.optimize(unrolled, tidy)
    marked = {function.name: suspects.lower(function) for function in module.definitions()}
    is_plain = not (recursive or null_pointers.positions_in(constants) or refusal_among(names))
    facts = _facts(unit, located, module, kernel, names) if is_plain else None
    facts = facts or unit.specialise(kernel, constants, CPU).facts
    inactive_lanes.save_operands(module)
    for function in module.definitions():
        take_apart(function)
        if variant.is_worst_case:
            worst_case.regroup(function, variant.assumes_no_nan)
            worst_case.flush_before_tests(function)
    shared = {variable.name for variable in variables.threadgroup_variables(module)}
    module, plan = _planned(module, observer)
    main = module.functions[entry.KERNEL]
    sites = Sites(
        located.places, locations.take_stacks(module), SourceLocation(kernel.file, kernel.line, 0, kernel.name)
    )
    steps = {name for name in module.functions if sync_table.operation_of(name)}
    resource_count = len(kernel.resources) + 1  # The last is the shader log.
    objects = Objects(module, located, shared, 1 + resource_count + threadgroup_parameter_count(kernel))
    for function in module.definitions():
        function.suffix = f"{_ATTRIBUTES} {worst_case.ATTRIBUTE * variant.is_worst_case}"
        if function.name in steps:  # The scheduler calls these, on its own memory.
            function.rewrite(lambda found: [] if found.callee in (*marks.ALL, UNSET) else None)
            continue
        objects.number_those_of(function)
        batches = batch_products(function) if batches_products else {}
        edits = Edits(function)
        observer.write(module, edits, sites)
        own = Marked(
            operations,
            suspects.reasons,
            marked[function.name],
            follow_overflows(module, edits, sites, resource_count),
            objects.extents(),
            plan.race_free,
            plan.optional_latches,
            batches,
        )
        EventWriter(module, edits, sites, own, resource_count, variant).write(plan.joins if function is main else {})
        edits.apply()
    if len(sites.all) > MAX_SITES:
        problem = f"has more than {MAX_SITES} distinct accesses, the most that can be checked"
        raise compile_error(f"kernel '{kernel.name}' {problem}", kernel.file, kernel.line)
    objects.finish()
    module.add(f"@am_has_sync_points = hidden constant i8 {int(plan.has_sync_points)}, align 1")
    module.add((_HERE / "events.ll").read_text())
    body = f"start:\n  call void {entry.KERNEL}()\n  call void @am_finish()\n  ret void"
    module.add(f"define void @am_kernel() {_ATTRIBUTES} {{\n{body}\n}}")
    main.prefix = "define internal void "
    return without_bfloat(module), sites.all, objects.variables, facts


class _Plan(NamedTuple):
    joins: dict[Instruction, str]
    race_free: set[Instruction]
    optional_latches: set[Instruction]
    has_sync_points: bool  # besides those that only keep accesses in lockstep


def _planned(module: Module, observer: Observer) -> tuple[Module, _Plan]:
    """Settles where threads wait while pointers still show their address spaces, and then drops those spaces."""
    main, race_free = module.functions[entry.KERNEL], set[Instruction]()
    if observer.adds_nothing:
        race_free = phases.race_free_reads(module, main)
        phases.drop_repeated_barriers(module, main, race_free)
    latches = sync_table.drop_needless_points(main)
    points = (found for found in main.instructions() if found.callee in sync_table.POINTS and found not in latches)
    generic = module.without_address_spaces(1, 3)
    generic.target = []
    copies = dict(zip(main.instructions(), generic.functions[entry.KERNEL].instructions(), strict=True))
    return generic, _Plan(
        {copies[found]: label for found, label in sync_table.find_joins(main).items()},
        {copies[found] for found in race_free},
        {copies[found] for found in latches},
        not all(map(sync_table.access_before, points)),
    )


def _facts(
    unit: Unit, located: Located, module: Module, kernel: EntryPoint, names: list[str]
) -> specialise.Facts | None:
    """What binding needs to know. None if the kernel seems to log or to be invalid: optimising settles those."""
    try:
        specialise.reject_leftovers(module, unit.reflection, kernel)
    except Error:
        return None
    resources, threadgroup_parameters = entry.used_inputs(module.functions[entry.KERNEL])
    if len(kernel.resources) in resources:
        return None
    return specialise.Facts(
        resources,
        threadgroup_parameters,
        variables.threadgroup_offsets(module)[1],
        specialise.is_cooperative(located.module, kernel),
        numbers_threads=True,
        uses_matrices=ranks.MULTIPLY in names,
        simd_group_counts=tensor_requirements.simd_group_counts(names),
    )
