"""Numbers the sync points, where the lanes of a SIMD group reconverge, in the order of `block_order.py`.

Both back ends follow one rule: when every lane has stopped at a sync point, those at the lowest
rank go on, and they are the active lanes there. A loop with a sync point gets one more at its
end, the latch, so that no lane starts the next iteration early. That is lockstep execution with
full reconvergence, and it holds however the optimiser later reshapes the branches.

A barrier is a sync point too. When only some lanes reach one, the whole SIMD group waits there, as on
Apple GPUs.

The inliner does not keep the order of blocks, so this runs before it.
"""

from anymetal.compiler.ir import flow, syntax
from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes.entry import KERNEL

SOURCE_POINTS = ("@__am_converge", "@__am_barrier")
CONVERGE = "@am.converge"  # (rank, CPU step) -> active lanes
LATCH = "@am.latch"  # (rank, the first rank in its loop)
BARRIER = "@am.barrier"  # (rank)
LAST_RANK = 2**29  # for a point that all lanes are sure to reach, whatever they do first
UNIFORM, PUT, GET = "@__am_uniform", "@__am_put", "@__am_get"
SHUFFLED = "@__am_shuffled"  # as lanes.h declares it
MULTIPLY, MATRIX_STEP = "@__am_multiply_matrices", "@__am_matrix_step"  # on NVIDIA, and on a CPU

_BASE = "@am.rank_base"  # A caller leaves the callee's first rank here; inlining makes it constant.
_INDIRECT_CALL_RANKS = 4096
_WITH_A_SPARE = 2  # inactive_lanes.py has lanes wait at the rank just past a shuffle or a latch.
_POINT = "convergent nomerge nounwind"
_ATTRIBUTES = {
    UNIFORM: "nounwind willreturn convergent memory(none)",
    SHUFFLED: "nounwind willreturn convergent nomerge memory(none)",
    MULTIPLY: "nounwind willreturn convergent memory(none)",
    PUT: "nounwind willreturn memory(inaccessiblemem: readwrite)",
    GET: "nounwind willreturn memory(inaccessiblemem: read)",
}


def rank_sync_points(module: Module, unroll_around_them: bool) -> None:
    """On the CPU each copy of a sync point is a function of its own, so hints to unroll its loop are dropped."""
    for name in _ATTRIBUTES.keys() & module.functions.keys():
        module.functions[name].suffix = _ATTRIBUTES[name]
    module.add(f"{_BASE} = internal global i32 0, align 4")
    declare_points(module)
    ranker = _Ranker(module, unroll_around_them)
    for function in module.definitions():
        ranker.ranks_in(function.name)
    module.functions[KERNEL].prepend([f"store i32 0, ptr {_BASE}"])


def declare_points(module: Module) -> None:
    for signature in (f"i32 {CONVERGE}(i32, ptr)", f"void {LATCH}(i32, i32)", f"void {BARRIER}(i32)"):
        module.add(f"declare {signature} {_POINT}")


def drop_uniform_marks(kernel: Function) -> None:
    kernel.rewrite(
        lambda call: [f"{call.result} = add i32 {call.arguments()[0].value}, 0"] if call.callee == UNIFORM else None
    )


def reads_other_threads(instruction: Instruction) -> bool:
    """Whether its result can show what another thread writes meanwhile, as a spin loop needs."""
    return bool(instruction.result) and (instruction.is_atomic or instruction.is_volatile)


def _needs_lockstep(instruction: Instruction) -> bool:
    """Volatile threadgroup memory is how older code shares within a SIMD group without barriers."""
    return (
        instruction.is_volatile and not instruction.is_atomic and syntax.address_space(instruction.operand(1).type) == 3
    )


class _Ranker:
    def __init__(self, module: Module, keeps_loop_hints: bool) -> None:
        self._module, self._keeps_loop_hints = module, keeps_loop_hints
        self._counts: dict[str, int] = {}

    def ranks_in(self, name: str) -> int:
        """How many ranks a call to the function takes up. The first call numbers its sync points."""
        if name not in self._counts:
            function = self._module.functions.get(name)
            self._counts[name] = self._number(function) if function and function.is_definition else 0
        return self._counts[name]

    def _number(self, function: Function) -> int:
        base, count = function.fresh("base"), 0
        first_rank: dict[str, int] = {}
        by_label = {block.label: block for block in function.blocks}
        blocks: list[Block] = []
        setup = [f"{base} = load i32, ptr {_BASE}"]

        def rank(offset: int) -> str:
            name = function.fresh("rank")
            setup.append(f"{name} = add i32 {base}, {offset}")
            return f"i32 {name}"

        for block in function.blocks:
            first_rank[block.label] = count
            code: list[Instruction | str] = []
            for instruction in block.instructions:
                callee = instruction.callee
                if callee == "@__am_converge":
                    instruction.text = f"i32 {CONVERGE}({rank(count)}, {instruction.arguments()[0]})"
                    count += _WITH_A_SPARE
                elif callee == "@__am_barrier":
                    instruction.text = f"void {BARRIER}({rank(count)})"
                    count += 1
                elif _needs_lockstep(instruction):
                    code.append(f"{function.fresh('lanes')} = call i32 {CONVERGE}({rank(count)}, ptr null)")
                    count += 1
                elif reads_other_threads(instruction):
                    count += 1  # Any loop around it needs a latch, at which a spinning thread can yield.
                elif inner := (_INDIRECT_CALL_RANKS if callee.startswith("%") else self.ranks_in(callee)):
                    code.append(f"store {rank(count)}, ptr {_BASE}")
                    count += inner
                code.append(instruction)
            block.instructions = Block("", code).instructions
            blocks.append(block)
            for header in dict.fromkeys(block.terminator.targets()):
                if first_rank.get(header, count) < count:
                    latch = f"call void {LATCH}({rank(count)}, {rank(first_rank[header])})"
                    blocks.append(flow.split_edge(function, block, by_label[header], [latch]))
                    if (hints := block.terminator.metadata.pop("llvm.loop", None)) and self._keeps_loop_hints:
                        blocks[-1].terminator.metadata["llvm.loop"] = hints
                    count += _WITH_A_SPARE
        function.blocks = blocks
        if len(setup) > 1:
            function.prepend(setup)
        return count
