"""Prints rows in the format that was asked for."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

Row = Mapping[str, Any]
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Format(StrEnum):
    human = "human"
    json = "json"
    jsonl = "jsonl"
    csv = "csv"


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON has no NaN or infinity, so those become "nan", "inf" and "-inf"."""

    def finite(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {key: finite(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [finite(inner) for inner in item]
        return str(item) if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(finite(value), indent=indent)


def machine_readable(style: Format, document: Any, rows: Sequence[Row], columns: Sequence[str]) -> str:
    """`json` is the whole document; `jsonl` and `csv` have one row a line."""
    if style == Format.json:
        return to_json(document, indent=2) + "\n"
    if style == Format.jsonl:
        return "".join(to_json(row) + "\n" for row in rows)
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [columns, *([_cell(row.get(key)) for key in columns] for row in rows)]
    )
    return printable(output.getvalue())


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey, and those that UTF-8 or XML cannot hold."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def table(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | Mapping):
        return to_json(value)
    # A spreadsheet would run text that starts like a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
