"""Figures in µm and mm², of one slide or region or pooled over a case. None is a figure that is undefined."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from training.measurements.geometry.batches import DISPUTED, UNDECIDED
from training.measurements.geometry.totals import ClassTotals, MeasuredClass, Totals

MAX_POINT_SHARE = 0.1  # with more of its objects only points, a class has no area


class Units(NamedTuple):
    """The units as people read them, and as the names of columns spell them."""

    length: str
    area: str
    density: str
    length_key: str
    area_key: str
    density_key: str
    density_factor: float


METRIC = Units("µm", "mm²", "per mm²", "um", "mm2", "per_mm2", 1)
PIXELS = Units("px", "px²", "per megapixel", "px", "px2", "per_megapixel", 1e6)


def units_of(mpp: float | None) -> Units:
    return METRIC if mpp else PIXELS


@dataclass(frozen=True)
class ClassFigures:
    """A class where all of it is known: on so many `slides`, which have this `tissue_area` and so many `objects`."""

    count: int
    points: int
    area: float
    slides: int
    tissue_area: float
    objects: int


@dataclass(frozen=True)
class Figures:
    """Sums, from which shares, densities and ratios follow. Without `units`, its areas cannot be added up.

    `known` has the classes of which all is known, by a model or by full annotation. Of any class, `drawn` has what
    people have drawn, with its area in these units.
    """

    units: Units | None = None
    area: float | None = None
    tissue_area: float | None = None
    known: dict[int, ClassFigures] = field(default_factory=dict)
    drawn: dict[int, tuple[int, float]] = field(default_factory=dict)
    total: ClassFigures | None = None
    """All objects of the learnt classes."""
    undecided: int = 0
    disputed: int = 0

    def count(self, class_id: int | None) -> int | None:
        """None in place of an id stands for all objects, here and in `density`."""
        known = self._known(class_id)
        return known.count if known else None

    def density(self, class_id: int | None) -> float | None:
        known = self._known(class_id)
        if not known or not self.units:
            return None
        return quotient(known.count * self.units.density_factor, known.tissue_area)

    def fraction(self, class_id: int) -> float | None:
        known = self.known.get(class_id)
        return quotient(known.count, known.objects) if known else None

    def class_area(self, class_id: int) -> float | None:
        known = self.known.get(class_id)
        if not known or not self.units or known.points > MAX_POINT_SHARE * known.count:
            return None
        return known.area

    def share(self, class_id: int) -> float | None:
        area = self.class_area(class_id)
        return None if area is None else quotient(area, self.known[class_id].tissue_area)

    def drawn_count(self, class_id: int) -> int | None:
        return self.drawn[class_id][0] if class_id in self.drawn else None

    def drawn_area(self, class_id: int) -> float | None:
        if class_id not in self.drawn or not self.units:
            return None
        return self.drawn[class_id][1] or None

    def _known(self, class_id: int | None) -> ClassFigures | None:
        return self.total if class_id is None else self.known.get(class_id)


def quotient(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def figures_of(totals: Totals, classes: Sequence[MeasuredClass], mpp: float | None, *, is_judged: bool) -> Figures:
    """`is_judged` says that the version has searched the slide."""
    scale = (mpp / 1000) ** 2 if mpp else 1.0
    tissue_area = totals.tissue_area * scale

    def totals_of(class_id: int) -> ClassTotals:
        return totals.classes.get(class_id) or ClassTotals()

    def is_known(measured: MeasuredClass) -> bool:
        return (is_judged and measured.is_found) or (totals.is_fully_annotated and measured.is_annotated_fully)

    known_classes = list(filter(is_known, classes))
    totalled = [measured for measured in known_classes if measured.is_learnt and not measured.is_region]
    objects = totals_of(UNDECIDED).count + sum(totals_of(measured.id).count for measured in totalled)
    known = {}
    for measured in known_classes:
        own = totals_of(measured.id)
        known[measured.id] = ClassFigures(own.count, own.points, own.area * scale, 1, tissue_area, objects)
    drawn = {}
    for measured in classes:
        own = totals_of(measured.id)
        if own.drawn:
            are_points = measured.id not in known and own.points > MAX_POINT_SHARE * own.count
            drawn[measured.id] = (own.drawn, 0.0 if are_points else own.drawn_area * scale)
    return Figures(
        units=units_of(mpp),
        area=totals.area * scale,
        tissue_area=tissue_area,
        known=known,
        drawn=drawn,
        total=ClassFigures(objects, 0, 0.0, 1, tissue_area, objects) if totalled else None,
        undecided=totals_of(UNDECIDED).count,
        disputed=totals_of(DISPUTED).count,
    )


def pooled(slides: Sequence[Figures]) -> Figures:
    """The sums of a case's slides. Each class is pooled over the slides on which it is known.

    Pixels of unknown size are never added up, so with such a slide among several only the counts are defined.
    """
    measured = [figures for figures in slides if figures.tissue_area is not None]
    if len(measured) < 2:
        return measured[0] if measured else Figures()
    is_metric = all(figures.units == METRIC for figures in measured)
    known: dict[int, list[ClassFigures]] = {}
    drawn: dict[int, tuple[int, float]] = {}
    for figures in measured:
        for class_id, class_figures in figures.known.items():
            known.setdefault(class_id, []).append(class_figures)
        for class_id, (count, area) in figures.drawn.items():
            earlier_count, earlier_area = drawn.get(class_id, (0, 0.0))
            drawn[class_id] = (earlier_count + count, earlier_area + area)
    totals = [figures.total for figures in measured if figures.total]
    return Figures(
        units=METRIC if is_metric else None,
        area=sum(figures.area or 0 for figures in measured) if is_metric else None,
        tissue_area=sum(figures.tissue_area or 0 for figures in measured) if is_metric else None,
        known={class_id: _summed(parts) for class_id, parts in known.items()},
        drawn=drawn,
        total=_summed(totals) if totals else None,
        undecided=sum(figures.undecided for figures in measured),
        disputed=sum(figures.disputed for figures in measured),
    )


def _summed(parts: Iterable[ClassFigures]) -> ClassFigures:
    members = zip(*(vars(part).values() for part in parts), strict=True)
    return ClassFigures(*map(sum, members))
