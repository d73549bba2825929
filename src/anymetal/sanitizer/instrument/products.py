"""Batches a block's SIMD-group matrix products, so that the lanes stop once for all. native/products.h runs a batch."""

import itertools
from dataclasses import dataclass, field

from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction
from anymetal.compiler.passes.simd import ranks
from anymetal.sanitizer.instrument import sync_table

OPERAND = "@am.operand"  # (its number in the next batch, the lane's two elements)
PRODUCT = "@am.product"  # (the product's number in its batch, which of the lane's two elements)
MAX_OPERANDS, MAX_PRODUCTS = 48, 32  # as in worker.h
_Pair = tuple[str, ...]  # a lane's two elements of a matrix, as words


@dataclass
class Batch:
    operands: dict[_Pair, int] = field(default_factory=dict)  # numbered from 0
    # The numbers of a, b and c in each a b + c. From MAX_OPERANDS on, c is an earlier product.
    products: list[tuple[int, int, int]] = field(default_factory=list)

    def encoded(self) -> bytes:
        """As a ProductBatch of products.h."""
        return bytes([len(self.operands), len(self.products), *itertools.chain(*self.products)])


def batch_products(function: Function) -> dict[Instruction, Batch]:
    """Leaves one convergence point for each batch, and returns those."""
    batches: dict[Instruction, Batch] = {}
    if ranks.MATRIX_STEP in function.references():
        definitions = function.definitions()
        for block in function.blocks:
            batches |= _Batcher(definitions).rewrite(block)
    return batches


class _Batcher:
    """Delays each product, and what is computed from it, until something needs the value."""

    def __init__(self, definitions: dict[str, Instruction]) -> None:
        self._definitions = definitions
        self._code: list[Instruction] = []
        self._batches: dict[Instruction, Batch] = {}
        self._begin()

    def rewrite(self, block: Block) -> dict[Instruction, Batch]:
        puts: list[Instruction] = []
        reads_product = False
        for found in block.instructions:
            if found.callee == ranks.PUT:
                puts.append(found)
            elif sync_table.is_product(found) and len(puts) == 6:
                self._add(found, [put.arguments()[1].value for put in puts])
                puts, reads_product = [], True
            elif found.callee in sync_table.POINTS or found is block.terminator:
                self._flush()
                self._code += [*puts, found]
                puts, reads_product = [], False
            elif found.callee == ranks.GET and reads_product:
                self._read(found)
            elif self._late.isdisjoint(found.uses()):
                self._code.append(found)
            elif found.opcode == "call" or found.pointers():
                self._flush()
                self._code.append(found)
            else:
                self._delay(found)
        block.instructions = self._code
        return self._batches

    def _begin(self) -> None:
        self._batch, self._point = Batch(), Instruction("unreachable")
        self._delayed: list[Instruction] = []
        self._late: set[str] = set()
        self._elements: dict[str, tuple[int, int]] = {}  # the product and the element that each word is

    def _flush(self) -> None:
        if self._batch.products:
            self._batches[self._point] = self._batch
            self._code += [self._point, *self._delayed]
            self._begin()

    def _delay(self, found: Instruction) -> None:
        self._delayed.append(found)
        self._late.add(found.result)

    def _read(self, get: Instruction) -> None:
        element = int(get.arguments()[0].value)
        get.text = f"i32 {PRODUCT}(i32 {self._latest}, i32 {element})"
        if self._batch.products:
            self._elements[get.result] = self._latest, element
            self._delay(get)
        else:
            self._code.append(get)

    def _add(self, point: Instruction, words: list[str]) -> None:
        a, b, c = (tuple(words[at : at + 2]) for at in (0, 2, 4))
        first, second = (self._elements.get(self._uncast(word), (-1, -1)) for word in c)
        is_chained = first[1] == 0 and second == (first[0], 1)
        is_full = len(self._batch.products) == MAX_PRODUCTS or len(self._batch.operands) > MAX_OPERANDS - 3
        if is_full or not self._late.isdisjoint(a + b if is_chained else words):
            self._flush()
            is_chained = False
        self._point, self._latest = point, len(self._batch.products)
        numbers = self._operand(a), self._operand(b), MAX_OPERANDS + first[0] if is_chained else self._operand(c)
        self._batch.products.append(numbers)

    def _operand(self, words: _Pair) -> int:
        operands, origins = self._batch.operands, tuple(map(self._origin, words))
        if origins not in operands:
            self._code.append(Instruction(f"call void {OPERAND}(i32 {len(operands)}, i32 {words[0]}, i32 {words[1]})"))
        return operands.setdefault(origins, len(operands))

    def _uncast(self, value: str) -> str:
        found = self._definitions.get(value)
        return self._uncast(found.operand(0).value) if found and found.opcode == "bitcast" else value

    def _origin(self, word: str) -> str:
        """Each product widens its operands anew."""
        found = self._definitions.get(value := self._uncast(word))
        return found.text if found and found.opcode == "fpext" else value
