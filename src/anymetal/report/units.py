"""Times, rates and counts, each in the unit that suits its size."""


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3), ("us", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{seconds / size:.4g} {unit}"


def rate(value: float, unit: str) -> str:
    prefix, size = next((pair for pair in (("T", 1e12), ("G", 1e9), ("M", 1e6)) if value >= pair[1]), ("k", 1e3))
    return f"{value / size:.3g} {prefix}{unit}/s" if value / size < 999.5 else f"{value / size:.0f} {prefix}{unit}/s"


def short_count(count: float) -> str:
    prefix, size = next((pair for pair in (("T", 1e12), ("G", 1e9), ("M", 1e6)) if count >= 0.9995 * pair[1]), ("", 1))
    return f"{count / size:.3g}{prefix}" if prefix else f"{count:,.0f}"
