"""Unrolls the short loops of a kernel with SIMD-group matrix products, and moves their arrays into registers.

That leaves runs of products in one block, which products.py batches.
"""

import re
from collections import defaultdict

from anymetal.compiler import optimizer
from anymetal.compiler.ir import flow, layout
from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import BINARY, CASTS, Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes import entry
from anymetal.compiler.passes.pointers import pointer_origins
from anymetal.compiler.passes.simd import ranks
from anymetal.sanitizer.instrument import marks, sync_table
from anymetal.sanitizer.instrument.suspects import declare_marks
from anymetal.sanitizer.instrument.unset_locals import UNSET, UnsetLocals

_MAX_LOOP, _MAX_GROWTH = 5000, 8000  # instructions, which take time to compile
_MAX_ARRAY_BYTES = 512
_FITS = "@am.fits"  # (whether a narrowing kept its value)


def unroll_products(module: Module, unset: UnsetLocals) -> Module | None:
    """None if there is nothing to unroll. The result needs tidying."""
    kernel = module.functions[entry.KERNEL]
    if ranks.MATRIX_STEP not in kernel.references() or not (chosen := _choose_loops(kernel)):
        return None
    loops_left = len(flow.loop_bodies(kernel)) - len(chosen)
    module = optimizer.optimize(_with_hints(module, chosen), ["loop_unroll", "simplify_cfg"])
    kernel = module.functions[entry.KERNEL]
    fits = {found: found.arguments()[0].value for found in kernel.instructions() if found.callee == _FITS}
    if len(flow.loop_bodies(kernel)) > loops_left or "false" in fits.values():
        return None  # A counter wraps, or a constant no longer shows that it was narrowed. Both may be findings.
    kernel.rewrite(lambda found: [] if found in fits else None)
    _drop_repeats(kernel)
    declare_marks(module)
    module.add(f"declare void {marks.PIN}(ptr)")
    _pin_only_doubtful_arrays(module, kernel, unset)
    return module


def _with_hints(module: Module, chosen: dict[str, set[str]]) -> Module:
    module = Module.parse(f"{module}\ndeclare void {_FITS}(i1)")
    kernel = module.functions[entry.KERNEL]
    blocks = {block.label: block for block in kernel.blocks}
    for latch, header in flow.back_edges(kernel):
        hint = module.add_metadata(f'!{{!"llvm.loop.unroll.{"full" if header in chosen else "disable"}"}}')
        blocks[latch].terminator.metadata["llvm.loop"] = module.add_metadata(f"distinct !{{!self, {hint}}}")
    inside = {found for body in chosen.values() for label in body for found in blocks[label].instructions}

    def change(found: Instruction) -> list[Instruction | str] | None:
        if found in inside and found.opcode == "trunc" and not found.text.startswith("nuw nsw"):
            name, (kind, value, _) = kernel.fresh("fits"), found.operand(0)
            widened = f"{name}.signed = sext {found.type} {found.result} to {kind}"
            tests = [f"{name} = icmp eq {kind} {name}.signed, {value}", f"call void {_FITS}(i1 {name})"]
            return [found, widened, *tests] if kind[0] == "i" else None
        return [] if found in inside and found.callee == marks.LOOP else None

    kernel.rewrite(change)
    return module


def _choose_loops(kernel: Function) -> dict[str, set[str]]:
    """The blocks of each, by its header: loops with products, and as many as fit of those that index local arrays."""
    blocks, bodies = {block.label: block for block in kernel.blocks}, flow.loop_bodies(kernel)
    origins, definitions = pointer_origins(kernel), kernel.definitions()
    code = {header: [at for label in body for at in blocks[label].instructions] for header, body in bodies.items()}
    growth = dict[str, int]()  # of each loop, once those inside it are unrolled
    for header in sorted(bodies, key=lambda header: len(bodies[header])):
        inner = (bodies[header] & bodies.keys()) - {header}
        if inner <= growth.keys() and all(map(_may_be_copied, code[header])):
            once = len(code[header]) + sum(growth[loop] for loop in inner)
            if 0 < (size := once * _trips(blocks[header], definitions)) <= _MAX_LOOP:
                growth[header] = size - once

    def arrays_in(header: str) -> set[str]:
        pointers = (pointer.value for found in code[header] for pointer in found.pointers())
        return {origin for pointer in pointers for origin in origins.get(pointer, ()) if origin[0] == "%"}

    with_products = [header for header in growth if any(map(sync_table.is_product, code[header]))]
    operands = set().union(*map(arrays_in, with_products))
    for arrays in (set().union(*map(arrays_in, growth)), operands) if with_products else ():
        wanted = with_products + [header for header in growth if arrays_in(header) & arrays]
        chosen = {header: bodies[header] for header in growth if any(header in bodies[outer] for outer in wanted)}
        if sum(growth[header] for header in chosen) <= _MAX_GROWTH:
            return chosen
    return {}


def _may_be_copied(found: Instruction) -> bool:
    """Later passes tell shuffles and threadgroup barriers apart by their ranks, which copies would share."""
    if found.callee == ranks.CONVERGE:
        return sync_table.is_product(found) or not found.arguments()[1].value.startswith("@")
    return found.callee not in (ranks.BARRIER, marks.RETURNING) and not ranks.reads_other_threads(found)


def _trips(header: Block, definitions: dict[str, Instruction]) -> int:
    """Of a loop that counts up between constants, or 0."""

    def source(value: str) -> Instruction | None:
        found = definitions.get(value)
        return source(found.operand(0).value) if found and found.opcode in ("sext", "zext", "trunc") else found

    test = definitions.get(header.terminator.condition)
    if not test or test.opcode != "icmp" or not re.match("(samesign )?[su]lt ", test.text):
        return 0
    if (counter := source(test.operand(0).value)) not in header.phis() or not counter or len(counter.incoming()) != 2:
        return 0
    start, following = sorted((value for value, _ in counter.incoming()), key=str.isdigit, reverse=True)
    step = source(following)
    if not step or step.opcode != "add" or source(step.operand(0).value) is not counter:
        return 0
    if not all(map(str.isdigit, numbers := (start, test.parts()[1], step.parts()[1]))) or numbers[2] == "0":
        return 0
    return len(range(*map(int, numbers)))


def _drop_repeats(kernel: Function) -> None:
    """Copies of one instruction with the same operands. A finding about either would name the same line."""
    same: dict[str, str] = {}
    for block in kernel.blocks:
        first: dict[tuple[str, str, str], str] = {}
        for found in block.instructions:
            if found.opcode in (*BINARY, *CASTS, "insertvalue", "extractvalue") or found.callee == entry.ID:
                key = found.opcode, found.renamed(same).text, found.metadata.get("dbg", "")
                if first.setdefault(key, found.result) != found.result:
                    same[found.result] = first[key]
    kernel.replace_values(same)


def _pin_only_doubtful_arrays(module: Module, kernel: Function, unset: UnsetLocals) -> None:
    """An array whose every access is now at a constant, valid offset needs no checks in memory."""
    users = defaultdict(list)
    for found in kernel.instructions():
        for name in {*found.uses()}:
            users[name].append(found)

    def is_safe(pointer: str, offset: int, size: int) -> bool:
        for found in users[pointer]:
            if found.opcode == "getelementptr":
                step = layout.constant_offset(module, found)
                fits = step is not None and is_safe(found.result, offset + step, size)
            elif found.callee == UNSET:
                fits = not offset and [given.value for given in found.arguments()[1:4:2]] == [str(size), "1"]
            elif found.callee == marks.PIN or found.callee.startswith("@llvm.lifetime."):
                fits = True
            else:
                fits = _stays_inside(module, found, pointer, offset, size)
            if not fits:
                return False
        return True

    kinds = {found.result: found.parts()[0] for found in kernel.instructions() if found.opcode == "alloca"}
    sizes = {name: layout.size_and_alignment(module, kind)[0] for name, kind in kinds.items()}
    safe = {name for name, size in sizes.items() if size <= _MAX_ARRAY_BYTES and is_safe(name, 0, size)}

    def change(found: Instruction) -> list[Instruction] | None:
        if found.callee == UNSET and (array := found.arguments()[0].value) in safe:
            reason = unset.reason_of(found)
            code = list(map(Instruction, unset.in_registers(kernel, array, kinds[array], reason)))
            for added in code:
                added.metadata = dict(found.metadata)
            return code
        return [] if found.callee == marks.PIN else None

    kernel.rewrite(change)
    pins = [Instruction(f"call void {marks.PIN}(ptr {name})") for name in kinds if name not in safe]
    kernel.blocks[0].instructions[-1:-1] = pins


def _stays_inside(module: Module, access: Instruction, pointer: str, offset: int, size: int) -> bool:
    own = [given for given in access.pointers() if given.value == pointer]
    if len(own) != access.uses().count(pointer) or access.is_atomic or access.is_volatile:
        return False
    if access.opcode == "call":
        length, alignment = access.arguments()[2].value, max(given.known_alignment for given in own)
    else:
        length, alignment = str(layout.size_and_alignment(module, access.operand(0).type)[0]), access.alignment
    return length.isdigit() and 0 <= offset <= size - int(length) and offset % alignment == 0
