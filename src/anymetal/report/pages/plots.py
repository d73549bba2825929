"""Log-log plots as SVG inside a page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element

from anymetal.report.markup import child

_WIDTH, _HEIGHT = 600, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 574, 14, 312
_MOST_TICKS, _COLOURS = 8, 8


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    tip: str = ""
    span: tuple[float, float] | None = None  # of y


@dataclass(frozen=True)
class Series:
    name: str
    marks: Sequence[Mark]
    shape: Literal["curve", "roof", "dots"] = "curve"


@dataclass(frozen=True)
class Axis:
    title: str
    base: int = 10
    spell: Callable[[float], str] = lambda value: f"{value:,.0f}" if value >= 1 else f"{value:g}"


class _Scale:
    def __init__(self, axis: Axis, values: Sequence[float], start: float, end: float) -> None:
        steps = (1, 2, 5) if axis.base == 10 and max(values) < 200 * min(values) else (1,)
        low, high = (math.floor(math.log(value, axis.base)) for value in (min(values), max(values)))
        ticks = [step * float(axis.base) ** power for power in range(low - 1, high + 3) for step in steps]
        self._low = max(tick for tick in ticks if tick <= min(values) * 1.001)
        self._high = min(tick for tick in ticks if tick >= max(values) / 1.001 and tick > self._low)
        ticks = [tick for tick in ticks if self._low <= tick <= self._high]
        self.ticks, self._start, self._end = ticks[:: math.ceil(len(ticks) / _MOST_TICKS)], start, end

    def __call__(self, value: float) -> float:
        share = math.log(value / self._low) / math.log(self._high / self._low)
        return round(self._start + share * (self._end - self._start), 1)


def plot(parent: Element, title: str, x: Axis, y: Axis, series: Sequence[Series], rule: Mark | None = None) -> None:
    """`rule` is a vertical line with a label. A mark that a logarithmic axis cannot show is left out."""
    drawn = [(each, marks) for each in series if (marks := [m for m in each.marks if _can_show(m)])]
    if not (every := [mark for _, marks in drawn for mark in marks]):
        return
    across = _Scale(x, [mark.x for mark in every], _LEFT, _RIGHT)
    up = _Scale(y, [value for mark in every for value in mark.span or (mark.y,)], _BOTTOM, _TOP)
    figure = child(parent, "figure")
    child(figure, "figcaption", title)
    svg = child(figure, "svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", **{"aria-label": title})
    for tick in across.ticks:
        child(svg, "path", d=f"M{across(tick)} {_TOP}V{_BOTTOM}", class_="grid")
        child(svg, "text", x.spell(tick), x=across(tick), y=_BOTTOM + 18, class_="middle")
    for tick in up.ticks:
        child(svg, "path", d=f"M{_LEFT} {up(tick)}H{_RIGHT}", class_="grid")
        child(svg, "text", y.spell(tick), x=_LEFT - 6, y=up(tick) + 4, class_="end")
    child(svg, "text", x.title, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6, class_="middle")
    child(svg, "text", y.title, transform=f"translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)", class_="middle")
    if rule and rule.x > 0 and _LEFT <= across(rule.x) <= _RIGHT:
        child(svg, "path", d=f"M{across(rule.x)} {_TOP}V{_BOTTOM}", class_="rule")
        child(svg, "text", rule.tip, x=across(rule.x) - 5, y=_BOTTOM - 6, class_="end")
    legend = child(figure, "ul", class_="legend")
    for number, (each, marks) in enumerate(drawn):
        style = f"{each.shape} colour{number % _COLOURS}"
        group = child(svg, "g", class_=style)
        child(legend, "li", each.name, class_=style)
        if each.shape != "dots":
            child(group, "polyline", points=" ".join(f"{across(mark.x)},{up(mark.y)}" for mark in marks))
        for mark in marks if each.shape != "roof" else ():
            if mark.span:
                child(group, "path", d=f"M{across(mark.x)} {up(mark.span[0])}V{up(mark.span[1])}")
            child(child(group, "circle", cx=across(mark.x), cy=up(mark.y), r=4), "title", mark.tip)


def _can_show(mark: Mark) -> bool:
    return all(0 < value < math.inf for value in (mark.x, mark.y, *(mark.span or ())))
