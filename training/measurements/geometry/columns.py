"""The columns of a table of figures. Each holds one unit, so square millimetres and pixels never share one."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from coverslip.errors import CoverslipError
from coverslip.wording import listed
from training.measurements.geometry.figures import METRIC, PIXELS, Figures, Units, quotient
from training.measurements.geometry.totals import MeasuredClass

Value = Callable[[Figures], float | None]
SIGNIFICANT_DIGITS = 7


@dataclass(frozen=True)
class Column:
    """`key` is its name in files. On pages it is the `quantity` of its `subject`, and a unit of "%" is a share."""

    key: str
    subject: str
    quantity: str
    unit: str
    value: Value

    @property
    def title(self) -> str:
        unit = f" ({self.unit})" if self.unit else ""
        return f"{self.subject}: {self.quantity}{unit}"

    def as_shown(self, value: float) -> float:
        """Pages have shares in percent, and files from 0 to 1."""
        return 100 * value if self.unit == "%" else value

    def cell(self, figures: Figures) -> float | None:
        """The value for a file, without the digits that only rounding has put there."""
        value = self.value(figures)
        return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value


@dataclass(frozen=True)
class Ratio:
    """Classes over classes: of their counts or, if any of them is a region, of their areas."""

    numerator: Sequence[MeasuredClass]
    denominator: Sequence[MeasuredClass]

    @property
    def name(self) -> str:
        return f"{_written(self.numerator)}/{_written(self.denominator)}"

    @property
    def title(self) -> str:
        return f"{_as_sum(self.numerator)} / {_as_sum(self.denominator)}"

    @property
    def is_of_areas(self) -> bool:
        return any(measured.is_region for measured in (*self.numerator, *self.denominator))

    def value(self, figures: Figures) -> float | None:
        measure = figures.class_area if self.is_of_areas else figures.count
        above = [measure(measured.id) for measured in self.numerator]
        below = [measure(measured.id) for measured in self.denominator]
        if None in above + below:
            return None
        slide_counts = {figures.known[measured.id].slides for measured in (*self.numerator, *self.denominator)}
        if len(slide_counts) > 1:  # they would be sums over different slides
            return None
        return quotient(sum(filter(None, above)), sum(filter(None, below)))


def _written(classes: Sequence[MeasuredClass]) -> str:
    return ",".join(measured.name for measured in classes)


def _as_sum(classes: Sequence[MeasuredClass]) -> str:
    terms = " + ".join(measured.name for measured in classes)
    return f"({terms})" if len(classes) > 1 else terms


def parse_ratio(text: str, classes: Sequence[MeasuredClass]) -> Ratio:
    """From "a/a,b". A name may itself hold a slash, so each one is tried as the bar."""
    by_name = {measured.name.casefold(): measured for measured in classes}

    def side(names: str) -> list[MeasuredClass]:
        whole = names.strip().casefold()
        keys = [whole] if whole in by_name else [name.strip() for name in whole.split(",")]
        return [by_name[key] for key in dict.fromkeys(keys)] if by_name.keys() >= set(keys) else []

    for position, character in enumerate(text):
        if character == "/" and side(text[:position]) and side(text[position + 1 :]):
            return Ratio(side(text[:position]), side(text[position + 1 :]))
    names = listed(measured.name for measured in classes)
    raise CoverslipError(f"'{text}' is no ratio. Write classes over classes, such as a/a,b. The classes are: {names}.")


def columns_for(
    classes: Sequence[MeasuredClass], rows: Collection[Figures], ratios: Sequence[Ratio] = (), whole: str = "Tissue"
) -> list[Column]:
    """The columns of these rows: in the units that they have, and of drawn shapes where a row has nothing more.

    `whole` is what shares and densities refer to.
    """
    present = {figures.units for figures in rows}
    units = [option for option in (METRIC, PIXELS) if option in present] or [METRIC]
    columns = [*_areas("tissue_area_{}", whole, "area", units, lambda figures: figures.tissue_area)]
    for ratio in ratios:
        quantity = "ratio of areas" if ratio.is_of_areas else "ratio of counts"
        columns.append(Column(f"ratio_{ratio.name}", ratio.title, quantity, "", ratio.value))
    totalled = [measured for measured in classes if measured.is_learnt and not measured.is_region]
    if len(totalled) > 1:
        columns.append(Column("objects", "All objects", "count", "", partial(Figures.count, class_id=None)))
        columns += _densities("objects_{}", "All objects", units, None)
    for measured in classes:
        if measured.is_found or measured.is_learnt:
            columns += _class_columns(measured, units, has_fraction=measured in totalled and len(totalled) > 1)
        columns += _drawn_columns(measured, units, rows)
    if any(figures.undecided for figures in rows):
        columns.append(Column("undecided", "Experts split", "count", "", lambda figures: figures.undecided))
    if any(figures.disputed for figures in rows):
        columns.append(Column("disputed", "Experts split", "not in the total", "", lambda figures: figures.disputed))
    return columns


def _class_columns(measured: MeasuredClass, units: Sequence[Units], *, has_fraction: bool) -> Iterator[Column]:
    name = measured.name
    if not measured.is_region:
        yield Column(f"count_{name}", name, "count", "", partial(Figures.count, class_id=measured.id))
        yield from _densities("density_{}_", name, units, measured.id, name)
    if has_fraction:
        yield Column(f"fraction_{name}", name, "of all objects", "%", partial(Figures.fraction, class_id=measured.id))
    yield from _areas("area_{}_", name, "area", units, partial(Figures.class_area, class_id=measured.id), name)
    if not measured.is_glass:
        yield Column(f"share_{name}", name, "share", "%", partial(Figures.share, class_id=measured.id))


def _drawn_columns(measured: MeasuredClass, units: Sequence[Units], rows: Collection[Figures]) -> Iterator[Column]:
    if not any(measured.id in figures.drawn and measured.id not in figures.known for figures in rows):
        return
    name = measured.name
    if not measured.is_region:
        yield Column(f"drawn_count_{name}", name, "drawn", "", partial(Figures.drawn_count, class_id=measured.id))
    drawn_area = partial(Figures.drawn_area, class_id=measured.id)
    yield from _areas("drawn_area_{}_", name, "drawn area", units, drawn_area, name)


def _areas(
    pattern: str, subject: str, quantity: str, units: Sequence[Units], value: Value, ending: str = ""
) -> Iterator[Column]:
    for unit in units:
        yield Column(
            pattern.format(unit.area_key) + ending, subject, quantity, unit.area, partial(_only_in, unit, value)
        )


def _densities(
    pattern: str, subject: str, units: Sequence[Units], class_id: int | None, ending: str = ""
) -> Iterator[Column]:
    for unit in units:
        value = partial(_only_in, unit, partial(Figures.density, class_id=class_id))
        yield Column(pattern.format(unit.density_key) + ending, subject, "density", unit.density, value)


def _only_in(units: Units, value: Value, figures: Figures) -> float | None:
    return value(figures) if figures.units == units else None
