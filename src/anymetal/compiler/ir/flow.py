"""A function's control-flow graph, and edits to it."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence

from anymetal.compiler.ir.function import Block, Function
from anymetal.compiler.ir.instruction import Instruction

Edges = Mapping[str, Sequence[str]]
EXIT = "exit"


def successors(function: Function) -> dict[str, list[str]]:
    return {block.label: list(dict.fromkeys(block.terminator.targets())) for block in function.blocks}


def reverse(edges: Edges) -> dict[str, list[str]]:
    backward: dict[str, list[str]] = {label: [] for label in edges}
    for source, targets in edges.items():
        for target in targets:
            backward.setdefault(target, []).append(source)
    return backward


def reachable(edges: Edges, starts: Iterable[str], avoiding: Container[str] = ()) -> set[str]:
    found = {start for start in starts if start not in avoiding}
    pending = list(found)
    while pending:
        for target in edges[pending.pop()]:
            if target not in found and target not in avoiding:
                found.add(target)
                pending.append(target)
    return found


def postorder(edges: Edges, start: str) -> list[str]:
    order, seen, stack = [], {start}, [(start, iter(edges[start]))]
    while stack:
        target = next((target for target in stack[-1][1] if target not in seen), None)
        if target is None:
            order.append(stack.pop()[0])
        else:
            seen.add(target)
            stack.append((target, iter(edges[target])))
    return order


def back_edges(function: Function) -> list[tuple[str, str]]:
    """The edges that close cycles, as (latch, header). Every cycle has at least one."""
    edges = successors(function)
    finished = {label: time for time, label in enumerate(postorder(edges, function.blocks[0].label))}
    return [(source, target) for source in finished for target in edges[source] if finished[target] >= finished[source]]


def loop_bodies(function: Function) -> dict[str, set[str]]:
    """The labels of each natural loop's blocks, by its header."""
    backward, bodies = reverse(successors(function)), dict[str, set[str]]()
    for latch, header in back_edges(function):
        bodies.setdefault(header, {header}).update(reachable(backward, [latch], avoiding=[header]))
    return bodies


def post_dominators(edges: Edges, start: str) -> dict[str, str]:
    """The immediate post-dominator of each block, or EXIT. An endless loop counts as exiting at its latch."""
    forward = {label: list(edges[label]) or [EXIT] for label in postorder(edges, start)}
    backward = reverse({**forward, EXIT: []})
    leaving = reachable(backward, [EXIT])
    for label in forward:
        if label not in leaving:
            for end in _ends_of_endless_loop(forward, backward, label):
                forward[end].append(EXIT)
                backward[EXIT].append(end)
            leaving = reachable(backward, [EXIT])

    # Cooper, Harvey and Kennedy's iteration, on the reversed graph.
    order = postorder(backward, EXIT)
    number = {label: index for index, label in enumerate(order)}
    parent = {EXIT: EXIT}
    changed = True
    while changed:
        changed = False
        for label in reversed(order[:-1]):
            common, *others = (target for target in forward[label] if target in parent)
            for other in others:
                while other != common:
                    if number[other] < number[common]:
                        other = parent[other]
                    else:
                        common = parent[common]
            changed |= parent.get(label) != common
            parent[label] = common
    return parent


def _ends_of_endless_loop(forward: Edges, backward: Edges, start: str) -> list[str]:
    """The blocks that branch back to the header of a loop that `start` ends up in. `forward` is in postorder."""
    loop = reachable(forward, [start])
    while beyond := loop - reachable(backward, [start]):
        start = next(label for label in forward if label in beyond)
        loop = reachable(forward, [start])
    header = [label for label in forward if label in loop][-1]
    return [label for label in backward[header] if label in loop]


def remove_unreachable(function: Function) -> None:
    edges = successors(function)
    kept = reachable(edges, [function.blocks[0].label])
    function.blocks = [block for block in function.blocks if block.label in kept]
    for block in function.blocks:
        for phi in block.phis():
            phi.set_incoming([pair for pair in phi.incoming() if pair[1] in kept and block.label in edges[pair[1]]])


def split_before(function: Function, wanted: Callable[[Instruction], bool]) -> None:
    """Makes each wanted instruction the first of a new block."""
    blocks: list[Block] = []
    last_part: dict[str, str] = {}
    for block in function.blocks:
        blocks.append(Block(block.label, (), block.source_position))
        for instruction in block.instructions:
            if wanted(instruction):
                last_part[block.label] = function.fresh("part")
                blocks[-1].instructions.append(Instruction(f"br label {last_part[block.label]}"))
                blocks.append(Block(last_part[block.label]))
            blocks[-1].instructions.append(instruction)
    function.blocks = blocks
    for block in blocks:
        for phi in block.phis():
            phi.set_incoming([(value, last_part.get(label, label)) for value, label in phi.incoming()])


def split_edge(function: Function, source: Block, target: Block, code: Iterable[str]) -> Block:
    """Returns a block that runs `code` on the way from `source` to `target`. The caller places it."""
    middle = Block(function.fresh("edge"), [*code, f"br label {target.label}"])
    source.instructions[-1] = source.terminator.renamed({target.label: middle.label})
    for phi in target.phis():
        pairs = phi.incoming()
        moved = next(value for value, label in pairs if label == source.label)
        phi.set_incoming([*(pair for pair in pairs if pair[1] != source.label), (moved, middle.label)])
    return middle
