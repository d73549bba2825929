"""What the system says about this machine's processor."""

import contextlib
import ctypes
import functools
import platform
import sys

_CPUINFO = "/proc/cpuinfo"


def name() -> str:
    if sys.platform == "darwin":
        return sysctl_text("machdep.cpu.brand_string") or platform.machine()
    facts = _cpuinfo()
    if "model name" not in facts and "CPU part" in facts:  # Arm Linux has only numbers.
        return f"{platform.machine()} (implementer {facts.get('CPU implementer', '?')}, part {facts['CPU part']})"
    return facts.get("model name", platform.machine())


def identity() -> str:
    """Differs between processors that may not run each other's code."""
    if sys.platform == "darwin":
        return " ".join(sysctl_text(f"machdep.cpu.{key}") for key in ("brand_string", "features", "leaf7_features"))
    return " ".join(_cpuinfo().get(key, "") for key in ("model name", "model", "flags", "CPU part", "Features"))


def sysctl_text(key: str) -> str:
    """One of macOS's text settings, or "" if it has none of that name."""
    value = ctypes.create_string_buffer(4096)
    size = ctypes.c_size_t(len(value) - 1)
    failed = ctypes.CDLL(None).sysctlbyname(key.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return "" if failed else value.value.decode(errors="replace").strip()


@functools.cache
def _cpuinfo() -> dict[str, str]:
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError), open(_CPUINFO) as lines:
        for line in lines:
            if not line.strip():
                break
            key, _, value = line.partition(":")
            facts[key.strip()] = value.strip()
    return facts
