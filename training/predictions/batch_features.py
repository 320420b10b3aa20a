"""Findings as features for QuPath, with their sizes, and which of a version's classes go into which file."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from annotations.formats.records import AnnotationItem
from training.measurements.geometry.batches import in_batches
from training.measurements.geometry.figures import units_of
from training.measurements.geometry.sizes import object_sizes
from training.methods.inference.card import Card

FURTHER = ".further"
HIGHEST_GREY = 255


@dataclass(frozen=True)
class OutputLayer:
    """The classes of one GeoJSON file and one mask, by their names on the card. `ending` follows the file's stem."""

    ending: str
    names: Collection[str]
    grey_values: dict[str, int]


def output_layers(card: Card) -> list[OutputLayer]:
    """A method that exists to find targets has its further classes in files of their own.

    So whoever takes every feature, or every pixel above 0, for a target stays right when further classes are learnt.
    """
    names = [record.name for record in card.classes]
    further = [name for name in card.maps if name not in card.targets]
    if not card.trained_method.calling_part.needs_target:
        return [OutputLayer("", names, _grey_values([*card.targets, *further]))]
    further = [name for name in further if name in card.regions]
    first = OutputLayer("", [name for name in names if name not in further], _grey_values(card.targets))
    return [first, OutputLayer(FURTHER, further, _grey_values(further))] if further else [first]


def _grey_values(names: Iterable[str]) -> dict[str, int]:
    return {name: HIGHEST_GREY - index for index, name in enumerate(names)}


def with_measurements(
    items: Iterable[AnnotationItem], mpp: float | None, region_names: Collection[str], *, has_calls: bool
) -> Iterator[AnnotationItem]:
    """The items, still in level-0 pixels, with their sizes under QuPath's names. A region has only an area.

    Where no slide is scored, an item's score goes by the name "confidence".
    """
    unit = units_of(mpp).length
    titles = (f"Area {unit}^2", f"Length {unit}", f"Width {unit}")
    for batch in in_batches(items):
        rows = object_sizes([item.geometry for item in batch]).scaled(mpp).rows()
        for item, sizes in zip(batch, rows, strict=True):
            shown = sizes[:1] if item.name in region_names else sizes
            measurements = {title: size for title, size in zip(titles, shown, strict=False) if size is not None}
            if not has_calls and item.score is not None:
                measurements["confidence"] = round(float(item.score), 4)
            yield replace(item, measurements=measurements, score=item.score if has_calls else None)
