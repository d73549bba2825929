"""Runs a launch under the sanitizer."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from anymetal.backends.cpu.backend import CpuStream
from anymetal.backends.program import ClangProgram, Constants, Program
from anymetal.compiler.msl.source_lines import SourceLines
from anymetal.compiler.unit import Code
from anymetal.core.addresses import address_of
from anymetal.core.errors import Error, Finding, Frame, KernelFault, KernelWarning, explained, warn
from anymetal.core.reflection import EntryPoint
from anymetal.core.types import Pointer, TextureType, Type, element_of_array, leaves, padding_of, round_up
from anymetal.runtime.arguments.block import Named
from anymetal.runtime.device import capabilities_of
from anymetal.runtime.memory import uninitialised
from anymetal.runtime.memory.buffer import Buffer
from anymetal.runtime.memory.pool import Allocation
from anymetal.runtime.queue import Launch
from anymetal.runtime.textures.texture import Texture
from anymetal.sanitizer.checks import Checks, Variant, finds_non_finite, severity_of
from anymetal.sanitizer.findings import Sources, findings_of
from anymetal.sanitizer.instrument.checked_kernel import Instrumented, instrumented
from anymetal.sanitizer.observer import Observer
from anymetal.sanitizer.session import Memory, Session
from anymetal.sanitizer.suppressions import Suppressions
from anymetal.toolchain.limits import OverLimit

if TYPE_CHECKING:
    from anymetal.runtime.dispatch import Dispatch
    from anymetal.runtime.kernel import Kernel

_SHOWN_FINDINGS = 20


class CheckedLaunch:
    """A launch on the sanitizer's executor. It can run only once."""

    def __init__(
        self,
        dispatch: "Dispatch",
        checks: Checks,
        observer: Observer,
        change: Callable[[Memory], Memory] = lambda memory: memory,
    ) -> None:
        """`change` may alter each memory object of the arguments before the session gets it."""
        program = dispatch.program
        self._dispatch, self._checks = dispatch, checks
        self.lines = SourceLines(program.texts)
        self._suppressions = Suppressions(map(str, checks.suppressions), self.lines)  # type: ignore[arg-type]
        code = checked_build(program, dispatch.entry, dispatch.constants, checks, observer)
        self._values = np.frombuffer(dispatch.block, np.uint8).copy()
        parameters, others = _objects(dispatch, address_of(self._values))
        cores = capabilities_of(dispatch.device).compute_units if observer.adds_nothing else 0
        objects = [*map(change, parameters)], [*map(change, others)]
        self.session = Session(code, dispatch.shape.grid, checks, *objects, cores)

    def run(self) -> tuple[Launch, KernelFault | None]:
        """Runs it and waits. The fault is a crash or a timeout."""
        dispatch, queue, session = self._dispatch, self._dispatch.queue, self.session
        assert isinstance(queue._stream, CpuStream)
        try:
            with queue._waiting():
                task = queue._stream.task(session.code.program, session.worker_count, session.arguments)
                launch = dispatch._enqueue(task, b"", self)
                return launch.wait(), dispatch._reported_fault()
        except KernelFault as error:
            if error is not launch._error:
                raise
            return launch, error
        finally:
            for value in () if session.ran_everything else (named.value for named in dispatch.arguments.named):
                if isinstance(value, Buffer):
                    value._mark_written()  # The threadgroups that did not run might have written any of it.

    def findings(self) -> list[Finding]:
        macros = [source.unit().macro_lines for source in self._dispatch.program.sources if source.text is not None]
        of_launch = list(self._findings_of_launch())
        return findings_of(self.session, self._checks, Sources(self.lines, macros), self._suppressions, of_launch)

    def _findings_of_launch(self) -> Iterator[Finding]:
        """What Metal's validation would refuse."""
        dispatch, entry, limit = self._dispatch, self._dispatch.entry, self._checks.thread_limit

        def finding(kind: str, message: str, variable: str | None = None) -> Finding:
            severity, source = severity_of(self._checks, kind), self.lines.at(entry.file, entry.line)
            stack = (Frame(entry.name, entry.file, entry.line),)
            return Finding(kind, severity, message, entry.file, entry.line, 0, source, stack, variable=variable)

        for name, length in dispatch.threadgroup_lengths.items():
            if length % 16:
                rule = f"Metal takes only multiples of 16; give {round_up(length, 16)}"
                yield finding(
                    "threadgroup-length", f"'{name}' has {length} bytes of threadgroup memory, but {rule}", name
                )
        if limit and not entry.max_threads and (count := dispatch.shape.grid.threads_per_group) > limit:
            advice = "read maxTotalThreadsPerThreadgroup, or declare [[max_total_threads_per_threadgroup]]"
            yield finding(
                "thread-limit", f"a group has {count} threads, over the pipeline's limit of {limit}; {advice}"
            )


def checked_build(
    program: Program, entry: EntryPoint, constants: Constants, checks: Checks, observer: Observer
) -> Instrumented:
    assert isinstance(program, ClangProgram)
    source = program.source
    is_fast = source.text is not None and source.options.math == "fast" and not _keeps_nan(source.text)
    variant = Variant(finds_non_finite(checks), checks.worst_case, is_fast)
    return instrumented(program.unit, entry, constants, variant, observer)


@functools.lru_cache(maxsize=64)
def _keeps_nan(text: str) -> bool:
    """The IR shows where a pragma asks for safe math, but not for relaxed math."""
    return bool(re.search(r"pragma\s+METAL\s+fp\s+math_mode\s*\(\s*relaxed", text))


def checked_code(program: Program, entry: EntryPoint, constants: Constants, checks: Checks) -> Code:
    """What the sanitizer's build of a kernel uses, which may be more than the optimised build does."""
    try:
        return Code(entry, checked_build(program, entry, constants, checks, Observer()).facts)
    except (Error, OverLimit):
        program.code(entry, constants)  # If the ordinary build fails too, its message is the better one.
        raise


def build_observed(kernel: "Kernel", observer: Observer) -> Instrumented:
    """Builds a checked kernel for an observer. Its dispatches are then bound with no second build."""
    program, checks = kernel._program, kernel._checks
    assert checks
    code = checked_build(program, kernel._entry, kernel._constants, checks, observer)
    kernel._checked_code = Code(kernel._entry, code.facts)
    return code


def run_checked(dispatch: "Dispatch") -> Launch:
    """Waits. Raises KernelFault for an error, and warns of lesser findings."""
    assert dispatch.checks
    checked, kernel = CheckedLaunch(dispatch, dispatch.checks, Observer()), dispatch.kernel
    launch, fault = checked.run()
    findings = [*checked.findings(), *(fault.findings if fault else ())]
    if errors := sum(finding.severity == "error" for finding in findings):
        more = len(findings[_SHOWN_FINDINGS:]) + checked.session.dropped_reports
        text = [str(fault) if fault else f"kernel '{kernel.name}' has {errors} error{'s' * (errors > 1)}:"]
        text += [*map(explained, findings[:_SHOWN_FINDINGS]), *([f"and {more} more"] if more else [])]
        launch._error = KernelFault("\n".join(text), findings)
        raise launch._error
    launch._findings = findings
    for finding in findings:
        warn(KernelWarning(finding))
    return launch


def _objects(dispatch: "Dispatch", block: int) -> tuple[list[Memory], list[Memory]]:
    """The parameters in the order of their numbers, and the memory that they point to in turn."""
    entry, code, shape, builder = dispatch.entry, dispatch.code, dispatch.shape, dispatch.arguments
    own = {named.position: named for named in builder.named if named.is_parameter and type(named.kind) is Pointer}
    parameters = []
    for position, (parameter, placement) in enumerate(zip(code.resources, shape.layout.placements, strict=True)):
        named = own.get(position)
        if placement.inline_size:
            size = len(named.value) if named else placement.inline_size
            parameters.append(
                Memory(parameter.name, "table", block + placement.offset, size, _element(parameter.type).size or 1)
            )
        elif named and position == len(entry.resources):  # Accesses to the shader log are not checked for races.
            parameters.append(Memory(parameter.name, "table", address_of(named.value), named.value.nbytes))
        else:
            parameters.append(_memory(named) if named else Memory(parameter.name, "unbound"))
    parameters += [Memory("", "unbound")] * (not code.logs)

    for parameter, length in zip(entry.threadgroup_parameters, shape.threadgroup_lengths, strict=True):
        element = _element(parameter.type)
        parameters.append(
            Memory(parameter.name, "threadgroup", 0, length, element.size or 1, padding_of(element), True)
        )
    others = [_memory(named) for named in builder.named if own.get(named.position) is not named]
    if any(_may_hold_an_address(parameter.type) for parameter in entry.resources):
        for memory in list(dispatch.device._addressed.values()):
            address, size = (
                (memory.address, memory.size) if isinstance(memory, Allocation) else (memory._address, memory.nbytes)
            )
            if not any(known.address == address for known in others):
                others.append(Memory("a buffer that was passed by address", "device", address, size, is_writable=True))
    return parameters, others


def _may_hold_an_address(kind: Type) -> bool:
    """As a pointer, as an integer, or as a texture in an argument buffer."""
    is_buffer = isinstance(kind, Pointer)
    return any(leaf.size == 8 or (is_buffer and isinstance(leaf, TextureType)) for leaf in leaves(_element(kind)))


def _element(kind: Type) -> Type:
    return element_of_array(kind.pointee if isinstance(kind, Pointer) else kind)


def _memory(named: Named) -> Memory:
    kind, value = named.kind, named.value
    if isinstance(value, Texture):
        assert isinstance(kind, TextureType) and value._memory is not None
        pixel = value._pixel_format.channels * value._pixel_format.channel_bytes
        return Memory(
            named.path, "texture", value._memory._address, value._memory.nbytes, pixel, (), "write" in kind.access
        )
    assert isinstance(kind, Pointer)
    element = _element(kind)
    address = value._address if isinstance(value, Buffer) else address_of(value)
    flags: Any = uninitialised.flags_of(value._owner, address) if isinstance(value, Buffer) else None
    return Memory(
        named.path, "device", address, value.nbytes, element.size or 1, padding_of(element), not kind.is_const, flags
    )
