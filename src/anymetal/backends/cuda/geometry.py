"""Maps Metal's grid onto CUDA's, which has no smaller edge groups and lower limits on y and z."""

import math
from dataclasses import dataclass

from anymetal.compiler.builtins import Id
from anymetal.compiler.passes.arguments import load_word
from anymetal.core.errors import LaunchError
from anymetal.core.launch import SIMD_WIDTH, Grid, Size3
from anymetal.core.types import round_up

_MAX_GROUPS = (2**31 - 1, 65535, 65535)
_MAX_BLOCK_DEPTH = 64
_AXES = "xyz"


@dataclass(frozen=True)
class Mapping:
    """Each mapping is its own compiled variant, so that the usual launch pays for no other."""

    flattened: bool = False  # 1-D blocks on a grid that only counts them
    has_surplus: bool = False  # some CUDA threads stand for no Metal thread, and exit at once
    has_partial_simd_groups: bool = False


def choose_mapping(grid: Grid, numbers_threads: bool, relabelled: bool) -> Mapping:
    """`numbers_threads`: the kernel depends on a thread's index in its group, or on its SIMD group."""
    ragged = grid.has_edge_groups
    partial = numbers_threads and (ragged or grid.threads_per_group % SIMD_WIDTH != 0)
    flattened = (
        any(count > limit for count, limit in zip(grid.groups, _MAX_GROUPS, strict=True))
        or grid.group_size[2] > _MAX_BLOCK_DEPTH
        or (numbers_threads and ragged and grid.group_size[1:] != (1, 1))
        or (relabelled and (partial or grid.group_size[0] % SIMD_WIDTH != 0))
    )
    return Mapping(True, True, True) if flattened else Mapping(False, ragged, partial)


def cuda_dimensions(grid: Grid, mapping: Mapping) -> tuple[Size3, Size3]:
    """CUDA's grid and block."""
    if not mapping.flattened:
        return grid.groups, grid.group_size
    total = math.prod(grid.groups)
    rows = -(-total // _MAX_GROUPS[0])
    if rows > _MAX_GROUPS[1]:
        raise LaunchError(f"{total} threadgroups are more than this device can run in one launch")
    return (-(-total // rows), rows, 1), (round_up(grid.threads_per_group, SIMD_WIDTH), 1, 1)


def grid_words(grid: Grid) -> tuple[int, ...]:
    """What `compute_ids` reads from the argument block."""
    return (*grid.threads, *grid.groups, *grid.group_size)


def id_name(which: Id, axis: int = 0) -> str:
    return f"%id.{which.name.lower()}.{axis}"


def compute_ids(mapping: Mapping, words_offset: int, relabelled: bool) -> list[str]:
    """Defines every `id_name`, and `%id.exists`, which is false in a surplus thread."""
    code = []
    for axis, letter in enumerate(_AXES):
        for register in ("tid", "ntid", "ctaid", "nctaid"):
            code.append(f"%id.{register}.{axis} = call i32 @llvm.nvvm.read.ptx.sreg.{register}.{letter}()")
        for row, which in enumerate((Id.THREADS, Id.GROUPS, Id.DISPATCH_SIZE)):
            if mapping.flattened or which == Id.THREADS:
                code += load_word(id_name(which, axis), words_offset + 4 * (3 * row + axis))
    code += _metal_x(relabelled)
    code += _flattened_groups() if mapping.flattened else _native_groups()
    for axis in range(3):
        size, dispatch = id_name(Id.SIZE, axis), id_name(Id.DISPATCH_SIZE, axis)
        left = f"%id.left.{axis}" if mapping.has_surplus else "-1"
        code += [
            f"%id.origin.{axis} = mul i32 {id_name(Id.GROUP, axis)}, {dispatch}",
            f"%id.left.{axis} = sub i32 {id_name(Id.THREADS, axis)}, %id.origin.{axis}",
            f"{size} = call i32 @llvm.umin.i32(i32 {dispatch}, i32 {left})",
        ]
    code += _flattened_threads() if mapping.flattened else _native_threads()
    code += [f"{id_name(Id.GLOBAL, axis)} = add i32 %id.origin.{axis}, {id_name(Id.LOCAL, axis)}" for axis in range(3)]
    return [
        *code,
        f"{id_name(Id.SIMD_INDEX)} = lshr i32 {id_name(Id.INDEX)}, 5",
        f"{id_name(Id.LANE)} = and i32 {id_name(Id.INDEX)}, 31",
    ]


def _metal_x(relabelled: bool) -> list[str]:
    """The inverse of `hardware_lane` in lanes.h."""
    if not relabelled:
        return ["%id.x = add i32 %id.tid.0, 0"]
    return [
        "%id.kept = and i32 %id.tid.0, -15",
        "%id.low = and i32 %id.tid.0, 2",
        "%id.raised = shl i32 %id.low, 2",
        "%id.high = and i32 %id.tid.0, 12",
        "%id.lowered = lshr i32 %id.high, 1",
        "%id.moved = or i32 %id.raised, %id.lowered",
        "%id.x = or i32 %id.kept, %id.moved",
    ]


def _native_groups() -> list[str]:
    registers = {Id.GROUP: "ctaid", Id.GROUPS: "nctaid", Id.DISPATCH_SIZE: "ntid"}
    return [
        f"{id_name(which, axis)} = add i32 %id.{name}.{axis}, 0"
        for which, name in registers.items()
        for axis in range(3)
    ]


def _native_threads() -> list[str]:
    return [
        "%id.local.0 = add i32 %id.x, 0",
        "%id.local.1 = add i32 %id.tid.1, 0",
        "%id.local.2 = add i32 %id.tid.2, 0",
        "%id.plane = mul i32 %id.tid.2, %id.ntid.1",
        "%id.row = add i32 %id.plane, %id.tid.1",
        "%id.row_start = mul i32 %id.row, %id.ntid.0",
        "%id.index.0 = add i32 %id.row_start, %id.x",
        *(f"%id.inside.{axis} = icmp ult i32 %id.local.{axis}, %id.left.{axis}" for axis in range(3)),
        "%id.inside = and i1 %id.inside.0, %id.inside.1",
        "%id.exists = and i1 %id.inside, %id.inside.2",
    ]


def _flattened_groups() -> list[str]:
    widened = ("ctaid.0", "ctaid.1", "nctaid.0", "groups.0", "groups.1", "groups.2")
    return [
        *(f"%id.wide.{name} = zext i32 %id.{name} to i64" for name in widened),
        "%id.block_row = mul i64 %id.wide.ctaid.1, %id.wide.nctaid.0",
        "%id.block = add i64 %id.block_row, %id.wide.ctaid.0",
        "%id.wide.group.0 = urem i64 %id.block, %id.wide.groups.0",
        "%id.group_row = udiv i64 %id.block, %id.wide.groups.0",
        "%id.wide.group.1 = urem i64 %id.group_row, %id.wide.groups.1",
        "%id.wide.group.2 = udiv i64 %id.group_row, %id.wide.groups.1",
        *(f"%id.group.{axis} = trunc i64 %id.wide.group.{axis} to i32" for axis in range(3)),
    ]


def _flattened_threads() -> list[str]:
    return [
        "%id.index.0 = add i32 %id.x, 0",
        "%id.local.0 = urem i32 %id.x, %id.size.0",
        "%id.row = udiv i32 %id.x, %id.size.0",
        "%id.local.1 = urem i32 %id.row, %id.size.1",
        "%id.local.2 = udiv i32 %id.row, %id.size.1",
        "%id.inside = icmp ult i32 %id.local.2, %id.size.2",
        "%id.in_grid = icmp ult i64 %id.wide.group.2, %id.wide.groups.2",
        "%id.exists = and i1 %id.inside, %id.in_grid",
    ]
