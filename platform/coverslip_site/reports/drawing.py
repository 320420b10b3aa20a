"""SVG that looks right as a file of its own and, in a page, follows the page's theme without any inline style."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape

# Each colour is an attribute, for the file, and a class, through which report.css overrides it in a page.
TONES = {"ink": "#1d1d24", "muted": "#5f5f6d", "faint": "#dcdce3", "paper": "#ffffff", "model": "#962070"}
TONES |= {"group0": "#0072b2", "group1": "#c26a00", "group2": "#00855f"}
GROUP_TONES = 3
FONT_SIZE = 12
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since names often differ only at their end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[most // 2 - most + 1 :]}"


def _escaped(value: object) -> str:
    return f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else escape(NOT_IN_XML.sub("?", str(value)))


def _opening(tag: str, tone: str, attributes: dict[str, object]) -> str:
    if tone:
        attributes |= {"class": f"tone-{tone}", "color": TONES[tone]}
    return f"<{tag}" + "".join(f' {name.replace("_", "-")}="{_escaped(value)}"' for name, value in attributes.items())


class Drawing:
    def __init__(self, title: str, width: float, height: float) -> None:
        self.title, self.width, self.height, self._parts = title, width, height, list[str]()

    def add(self, tag: str, tone: str = "", *, tip: str = "", text: str = "", **attributes: object) -> None:
        content = (f"<title>{_escaped(tip)}</title>" if tip else "") + _escaped(text)
        self._parts.append(_opening(tag, tone, attributes) + (f">{content}</{tag}>" if content else "/>"))

    @contextmanager
    def inside(self, tag: str, tone: str = "", **attributes: object) -> Iterator[None]:
        self._parts.append(_opening(tag, tone, attributes) + ">")
        yield
        self._parts.append(f"</{tag}>")

    def text(self, x: float, y: float, text: str, anchor: str = "start", tone: str = "ink", **more: object) -> None:
        """`y` is the middle of the line."""
        attributes = {"x": x, "y": y, "dy": "0.35em", "text_anchor": anchor, "fill": "currentColor"} | more
        self.add("text", tone, text=text, **attributes)  # type: ignore[arg-type]

    def line(self, points: Sequence[tuple[float, float]], tone: str, width: float = 1, dashes: str = "none") -> None:
        path = " ".join(dict.fromkeys(f"{x:.1f},{y:.1f}" for x, y in points))
        stroke = {"stroke": "currentColor", "stroke_width": width, "stroke_dasharray": dashes}
        self.add("polyline", tone, points=path, fill="none", stroke_linejoin="round", **stroke)  # type: ignore[arg-type]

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
        root: dict[str, object] = {"xmlns": "http://www.w3.org/2000/svg", "width": self.width, "height": self.height}
        root |= {"viewBox": f"0 0 {self.width:.0f} {self.height:.0f}", "role": "img", "aria_label": self.title}
        root |= {"font_family": "Helvetica, Arial, sans-serif", "font_size": FONT_SIZE}
        paper = _opening("rect", "paper", {"width": "100%", "height": "100%", "fill": "currentColor"})
        return f"{_opening('svg', '', root)}>{paper}/>{''.join(self._parts)}</svg>"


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

    def ticks(self, most: int = 5) -> list[float]:
        """Round shares."""
        step = next(
            each for each in (1, 2, 5, 10, 20, 25, 50, 100) if 100 * (self.high - self.low) / each < most + 0.01
        )
        return [tick / 100 for tick in range(-100, 101, step) if self.low - 1e-9 <= tick / 100 <= self.high + 1e-9]


@dataclass(frozen=True)
class Figure:
    drawing: Drawing
    caption: str
    wide: bool = False
