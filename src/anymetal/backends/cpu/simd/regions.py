"""Decides whether a kernel suits the vectoriser, and writes its regions as loops over parts of a SIMD group."""

from anymetal.backends.cpu.frame import Frame
from anymetal.backends.cpu.regions import RegionWriter
from anymetal.backends.cpu.simd import exchanges
from anymetal.backends.cpu.simd.analysis import KNOWN, LANE, Analysis
from anymetal.backends.cpu.simd.operations import Unsupported, literal
from anymetal.backends.cpu.simd.shapes import Shape, unrelated
from anymetal.backends.cpu.simd.splits import MAX_MASKED_BLOCKS
from anymetal.compiler.ir import flow
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.ir.syntax import Operand
from anymetal.compiler.passes.simd import ranks, sync_points
from anymetal.compiler.passes.simd.sync_points import SyncPlan
from anymetal.core.launch import SIMD_WIDTH

_KNOWN_TYPES = ("i1", "i8", "i16", "i32", "i64", "ptr")
DECLARATIONS = "\n".join(
    [f"declare i32 {LANE}()", *(f"declare {t} {KNOWN}{t}({t}, i32)" for t in _KNOWN_TYPES), exchanges.DECLARATIONS]
)
_MAX_INSTRUCTIONS = 12000  # Past this, the vectors would take too long to compile.
_KNOWN_CALLS = ("@llvm.", "@am.id", ranks.CONVERGE, ranks.LATCH, ranks.BARRIER, ranks.PUT, ranks.GET, ranks.UNIFORM)


def check_instructions(kernel: Function, private_class: str) -> None:
    instructions = list(kernel.instructions())
    if ranks.CONVERGE not in kernel.references() or len(instructions) > _MAX_INSTRUCTIONS:
        raise Unsupported("no SIMD operation, or too much code")
    for found in instructions:
        is_shared = found.is_volatile and found.metadata.get("tbaa") != private_class
        if found.is_atomic or is_shared or found.opcode in ("fence", "unreachable"):
            raise Unsupported("an access whose order matters, or a trap")
        if found.opcode == "call" and not found.callee.startswith(_KNOWN_CALLS):
            raise Unsupported("a call")


def check_plan(plan: SyncPlan) -> None:
    if plan.whole_group or not all(point.complete for point in plan.points):
        raise Unsupported("a sync point that only some lanes reach")


def check_gain(kernel: Function, plan: SyncPlan) -> None:
    """LLVM does well enough where there is no matrix, and no thread has a loop between two sync points."""
    edges, stops = flow.successors(kernel), {point.block.label for point in plan.points}
    headers = {header for _, header in flow.back_edges(kernel)} - stops
    if ranks.MATRIX_STEP not in kernel.references() and not any(
        header in flow.reachable(edges, edges[header], avoiding=stops) for header in headers
    ):
        raise Unsupported("nothing to gain")


def sink_constant_offsets(kernel: Function) -> None:
    """LLVM hoists each neighbour's address out of a loop, and in the frame they would not look like neighbours."""
    steps = {
        step.result: step
        for step in kernel.instructions()
        if step.opcode == "getelementptr" and all(literal(index.split()[-1]) is not None for index in step.parts()[2:])
    }

    def change(access: Instruction) -> list[Instruction] | None:
        if access.opcode not in ("load", "store") or not (step := steps.get(access.operand(1).value)):
            return None
        names = {step.result: kernel.fresh("neighbour")}
        return [step.renamed(names), access.renamed(names)]

    kernel.rewrite(change)
    used = {name for instruction in kernel.instructions() for name in instruction.uses()}
    kernel.rewrite(lambda step: [] if step.result in steps and step.result not in used else None)


def absorb_points(kernel: Function, plan: SyncPlan, replacements: exchanges.Replacements) -> None:
    """With all 32 lanes in one vector they are in step anyway, and a region can go on past these points."""
    # The points that the compiler added have nothing to do with matrices.
    written = [point for point in plan.points if point.rank != ranks.LAST_RANK and not point.yields]
    absorbed = [point for point in written if point.block.instructions[0] in replacements]
    code = {old: new for point in absorbed for old, new in replacements[point.block.instructions[0]].items()}
    kernel.rewrite(code.get)
    plan.points = [point for point in plan.points if point not in absorbed]
    sync_points.link(kernel, plan.points)


def is_mostly_masked(analysis: Analysis) -> bool:
    """As at the ragged edge of a tile. Each such access takes two paths, which would not repay their compiling."""
    masked = analysis.divergence.masked
    accesses = [found for label in masked for found in analysis.blocks[label] if found.opcode in ("load", "store")]
    places = {found.block for found in accesses if not analysis.shape(found.operands[0]).is_uniform}
    return len(places) > MAX_MASKED_BLOCKS and not analysis.divergence.loops


def take_lanes_one_at_a_time(region: Function) -> None:
    """In place of widening it."""

    def change(found: Instruction) -> list[str] | None:
        if found.callee.startswith(KNOWN):
            return [f"{found.result} = freeze {found.arguments()[0]}"]
        if found.callee == LANE:
            return [f"{found.result} = add i32 0, 0"]
        return ["%r.step.next = add nuw nsw i32 %r.step, 1"] if found.result == "%r.step.next" else None

    region.rewrite(change)


class VectorRegionWriter(RegionWriter):
    """For a whole SIMD group that lies in one row of its threadgroup. The body is still that of one lane."""

    def width(self, usual: int) -> int:
        calls = (found.callee for block in self._region.blocks for found in block.instructions)
        return SIMD_WIDTH if exchanges.IN_STEP in calls else usual

    def write_for(self, name: str, width: int, shaped: list[str]) -> str:
        """`shaped` names the values of the frame whose shapes are known."""
        self._shaped = {value: number for number, value in enumerate(shaped)}
        self._loop_start, self._loop_end = _LOOP_START, _LOOP_END.replace("WIDTH", str(width))
        if width == SIMD_WIDTH:
            self._loop_start, self._loop_end = _LOOP_START.replace(_COUNTER, "add i32 0, 0"), _NO_LOOP_END
        return self.write(name)

    def _arrived(self, name: str, value: str) -> str:
        if name not in self._shaped:
            return value
        kind, marked = self._frame.slots[name].type, self._fresh()
        self._prologue.append(f"{marked} = call {kind} {KNOWN}{kind}({kind} {value}, i32 {self._shaped[name]})")
        return marked

    def _read_word(self, word: str, text: str) -> list[str]:
        if word not in _WHOLE_SIMD_GROUPS:
            return super()._read_word(word, text)
        return [f"%r.{word}.read = {text}", f"%r.{word} = and i32 %r.{word}.read, {-SIMD_WIDTH}"]

    def _array_address(self, array: Instruction, code: list[str]) -> str:
        if slot := self._frame.arrays.get(array.result):
            code.append(f"{(address := self._fresh())} = getelementptr i8, ptr %r.arrays, i64 {slot.offset}")
        else:
            self._setup.insert(
                0, f"{(address := self._fresh())} = alloca [{SIMD_WIDTH} x {array.parts()[0]}], align 64"
            )
        return address


def shapes_in_frame(module: Module, kernel: Function, frame: Frame) -> dict[str, Shape]:
    """A region on its own could not tell how the lanes' values are related."""
    slots = [Operand(s.type, name) for name, s in frame.slots.items() if s.stride and s.type in _KNOWN_TYPES]
    if not slots:
        return {}
    try:
        analysis = Analysis(module, kernel, SIMD_WIDTH)
    except Unsupported:
        return {}
    return {slot.value: shape for slot in slots if (shape := analysis.shape(slot)) != unrelated(SIMD_WIDTH)}


_WHOLE_SIMD_GROUPS = ("first", "start.0", "size.0", "dispatch.0", "threads.0")
_COUNTER = "phi i32 [ 0, %r.row ], [ %r.step.next, %r.next_thread ]"
_LOOP_START = f"""\
r.row:
  %r.local.1 = add i32 %r.start.1, 0
  %r.local.2 = add i32 %r.start.2, 0
  br label %r.thread
r.thread:
  %r.step = {_COUNTER}
  %r.lane = call i32 {LANE}()
  %r.in_batch = add i32 %r.step, %r.lane
  %r.local.0 = add i32 %r.start.0, %r.in_batch
  %r.thread_number = zext i32 %r.in_batch to i64"""
_LOOP_END = """\
r.next_thread:
  %r.step.next = add nuw nsw i32 %r.step, WIDTH
  %r.more_threads = icmp ult i32 %r.step.next, 32
  br i1 %r.more_threads, label %r.thread, label %r.end
r.end:"""
_NO_LOOP_END = "r.next_thread:"
