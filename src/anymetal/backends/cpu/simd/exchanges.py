"""Matrix products and shuffles as operations on whole vectors, so that they need not end a region."""

import itertools
from dataclasses import dataclass

from anymetal.backends.cpu.regions import CONTEXT, FRAME, FRAME_OFFSET
from anymetal.backends.cpu.simd.analysis import ACROSS_LANES
from anymetal.backends.cpu.simd.builder import Builder
from anymetal.backends.cpu.simd.operations import Operation
from anymetal.compiler.ir.function import Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.passes.simd import ranks
from anymetal.core.launch import SIMD_WIDTH

IN_STEP = f"{ACROSS_LANES}in_step"  # () marks code that needs all 32 lanes in one vector
_PRODUCT = f"{ACROSS_LANES}product"  # (which element of the result, then two each of A, B and C)
_READ = f"{ACROSS_LANES}read"  # (word, lane)
DECLARATIONS = f"""declare void {IN_STEP}()
declare i32 {_PRODUCT}({", ".join(["i32"] * 7)})
declare i32 {_READ}(i32, i32)
declare void @llvm.fake.use(...)"""
_WORDS, _FLOATS, _EIGHT = "<32 x i32>", "<32 x float>", "<8 x float>"

Replacements = dict[Instruction, dict[Instruction, list[str]]]


@dataclass(frozen=True)
class Products:
    width: int  # of the processor's vectors, in floats
    scratch: int  # the offset in the frame of two rows that hold nothing between two operations
    attachments: str  # for an access to them


def replacements(kernel: Function) -> Replacements:
    """For each sync point that vectors can carry out, the code to put in place of it and of its puts and gets."""
    found: Replacements = {}
    last_points, has_stray_gets = [], False
    for block in kernel.blocks:
        points: list[tuple[Instruction, list[Instruction], list[Instruction]]] = []
        puts: list[Instruction] = []
        for call in block.instructions:
            if (callee := call.callee) == ranks.CONVERGE:
                points.append((call, puts, []))
                puts = []
            elif callee == ranks.PUT:
                puts.append(call)
            elif callee == ranks.GET and points:
                points[-1][2].append(call)
            has_stray_gets |= callee == ranks.GET and not points
        found |= {point[0]: code for point in points if (code := _replace(*point))}
        last_points += [point for point, _, _ in points[-1:]]
    # LLVM may have moved a get to a later block, which then needs its point's results in the frame.
    return {point: code for point, code in found.items() if not (has_stray_gets and point in last_points)}


def _replace(point: Instruction, puts: list[Instruction], gets: list[Instruction]) -> dict[Instruction, list[str]]:
    step = point.arguments()[1].value
    rows = [put.arguments()[0].value for put in puts]
    words = ", ".join(f"i32 {put.arguments()[1].value}" for put in puts)
    code = {point: [f"call void {IN_STEP}()", *[f"{point.result} = add i32 -1, 0"] * bool(point.result)]}
    code |= {put: [] for put in puts}
    if step == ranks.MATRIX_STEP and rows == list("012345"):
        # A lane reads only its own two results.
        return code | {g: [f"{g.result} = call i32 {_PRODUCT}(i32 {g.arguments()[0].value}, {words})"] for g in gets}
    if "publish_step" in step and rows == ["0"]:
        return code | {g: [f"{g.result} = call i32 {_READ}({words}, i32 {g.arguments()[1].value})"] for g in gets}
    return code if step == "null" and not puts and not gets else {}


def write(b: Builder, call: Operation, products: Products) -> None:
    if call.callee == _READ:
        b.define(call.name, _read(b, call, products))
    elif call.callee == _PRODUCT:
        factors = [b.emit_once(f"bitcast {_WORDS} {b.vector(each)} to {_FLOATS}") for each in call.operands[1:]]
        multiply = _multiply_from_memory if products.width == 8 else _multiply_in_registers
        results = b.remembered(tuple(factors), lambda: " ".join(multiply(b, factors, products))).split()
        b.define(call.name, b.emit(f"bitcast {_FLOATS} {results[int(call.operands[0].value)]} to {_WORDS}"))


def _read(b: Builder, call: Operation, products: Products) -> str:
    word, source = call.operands
    if (shape := b.analysis.shape(source)).is_constant:
        return b.shuffle(_WORDS, b.vector(word), "poison", [lane % SIMD_WIDTH for lane in shape.offsets])
    row, result = b.plus("ptr", FRAME, products.scratch), "poison"
    b.code.append(f"store {_WORDS} {b.vector(word)}, ptr {row}, align 4{products.attachments}")
    for lane in range(1 if shape.is_uniform else SIMD_WIDTH):
        index = b.emit(f"and i32 {b.emit(f'freeze i32 {b.lane(source, lane)}')}, {SIMD_WIDTH - 1}")
        own = b.emit(
            f"load i32, ptr {b.emit(f'getelementptr i32, ptr {row}, i32 {index}')}, align 4{products.attachments}"
        )
        result = (
            b.splat("i32", own)
            if shape.is_uniform
            else b.emit(f"insertelement {_WORDS} {result}, i32 {own}, i32 {lane}")
        )
    return result


def _left_lane(lane: int, k: int) -> int:
    """Holds A[the lane's row][k], as its element k % 2. Lane bits 4, 2 and 1 are the row, and 3 and 0 the columns."""
    return lane & 0b10110 | (k & 4) << 1 | k >> 1 & 1


def _right_lane(lane: int, k: int) -> int:
    """Holds B[k][the lane's columns]."""
    return lane & 0b01001 | (k & 4) << 2 | (k & 3) << 1


def _fma(b: Builder, length: int, *operands: str) -> str:
    kind = f"<{length} x float>"
    return b.emit(f"call {kind} @llvm.fma.v{length}f32({', '.join(f'{kind} {operand}' for operand in operands)})")


def _pin(b: Builder, kind: str, sums: list[str]) -> None:
    """Otherwise LLVM moves the arithmetic past the next store's test, and must spill all that was loaded for it."""
    b.code += [f"call void (...) @llvm.fake.use({kind} {each})" for each in sums]


def _multiply_in_registers(b: Builder, factors: list[str], products: Products) -> list[str]:
    sums, lanes = factors[4:], range(SIMD_WIDTH)
    for k in range(8):
        left = b.shuffle(_FLOATS, factors[k % 2], "poison", [_left_lane(lane, k) for lane in lanes])
        for element in range(2):
            right = b.shuffle(_FLOATS, factors[2 + element], "poison", [_right_lane(lane, k) for lane in lanes])
            sums[element] = _fma(b, SIMD_WIDTH, left, right, sums[element])
    _pin(b, _FLOATS, sums)
    return sums


def _multiply_from_memory(b: Builder, factors: list[str], products: Products) -> list[str]:
    """With eight lanes to a register, the sums fill half of them. B goes to memory, where a load can spread a pair."""
    tags, rows = products.attachments, b.plus("ptr", FRAME, products.scratch)
    for element in range(2):
        b.code.append(
            f"store {_FLOATS} {factors[2 + element]}, ptr {b.plus('ptr', rows, 128 * element)}, align 4{tags}"
        )
    # LLVM cannot tell that this is the same frame, and so does not keep B in registers.
    rows = b.plus("ptr", b.emit(f"load volatile ptr, ptr {b.plus('ptr', CONTEXT, FRAME_OFFSET)}"), products.scratch)
    parts = [range(first, first + 8) for first in range(0, SIMD_WIDTH, 8)]
    sums = [[b.shuffle(_FLOATS, c, "poison", part) for part in parts] for c in factors[4:]]
    for k in range(8):
        left = [b.shuffle(_FLOATS, factors[k % 2], "poison", [_left_lane(n, k) for n in part]) for part in parts[::2]]
        for element, column in itertools.product(range(2), repeat=2):
            address = b.plus("ptr", rows, 128 * element + 4 * _right_lane(8 * column, k))
            pair = b.emit(f"load <2 x float>, ptr {address}, align 4{tags}")
            right = b.shuffle("<2 x float>", pair, "poison", [0, 1] * 4)
            for part in (column, column + 2):
                sums[element][part] = _fma(b, 8, left[part // 2], right, sums[element][part])
    _pin(b, _EIGHT, [*sums[0], *sums[1]])
    return [b.concatenate("float", 8, element) for element in sums]
