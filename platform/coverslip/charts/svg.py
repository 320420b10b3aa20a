"""SVG that looks right as a file of its own and, in a page, follows the page's theme without any inline style."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any

# Each colour is an attribute, for the file, and a class, through which report.css overrides it in a page.
TONES = {
    "ink": "#1d1d24",
    "muted": "#5f5f6d",
    "faint": "#dcdce3",
    "paper": "#ffffff",
    "model": "#962070",
    "group0": "#0072b2",
    "group1": "#c26a00",
    "group2": "#00855f",
}
GROUP_TONES = 3
FONT_SIZE = 12
LEGEND_LINE_HEIGHT = 20
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def shorten(text: str, length: int) -> str:
    """Cut text to a length. The cut is in the middle, since names often differ only at their end."""
    if len(text) <= length:
        return text
    head = length // 2
    tail = length - head - 1
    return f"{text[:head]}…{text[-tail:]}"


def _to_xml(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    return escape(NOT_IN_XML.sub("?", str(value)))


def _start_tag(tag: str, tone: str, attributes: dict[str, object]) -> str:
    """A start tag without its closing bracket. Underscores in the attributes' names become hyphens."""
    if tone:
        attributes = attributes | {"class": f"tone-{tone}", "color": TONES[tone]}
    markup = f"<{tag}"
    for name, value in attributes.items():
        markup += f' {name.replace("_", "-")}="{_to_xml(value)}"'
    return markup


class Drawing:
    """An SVG picture. It escapes all that is put into it. A `tone` is a key of `TONES`, and a `tip` a tooltip."""

    def __init__(self, title: str, width: float, height: float) -> None:
        self.title = title
        self.width = width
        self.height = height
        self._parts: list[str] = []

    def add(self, tag: str, tone: str = "", *, tip: str = "", text: str = "", **attributes: object) -> None:
        content = _to_xml(text)
        if tip:
            content = f"<title>{_to_xml(tip)}</title>{content}"
        start = _start_tag(tag, tone, attributes)
        self._parts.append(f"{start}>{content}</{tag}>" if content else f"{start}/>")

    @contextmanager
    def inside(self, tag: str, tone: str = "", **attributes: object) -> Iterator[None]:
        """Wrap what is drawn in the block in an element."""
        self._parts.append(_start_tag(tag, tone, attributes) + ">")
        yield
        self._parts.append(f"</{tag}>")

    def text(self, x: float, y: float, text: str, anchor: str = "start", tone: str = "ink", **more: object) -> None:
        """`y` is the middle of the line."""
        attributes: dict[str, Any] = {"x": x, "y": y, "dy": "0.35em", "text_anchor": anchor, "fill": "currentColor"}
        attributes.update(more)
        self.add("text", tone, text=text, **attributes)

    def line(self, points: Sequence[tuple[float, float]], tone: str, width: float = 1, dashes: str = "none") -> None:
        distinct_points = dict.fromkeys(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add(
            "polyline",
            tone,
            points=" ".join(distinct_points),
            fill="none",
            stroke_linejoin="round",
            stroke="currentColor",
            stroke_width=width,
            stroke_dasharray=dashes,
        )

    def marker(self, x: float, y: float, tone: str, tip: str = "", size: float = 4) -> None:
        """Each tone has a shape of its own, so that colour is never the only signal."""
        reach = 1.5 * size
        shapes = {
            "model": f"m0 {-reach}l{reach} {reach} {-reach} {reach} {-reach} {-reach}z",
            "group1": f"m0 {-1.25 * size}l{1.25 * size} {2.25 * size}h{-2.5 * size}z",
            "group2": f"m{-size} {-size}h{2 * size}v{2 * size}h{-2 * size}z",
        }
        circle = f"m{-size} 0a{size} {size} 0 1 0 {2 * size} 0a{size} {size} 0 1 0 {-2 * size} 0"
        outline = f"M{x:.1f} {y:.1f}{shapes.get(tone, circle)}"
        self.add("path", tone, tip=tip, d=outline, fill="currentColor", fill_opacity="0.7", stroke="currentColor")

    def svg(self) -> str:
        has_links = any(part.startswith("<a ") for part in self._parts)
        attributes: dict[str, object] = {
            "xmlns": "http://www.w3.org/2000/svg",
            "width": self.width,
            "height": self.height,
            "viewBox": f"0 0 {self.width:.0f} {self.height:.0f}",
            "role": "group" if has_links else "img",  # an img hides its links from screen readers
            "aria_label": self.title,
            "font_family": "Helvetica, Arial, sans-serif",
            "font_size": FONT_SIZE,
        }
        root = _start_tag("svg", "", attributes)
        background = _start_tag("rect", "paper", {"width": "100%", "height": "100%", "fill": "currentColor"})
        return f"{root}>{background}/>{''.join(self._parts)}</svg>"


@dataclass(frozen=True)
class Axis:
    """Places the values from `low` to `high` between `start` and `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        within = min(max((value - self.low) / (self.high - self.low), 0), 1)
        return float(self.start + within * (self.end - self.start))

    def percent_ticks(self, most: int = 5) -> list[float]:
        """For an axis of shares, ticks at round percentages, with at `most` so many gaps between them."""
        extent = 100 * (self.high - self.low)
        step = next(step for step in (1, 2, 5, 10, 20, 25, 50, 100) if extent / step < most + 0.01)
        ticks = [percent / 100 for percent in range(-100, 101, step)]
        return [tick for tick in ticks if self.low - 1e-9 <= tick <= self.high + 1e-9]


class Plot(Drawing):
    """A drawing with two axes, a `margin` to their right, and room below for the `entries` of a legend."""

    def __init__(self, title: str, x: Axis, y: Axis, entries: int = 0, margin: int = 20) -> None:
        super().__init__(title, x.end + margin, y.start + 50 + LEGEND_LINE_HEIGHT * math.ceil(entries / 2))
        self.x = x
        self.y = y

    def draw_x_axis(self, title: str, ticks: Mapping[float, str]) -> None:
        """Draw the x axis: its grid lines, their labels and its title."""
        for tick, label in ticks.items():
            self.line([(self.x(tick), self.y.end), (self.x(tick), self.y.start)], "faint")
            self.text(self.x(tick), self.y.start + 14, label, "middle", "muted")
        self.text((self.x.start + self.x.end) / 2, self.y.start + 34, title, "middle")

    def draw_y_axis(self, title: str, ticks: Mapping[float, str]) -> None:
        """Draw the y axis: its grid lines, their labels and its title."""
        for tick, label in ticks.items():
            self.line([(self.x.start, self.y(tick)), (self.x.end, self.y(tick))], "faint")
            self.text(self.x.start - 8, self.y(tick), label, "end", "muted")
        self.text(-(self.y.start + self.y.end) / 2, 10, title, "middle", transform="rotate(-90)")

    def legend_entry(self, index: int, label: str, tone: str, dashes: str | None) -> None:
        """Draw a label with a line or, without `dashes`, a marker."""
        left = self.x.start + index % 2 * (self.x.end - self.x.start) / 2
        middle = self.y.start + 58 + index // 2 * LEGEND_LINE_HEIGHT
        if dashes is None:
            self.marker(left + 11, middle, tone)
        else:
            self.line([(left, middle), (left + 22, middle)], tone, 2, dashes)
        self.text(left + 28, middle, shorten(label, 30))


@dataclass(frozen=True)
class Figure:
    """A drawing with its caption. A `wide` one takes the whole width of the page."""

    drawing: Drawing
    caption: str
    wide: bool = False
