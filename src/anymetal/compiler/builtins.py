"""Metal's built-in kernel inputs, in terms of the few ids that a back end supplies."""

from enum import IntEnum


class Id(IntEnum):
    """The first argument of `@am.id`. The second is the axis."""

    GLOBAL = 0
    LOCAL = 1
    GROUP = 2
    SIZE = 3  # of this group, which is smaller at the grid's edge
    DISPATCH_SIZE = 4
    GROUPS = 5
    THREADS = 6
    INDEX = 7  # of the thread in its group
    SIMD_INDEX = 8
    LANE = 9


PER_THREAD_IDS = (Id.GLOBAL, Id.LOCAL, Id.INDEX, Id.LANE)

# Inputs with one component for each axis.
POSITIONS = {
    "thread_position_in_grid": Id.GLOBAL,
    "thread_position_in_threadgroup": Id.LOCAL,
    "threadgroup_position_in_grid": Id.GROUP,
    "threads_per_threadgroup": Id.SIZE,
    "dispatch_threads_per_threadgroup": Id.DISPATCH_SIZE,
    "threadgroups_per_grid": Id.GROUPS,
    "threads_per_grid": Id.THREADS,
    "grid_size": Id.THREADS,
    "grid_origin": None,
}
# Scalars: an id, then an operation on it.
INDICES = {
    "thread_index_in_threadgroup": (Id.INDEX, "add", 0),
    "thread_index_in_simdgroup": (Id.LANE, "and", -1),
    "thread_index_in_quadgroup": (Id.INDEX, "and", 3),
    "simdgroup_index_in_threadgroup": (Id.SIMD_INDEX, "add", 0),
    "quadgroup_index_in_threadgroup": (Id.INDEX, "lshr", 2),
}
# How many groups of so many lanes a threadgroup holds.
COUNTS = {
    "simdgroups_per_threadgroup": (Id.SIZE, 32),
    "dispatch_simdgroups_per_threadgroup": (Id.DISPATCH_SIZE, 32),
    "quadgroups_per_threadgroup": (Id.SIZE, 4),
    "dispatch_quadgroups_per_threadgroup": (Id.DISPATCH_SIZE, 4),
}
WIDTHS = ("threads_per_simdgroup", "thread_execution_width")
BUILTINS = frozenset([*POSITIONS, *INDICES, *COUNTS, *WIDTHS])
