"""Describes a host's fingerprint."""

from anymetal.report import formats
from anymetal.report.formats import Format, Row

_COLUMNS = ("name", "status", "version", "tested", "path", "detail", "advice")


def describe(host: Row, style: Format) -> str:
    if style != Format.human:
        return formats.machine_readable(style, host, host["components"], _COLUMNS)
    return "\n".join([_machine(host), _components(host), _devices(host), _advice(host)]).rstrip() + "\n"


def _machine(host: Row) -> str:
    system, chip, power = host["os"], host["chip"], host["power"]
    labels = {"source": "on {}", "battery_percent": "{}% charged", "mode": "{} mode", "cpu_governor": "{} governor"}
    state = ", ".join(label.format(power[key]) for key, label in labels.items() if power[key] is not None)
    return formats.table(
        [
            ["anymetal", f"{host['anymetal']}, on Python {host['python']}"],
            ["system", f"{system['name']} {system['version'] or ''}".strip() + f", {chip['architecture']}"],
            ["chip", f"{chip['name']}, {chip['logical_cores']} cores, {chip['memory_bytes'] / 2**30:.0f} GiB"],
            ["power", state or "unknown"],
        ]
    )


def _components(host: Row) -> str:
    rows = [["COMPONENT", "STATUS", "VERSION", "TESTED", "WHERE"]]
    for item in host["components"]:
        place = f"{item['path']} ({item['detail']})" if item["path"] and item["detail"] else item["path"]
        version, tested = item["version"] or "-", item["tested"] or "none"
        rows.append([item["name"], item["status"], version, tested, place or item["detail"] or ""])
    return formats.table(rows)


def _devices(host: Row) -> str:
    rows = [["DEVICE", "STATUS", ""]]
    for device in host["devices"]:
        outcome = "ran a kernel" if device["works"] else device["problem"]
        rows.append([device["name"], "ok" if device["works"] else "broken", f"{device['description']}: {outcome}"])
    return formats.table(rows + [[kind, "missing", reason] for kind, reason in host["missing_devices"].items()])


def _advice(host: Row) -> str:
    rows = [[item["name"], item["advice"]] for item in host["components"] if item["advice"]]
    return f"What to do:\n{formats.table(rows, '  ')}" if rows else ""
