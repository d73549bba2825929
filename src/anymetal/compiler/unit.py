"""A compiled source file, and the kernels that are specialised from it one at a time."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

from anymetal.compiler import cache, frontend, optimizer
from anymetal.compiler.allowance import OverLimit
from anymetal.compiler.ir.debug import keep_declarations, stripped
from anymetal.compiler.ir.module import Module
from anymetal.compiler.locations import Located
from anymetal.compiler.options import Options
from anymetal.compiler.passes.tail_calls import loop_tail_calls
from anymetal.compiler.passes.variables import with_initializers
from anymetal.compiler.reflect import reflect
from anymetal.compiler.specialise import Facts, specialise
from anymetal.compiler.validate import validate
from anymetal.core.errors import compile_error
from anymetal.core.reflection import EntryPoint, Parameter, Reflection
from anymetal.core.types import Pointer, scalar

_LOG_BUFFER = Parameter(
    "the shader log", "buffer", Pointer("device uint*", 8, 8, "device", scalar("uint"), False, False)
)


class Unit:
    def __init__(self, text: str, file: str, options: Options) -> None:
        self.file = file
        self._text, self._options = text, options
        # Preprocessing takes milliseconds, and its output stands for the source, every include and every macro.
        self._preprocessed = frontend.preprocess(text, file, options)
        self.key = cache.key(self._preprocessed, options.math, options.version)
        stored = cache.load(f"{self.key}-reflection")
        self.reflection = self._compile() if stored is None else Reflection.from_json(stored)

    @cached_property
    def module(self) -> Module:
        if (stored := cache.load(f"{self.key}-ir")) is not None:
            return Module.parse(stored.decode())
        self._compile()
        return self.module

    @cached_property
    def located(self) -> Located:
        """The module with each instruction's place in the source."""
        return Located.from_bytes(
            cache.fetch(f"{self.key}-located", lambda: Located.of(self._front_end()[0]).to_bytes())
        )

    def with_variables(self, entry: EntryPoint) -> Module:
        """What one kernel needs, with all its debug records. Each local variable is a call of `debug.DECLARE`."""
        whole = frontend.compile_to_ir(self._preprocessed, self._options, {self.file: self._text})[0]
        constructors = {"@llvm.global_ctors", *whole.references("@llvm.global_ctors")}
        module = whole.subset(with_initializers(whole, entry.symbol)[0] | constructors)
        keep_declarations(module)
        for function in module.definitions():
            if function.name in function.references():
                loop_tail_calls(function)
        return module

    def _front_end(self) -> tuple[Module, Reflection]:
        optimizer.warm_up()
        module, refused = frontend.compile_to_ir(self._preprocessed, self._options, {self.file: self._text})
        try:
            reflection = reflect(module, refused)
        except RecursionError:
            problem = "a kernel's parameter has a type that is hundreds of aliases, pointers or arrays deep"
            raise compile_error(problem, self.file, 0) from None
        validate(module, reflection)
        return module, reflection

    def _compile(self) -> Reflection:
        module, reflection = self._front_end()
        self.module = stripped(module)
        cache.store(f"{self.key}-ir", str(self.module).encode())
        cache.store(f"{self.key}-reflection", reflection.to_json().encode())
        return reflection

    def specialise(self, entry: EntryPoint, constants: Mapping[str, bytes], target: int) -> "KernelCode":
        """`constants` holds the bytes of each function constant that is set, by symbol."""
        key = cache.key(self.key, entry.symbol, sorted(constants.items()), target)

        def build() -> bytes:
            optimizer.warm_up()
            try:
                module, facts = specialise(self.module, self.reflection, entry, constants, target)
            except OverLimit as error:
                problem = f"kernel '{entry.name}': {error}; look for long or nested loops that it asks to unroll"
                raise compile_error(problem, entry.file, entry.line) from None
            return json.dumps([asdict(facts), str(module)]).encode()

        facts, text = json.loads(cache.fetch(key, build))
        return KernelCode(entry, Facts(**facts), key, text)


@dataclass(frozen=True)
class Code:
    """One kernel with its function constants fixed."""

    entry: EntryPoint
    facts: Facts

    @property
    def logs(self) -> bool:
        return len(self.entry.resources) in self.facts.used_resources

    @property
    def resources(self) -> tuple[Parameter, ...]:
        """The entry point's own, then the shader log's buffer if the kernel has one."""
        return self.entry.resources + (_LOG_BUFFER,) * self.logs


@dataclass(frozen=True)
class KernelCode(Code):
    """As one optimised function, `@am.kernel`, ready for a back end to lower."""

    key: str
    text: str

    def module(self) -> Module:
        return Module.parse(self.text)
