"""Verifies every route of an operation, and times them in turns: one report for the ledger."""

import math
import re
import statistics
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anymetal.core.errors import CompileError, InputError, LaunchError, suggest
from anymetal.jobs.inputs import Generated, element_type
from anymetal.ops import calls, planning
from anymetal.ops.ledger import documents
from anymetal.ops.ledger.documents import Key
from anymetal.ops.route import is_float, metal_name
from anymetal.runtime.device import Device

TRIALS = 7
_TRIAL_SECONDS, _MAX_REPEATS = 0.02, 25


def parse_key(text: str) -> Key:
    """`OP:SHAPE[:TYPE]`."""
    match = re.fullmatch(r"(\w+):(\d{1,12}(?:x\d{1,12})*)(?::(\w+))?", text)
    if not match or match[1] not in planning.OPERATIONS:
        hint = suggest(match[1], planning.OPERATIONS) if match else ", as in scan:1048576:uint or matmul:512x512x256"
        raise InputError(f"'{text}' is not OP:SHAPE[:TYPE]{hint}")
    shape, dtype = tuple(map(int, match[2].split("x"))), element_type(match[3] or "float")[0]
    if len(shape) != (3 if match[1] == "matmul" else 1) or 0 in shape:
        raise InputError(f"'{text}': the shape is a number of elements, or MxNxK for matmul")
    if match[1] == "matmul" and dtype != np.float32:
        raise InputError(f"'{text}': matmul takes float")
    metal_name(dtype)
    return Key(match[1], shape, dtype.name)


def report(device: Device, keys: Sequence[Key], notify: Callable[[str], None]) -> dict[str, Any]:
    runs = []
    for key in dict.fromkeys(keys):
        notify(f"measuring {key} on {device}")
        runs.append(
            {
                **key._asdict(),
                "incumbent": planning.incumbent(device, key.op, key.shape),
                "routes": _routes(device, key),
            }
        )
    return {
        "schema": documents.REPORT,
        "version": documents.VERSION,
        "measured_at": datetime.now(UTC).isoformat(),
        "context": documents.context_of(device),
        "runs": runs,
    }


def _routes(device: Device, key: Key) -> dict[str, Any]:
    arrays, rng = _operands(key), np.random.default_rng()
    buffers, results = [device.buffer(array) for array in arrays], dict[str, Any]()
    timers: dict[tuple[str, str], Callable[[], float]] = {}
    for route in planning.routes_on(device, key.op):
        try:
            plan = planning.plan(key.op, *buffers, route=route)
            plan.out.reshape(-1).view(np.uint8).fill(0xFF)
            plan.run()
            problem = None if is_right(key.op, arrays, plan.out.numpy()) else "its result was wrong"
        except (CompileError, LaunchError) as error:
            problem = str(error)
        results[route] = {"verified": False, "problem": problem} if problem else {"verified": True, "seconds": {}}
        if not problem:
            timers[route, "device"] = _on_device(device, plan)
            timers[route, "end_to_end"] = _end_to_end(getattr(calls, key.op), arrays, device, route)
    repeats = {
        which: min(math.ceil(_TRIAL_SECONDS / max(timer(), 1e-9)), _MAX_REPEATS) for which, timer in timers.items()
    }
    for _ in range(TRIALS):
        for route, domain in (list(timers)[at] for at in rng.permutation(len(timers))):
            seconds = statistics.median(timers[route, domain]() for _ in range(repeats[route, domain]))
            results[route]["seconds"].setdefault(domain, []).append(max(seconds, 1e-9))
    return results


def _on_device(device: Device, plan: planning.Plan) -> Callable[[], float]:
    run = plan.run
    if plan.route != "blas":  # That one runs on the host, between the CPU's own events.
        with device.record() as batch:
            plan.run()
        run = batch.replay

    def timer() -> float:
        start = device.event()
        run()
        return device.event().seconds_since(start)

    return timer


def _end_to_end(
    call: Callable[..., Any], arrays: list[NDArray[Any]], device: Device, route: str
) -> Callable[[], float]:
    def timer() -> float:
        start = time.perf_counter()
        call(*arrays, device=device, route=route)
        return time.perf_counter() - start

    return timer


def _operands(key: Key) -> list[NDArray[Any]]:
    dtype, rng = element_type(key.dtype)[0], np.random.default_rng()
    shapes = [key.shape[::2], key.shape[:0:-1]] if key.op == "matmul" else [key.shape]
    return [Generated("normal" if is_float(dtype) else "random", shape).make(dtype, 1, rng) for shape in shapes]


def is_right(operation: str, arrays: Sequence[NDArray[Any]], result: NDArray[Any]) -> bool:
    """Integers exactly. Floats against float64, by the size of the rounding errors that random terms leave."""
    x = arrays[0]
    if not is_float(x.dtype):
        return bool(np.array_equal(result, x.sum() if operation == "reduce" else np.cumsum(x, dtype=x.dtype)))
    wide = [array.astype(np.float64) for array in arrays]
    expected = (
        np.matmul(*wide) if operation == "matmul" else wide[0].sum() if operation == "reduce" else wide[0].cumsum()
    )
    rounding = 1e-5 if result.itemsize == 4 else 1e-2
    return bool(np.allclose(result.astype(np.float64), expected, rounding, 1e-4 * math.sqrt(x.shape[-1])))
