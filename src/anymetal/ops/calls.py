"""The operations as users call them. NumPy in gives NumPy out, and buffers stay on their device."""

from typing import Any

import numpy as np

from anymetal.backends.interface import DLPACK_CPU, DLPACK_CUDA, DLPACK_METAL
from anymetal.core.errors import LaunchError
from anymetal.ops import planning
from anymetal.ops.route import metal_name
from anymetal.runtime import discovery, dlpack
from anymetal.runtime.buffer import Buffer
from anymetal.runtime.device import Device
from anymetal.runtime.host import address_of, array_at
from anymetal.runtime.queue import Launch

_Device = str | Device | None


def reduce(x: Any, op: str = "sum", *, device: _Device = None, route: str | None = None) -> Any:
    """The "sum", "prod", "min" or "max" of all elements: a NumPy scalar, or for a buffer a buffer with no axes."""
    return _call("reduce", [x], None, device, route, op=op)


def scan(x: Any, exclusive: bool = False, *, out: Any = None, device: _Device = None, route: str | None = None) -> Any:
    """The running sum of all elements, in their own dtype. With `exclusive`, of those before each. `out` may be `x`."""
    return _call("scan", [x], out, device, route, exclusive=exclusive)


def matmul(a: Any, b: Any, *, out: Any = None, device: _Device = None, route: str | None = None) -> Any:
    """The product of two float32 matrices, with no reduced precision."""
    return _call("matmul", [a, b], out, device, route)


def _call(operation: str, inputs: list[Any], out: Any, name: _Device, route: str | None, **options: Any) -> Any:
    values = inputs if out is None else [*inputs, out]
    device = _device_of(values, name)
    arrays = [_as_array(value, device) for value in values]
    is_resident = any(isinstance(array, Buffer) for array in arrays)
    if not is_resident and device._recorder() is not None:
        raise LaunchError("a batch takes no host array; use device.buffer")
    buffers = [array if isinstance(array, Buffer) else _to_device(array, device) for array in arrays[: len(inputs)]]
    target = arrays[-1] if out is not None else None
    domain = "device" if is_resident else "end_to_end"
    chosen = planning.plan(
        operation, *buffers, route=route, out=target if isinstance(target, Buffer) else None, domain=domain, **options
    )
    if isinstance(target, np.ndarray):
        result = chosen.out
        fits = target.dtype == result.dtype and result.shape in (target.shape, (target.size,))
        if not (fits and target.flags.writeable and hasattr(out, "shape")):
            raise LaunchError(
                f"out must be a writable {result.dtype}{list(result.shape)}, not {target.dtype}{list(target.shape)}"
            )
    chosen.run()

    queue = device.default_queue
    if is_resident and not all(isinstance(array, Buffer) for array in arrays):
        queue.synchronize()  # The caller may go on to change a host array.
    for value, array in zip(values, arrays, strict=True):
        if isinstance(array, Buffer) and array is not value:
            dlpack.hand_back(value, Launch(queue, (), queue._last_serial()))
    if isinstance(target, np.ndarray):
        target[...] = _to_host(chosen.out).reshape(target.shape)
    if out is not None:
        return out
    return chosen.out if is_resident else _to_host(chosen.out)[()]


def _device_of(values: list[Any], name: _Device) -> Device:
    """Where the resident arrays are."""
    homes = {value.device for value in values if isinstance(value, Buffer)}
    for value in values:
        if not isinstance(value, Buffer | np.ndarray) and hasattr(value, "__dlpack_device__"):
            kind, index = map(int, value.__dlpack_device__())
            if kind in (DLPACK_CUDA, DLPACK_METAL):
                homes.add(discovery.device(f"cuda:{index}" if kind == DLPACK_CUDA else "metal"))
    if name not in (None, "auto") or not homes:
        homes.add(discovery.device(name))
    if len(homes) > 1:
        raise LaunchError(f"the operands must be on one device, not on {' and '.join(sorted(map(str, homes)))}")
    return homes.pop()


def _as_array(value: Any, device: Device) -> Any:
    if not isinstance(value, Buffer | np.ndarray) and hasattr(value, "__dlpack__"):
        return dlpack.as_array(value, device, device.default_queue)
    try:
        return value if isinstance(value, Buffer) else np.asarray(value)
    except ValueError:
        raise LaunchError(f"{type(value).__name__} is not an array") from None


def _to_device(array: Any, device: Device) -> Buffer:
    metal_name(array.dtype)
    if device._backend.capabilities.dlpack_device[0] != DLPACK_CPU:
        return device.buffer(array)
    array = np.require(array, requirements=("C", "A"))
    return Buffer(device, array, address_of(array), array.shape, array.dtype, "shared", writable=False)


def _to_host(buffer: Buffer) -> Any:
    if buffer.device._backend.capabilities.dlpack_device[0] != DLPACK_CPU:
        return buffer.numpy()
    buffer.device.default_queue.synchronize()
    return array_at(buffer._address, buffer.shape, buffer.dtype, buffer)
