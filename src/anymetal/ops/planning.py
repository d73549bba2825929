"""Checks an operation's operands, and picks its route."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from anymetal.core.errors import LaunchError, suggest
from anymetal.ops import products, reductions, scans
from anymetal.ops.ledger import admission
from anymetal.ops.route import Route, Work, metal_name
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.device import Device

_ROUTES: dict[str, dict[str, Route]] = {"reduce": reductions.ROUTES, "scan": scans.ROUTES, "matmul": products.ROUTES}
_INCUMBENTS = {"reduce": reductions.incumbent, "scan": scans.incumbent, "matmul": products.incumbent}
OPERATIONS = tuple(_ROUTES)
_MAX_SIDE = 2**31 - 1024


@dataclass(frozen=True)
class Plan:
    route: str
    out: Buffer
    run: Work


def routes_on(device: Device, operation: str) -> list[str]:
    return [name for name, route in _ROUTES[operation].items() if route.runs_on(device._backend.capabilities)]


def incumbent(device: Device, operation: str, shape: tuple[int, ...]) -> str:
    """The route that runs unless a ledger promotes another."""
    return _INCUMBENTS[operation](device._backend.capabilities, shape)


def plan(
    operation: str,
    *inputs: Buffer,
    route: str | None = None,
    out: Buffer | None = None,
    domain: str = "device",
    **options: Any,
) -> Plan:
    """`domain` says which of a ledger's timings apply: "device", or "end_to_end" for host arrays."""
    x, device = inputs[0], inputs[0].device
    metal_name(x.dtype)
    shape: tuple[int, ...] = (x.size,)
    if operation == "matmul":
        shape = _product_shape(*inputs)
        out = _output(out, device, shape[:2], x.dtype, inputs)
    elif operation == "scan":
        options = {"exclusive": bool(options.get("exclusive"))}
        is_in_place = out is not None and (out._address, out.nbytes) == (x._address, x.nbytes)
        out = _output(out, device, shape, x.dtype, () if is_in_place else inputs)
    else:
        options = {"op": _combiner(options.get("op", "sum"), x)}
        out = _output(out, device, (), reductions.result_dtype(x.dtype, options["op"]), inputs)

    usual = incumbent(device, operation, shape)
    if route is None:
        route = admission.promoted_route(device, operation, shape, x.dtype, domain, usual) or usual
    if route not in (known := routes_on(device, operation)):
        raise LaunchError(f"{operation} has no route {route!r} on {device}{suggest(route, known)}")
    if 0 in shape and operation != "reduce":
        return Plan(route, out, lambda: out.fill(0))
    return Plan(route, out, _ROUTES[operation][route].prepare(out, *inputs, **options))


def _combiner(op: Any, x: Buffer) -> str:
    if not isinstance(op, str) or op not in reductions.COMBINERS:
        raise LaunchError(f"unknown reduction {op!r}{suggest(op, reductions.COMBINERS)}")
    if op in ("min", "max") and not x.size:
        raise LaunchError(f"an empty array has no {op}")
    return op


def _product_shape(a: Buffer, b: Buffer) -> tuple[int, int, int]:
    """M, N and K."""
    operands = f"{a.dtype}{list(a.shape)} and {b.dtype}{list(b.shape)}"
    if len(a.shape) != 2 or len(b.shape) != 2 or a.shape[1] != b.shape[0]:
        raise LaunchError(f"matmul takes matrices of M × K and K × N, not {operands}")
    if not a.dtype == b.dtype == np.float32:
        raise LaunchError(f"matmul takes float32, not {operands}")
    if max(*a.shape, *b.shape) > _MAX_SIDE:
        raise LaunchError(f"a matrix may have {_MAX_SIDE:,} rows or columns, not {operands}")
    return a.shape[0], b.shape[1], a.shape[1]


def _output(
    out: Buffer | None, device: Device, shape: tuple[int, ...], dtype: np.dtype[Any], inputs: tuple[Buffer, ...]
) -> Buffer:
    if out is None:
        return device.empty(shape, dtype)
    if (out.device, out.dtype) != (device, dtype) or (out.shape != shape and (out.size,) != shape):
        raise LaunchError(
            f"out must be {dtype}{list(shape)} on {device}, not {out.dtype}{list(out.shape)} on {out.device}"
        )
    if any(x._address < out._address + out.nbytes and out._address < x._address + x.nbytes for x in inputs):
        raise LaunchError("out overlaps an input")
    out._check_writable()
    return out
