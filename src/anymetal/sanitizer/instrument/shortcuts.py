"""Accesses whose checks are mostly proved once, before any loop around them.

Where a pointer stays with one object, all but its offset is known at the start: the object's bounds and alignment,
and that no other thread can write it meanwhile. The access then makes one comparison, and calls the checks only
if that fails.
"""

from collections.abc import Mapping

from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.ir.module import Module
from anymetal.compiler.passes import entry
from anymetal.sanitizer.instrument.loops import Loops
from anymetal.sanitizer.instrument.sites import Edits

OBJECT = "@am.object"
_OBJECT_SHIFT, _BIAS, _LOCALS_ADDRESS = 50, 1 << 49, 1 << 48  # as in memory.h
_MAX_SHORTCUTS, _MAX_WITH_ANY_OUTSIDE_LOOPS = 192, 16  # Each adds blocks, which take time to compile.
# The rotation makes a misaligned offset huge, so one comparison tests both bounds and alignment.
_FITS = """
start:
  %at = ptrtoint ptr %pointer to i64
  %first = ptrtoint ptr %object to i64
  %offset = sub i64 %at, %first
  %index = call i64 @llvm.fshr.i64(i64 %offset, i64 %offset, i64 {shift})
  %fits = icmp ult i64 %index, %offsets
  br i1 %fits, label %quick, label %full, !prof !{{!"branch_weights", i32 1000, i32 1}}
quick:
  %address = sub i64 %at, %tag
  %memory = getelementptr i8, ptr %base, i64 %address
  %taints = getelementptr i32, ptr %taints.base, i64 %address
"""
_PROOF = "ptr %object, i64 %offsets, i64 %tag, ptr %base, ptr %taints.base"
_LOAD = f"""define internal {{{{ ptr, i64 }}}} {{name}}(ptr %pointer, i32 %site, {_PROOF}) \
alwaysinline {{{{{_FITS}  {{taint}}
  %half = insertvalue {{{{ ptr, i64 }}}} zeroinitializer, ptr %memory, 0
  %quick.pair = insertvalue {{{{ ptr, i64 }}}} %half, i64 %taint, 1
  ret {{{{ ptr, i64 }}}} %quick.pair
full:
  %pair = call {{{{ ptr, i64 }}}} @am_load(ptr %pointer, i32 %site, i64 {{size}}, i64 {{alignment}})
  ret {{{{ ptr, i64 }}}} %pair
}}}}"""
_LOCAL_TAINT = """%all = load <{size} x i32>, ptr %taints, align 4
  %largest = call i32 @llvm.vector.reduce.umax(<{size} x i32> %all)
  %taint = zext i32 %largest to i64"""
_NO_TAINT = "%taint = add i64 0, 0"
_IF_SET = """%flags.at = call ptr @am.flags_of(ptr %memory)
  %flags = load i{bits}, ptr %flags.at, align 1
  %is_set = icmp eq i{bits} %flags, u0x{all_set}
  br i1 %is_set, label %set, label %full, !prof !{{!"branch_weights", i32 1000, i32 1}}
set:
  %taint = add i64 0, 0"""
_READ_ONLY_BYTES, _BYTES = 1, 2  # members of a Shortcut in worker.h
_STORE = f"""define internal ptr {{name}}(ptr %pointer, i32 %site, ptr %value, i32 %taint, {_PROOF}) \
alwaysinline {{{{{_FITS}\
  %one = insertelement <{{size}} x i32> zeroinitializer, i32 %taint, i32 0
  %all = shufflevector <{{size}} x i32> %one, <{{size}} x i32> %one, <{{size}} x i32> zeroinitializer
  store <{{size}} x i32> %all, ptr %taints, align 4
  ret ptr %memory
full:
  %checked = call ptr @am_store(ptr %pointer, i32 %site, i64 {{size}}, i64 {{alignment}}, ptr %value, i32 %taint)
  ret ptr %checked
}}}}"""


class Shortcuts:
    def __init__(
        self,
        module: Module,
        edits: Edits,
        loops: Loops,
        variables: Mapping[int, tuple[str, int]],
        race_free: set[Instruction],
        resource_count: int,
    ) -> None:
        """`variables` has the space and the bytes of each variable, by its object's number."""
        local_sizes = {number: size for number, (space, size) in variables.items() if space == "private"}
        self._module, self._edits, self._local_sizes, self._race_free = module, edits, local_sizes, race_free
        self._proofs: dict[tuple[int, int, int], str] = {}  # by object, size and alignment
        self._locals = ""
        self.prologue: list[str] = []
        definitions, self._objects = edits.function.definitions(), dict[Instruction, int]()
        self._in_threadgroup: dict[Instruction, int] = {}
        for access in loops.accesses_by_depth():
            number = object_of(access.operand(1).value, definitions, resource_count)
            is_input = number <= resource_count or variables.get(number, ("",))[0] == "table"
            if not is_input and number not in local_sizes:
                self._in_threadgroup[access] = number
            is_quick = number in local_sizes or access in race_free or (is_input and access.opcode == "load")
            most = _MAX_SHORTCUTS if loops.is_in_one(access) else _MAX_WITH_ANY_OUTSIDE_LOOPS
            if number and is_quick and len(self._objects) < most:
                self._objects[access] = number

    def load(self, found: Instruction, site: int, size: int, is_update: bool) -> str | None:
        """A call with the result of `am_load`, if the access has a shortcut."""
        if not self._applies(found, size):
            return None
        if self._objects[found] in self._local_sizes:
            stem, taint = "load_local", _LOCAL_TAINT.format(size=size)
        elif found in self._race_free:
            stem, taint = "load_race_free", _IF_SET.format(bits=8 * size, all_set="01" * size)
        elif is_update:
            return None  # Its object is not read-only.
        else:
            stem, taint = "load_input", _NO_TAINT
        name = self._define(stem, _LOAD, size, found.alignment, taint=taint)
        return f"call {{ ptr, i64 }} {name}({found.operand(1)}, i32 {site}, {self._proof(found, size)})"

    def store(self, found: Instruction, site: int, size: int, value_and_taint: str) -> str | None:
        if (number := self._in_threadgroup.get(found)) and found.alignment == size and size in (2, 4):
            arguments = f"{found.operand(1)}, i32 {site}, i32 {number}, {value_and_taint}"
            return f"call ptr @am_store_to_threadgroup_{size}({arguments})"
        if not self._applies(found, size):
            return None
        name = self._define("store_local", _STORE, size, found.alignment)
        return f"call ptr {name}({found.operand(1)}, i32 {site}, {value_and_taint}, {self._proof(found, size)})"

    def _applies(self, found: Instruction, size: int) -> bool:
        return found in self._objects and size in (1, 2, 4, 8, 16) and found.alignment <= 16

    def _define(self, stem: str, template: str, size: int, alignment: int, **more: str) -> str:
        if (name := f"@am.{stem}.{size}.{alignment}") not in self._module.functions:
            shift = alignment.bit_length() - 1
            self._module.add(template.format(name=name, size=size, alignment=alignment, shift=shift, **more))
        return name

    def _proof(self, found: Instruction, size: int) -> str:
        """The arguments that `_PROOF` lists."""

        def emit(text: str) -> str:
            return self._edits.emit(self.prologue, text)

        number, alignment = self._objects[found], found.alignment
        if (key := (number, size, alignment)) not in self._proofs:
            start, tag = emit(f"call ptr {OBJECT}(i32 {number})"), (number << _OBJECT_SHIFT) + _BIAS
            if number in self._local_sizes:
                offsets = str(max(0, (self._local_sizes[number] - size) // alignment + 1))
                self._locals = (
                    self._locals or f"ptr {emit('call ptr @am_locals()')}, ptr {emit('call ptr @am_local_taints()')}"
                )
                rest = f"i64 {tag + _LOCALS_ADDRESS}, {self._locals}"
            else:
                which = _BYTES if found in self._race_free else _READ_ONLY_BYTES
                offsets = emit(f"call i64 @am.valid_offsets(i32 {number}, i32 {which}, i64 {size}, i64 {alignment})")
                rest = f"i64 {tag}, ptr null, ptr null"
            self._proofs[key] = f"ptr {start}, i64 {offsets}, {rest}"
        return self._proofs[key]


def object_number(call: Instruction, resource_count: int) -> int:
    """Of the object whose address the call returns, or 0."""
    firsts = {OBJECT: 0, entry.DEVICE_BUFFER: 1, entry.CONSTANT_BUFFER: 1, entry.THREADGROUP_BUFFER: 1 + resource_count}
    return firsts[call.callee] + int(call.arguments()[0].value) if call.callee in firsts else 0


def object_of(pointer: str, definitions: dict[str, Instruction], resource_count: int) -> int:
    """The number of the buffer argument or the variable that the pointer comes from, or 0."""
    seen, pending, numbers = {pointer}, [pointer], set()
    while pending:
        if (found := definitions.get(pending.pop())) is None:
            return 0
        if number := object_number(found, resource_count):
            numbers.add(number)
            continue
        if found.opcode == "phi":
            sources = [value for value, _ in found.incoming()]
        elif found.opcode == "select":
            sources = [found.operand(1).value, found.operand(2).value]
        elif found.opcode in ("getelementptr", "bitcast", "freeze"):
            sources = [found.operand(int(found.opcode == "getelementptr")).value]
        else:
            return 0
        pending += {*sources} - seen - {"null"}
        seen.update(sources)
    return numbers.pop() if len(numbers) == 1 else 0
