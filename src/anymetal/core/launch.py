"""The shape of one launch, as the runtime hands it to a back end."""

import math
from dataclasses import dataclass

Size3 = tuple[int, int, int]

SIMD_WIDTH = 32


@dataclass(frozen=True)
class Grid:
    threads: Size3
    group_size: Size3

    @property
    def groups(self) -> Size3:
        x, y, z = (-(-threads // size) for threads, size in zip(self.threads, self.group_size, strict=True))
        return x, y, z

    @property
    def threads_per_group(self) -> int:
        return math.prod(self.group_size)

    @property
    def has_edge_groups(self) -> bool:
        return any(threads % size for threads, size in zip(self.threads, self.group_size, strict=True))


@dataclass(frozen=True)
class Placement:
    """Where one resource lies in a launch's argument block."""

    offset: int
    inline_size: int = 0  # 0: the block holds the resource's address. Otherwise, the value itself.
    texture_format: int = 0  # known formats are compiled in


@dataclass(frozen=True)
class ArgumentLayout:
    """The argument block: one placement for each of the entry point's resources."""

    placements: tuple[Placement, ...]
    size: int
