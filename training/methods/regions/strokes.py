"""What people have drawn, as areas of tissue."""

from collections.abc import Sequence
from dataclasses import replace

from training.methods.data import Example, Mark
from training.methods.dense.magnification import ASSUMED_MPP

AREA_KINDS = frozenset({"outline", "box", "reviewed"})
THIN_KINDS = frozenset({"line", "point"})
# A line or a point stands for the tissue this close to it.
REACH_UM = 4.0


def teaches(kind: str, name: str | None) -> bool:
    """Whether such a shape says what the tissue under it is. A line or a point needs a class for that."""
    return kind in AREA_KINDS or (kind in THIN_KINDS and name is not None)


def drawn_classes(examples: Sequence[Example]) -> set[str | None]:
    """The classes of the shapes that teach, with None for fully annotated regions and rejected findings."""
    names = set()
    for example in examples:
        names |= {name for kind, name in example.tally if teaches(kind, name)}
    return names


def with_areas(example: Example, scale: float) -> Example:
    """The example with its boxes, lines and points as outlines, which cover at least a pixel at this scale."""
    reach = max(REACH_UM / (example.image.mpp or ASSUMED_MPP), scale)

    def load_marks() -> list[Mark]:
        return [_as_area(mark, reach) for mark in example.marks if teaches(mark.kind, mark.name)]

    return replace(example, load_marks=load_marks, state=(example.state, "areas", reach))


def _as_area(mark: Mark, reach: float) -> Mark:
    if mark.kind in THIN_KINDS:
        return replace(mark, kind="outline", geometry=mark.geometry.buffer(reach))
    return replace(mark, kind="outline") if mark.kind == "box" else mark
