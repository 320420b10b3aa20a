"""What the names in a file mean in a project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import shapely
from django.conf import settings
from shapely.geometry.base import BaseGeometry

from annotations.formats.documents import located
from annotations.formats.items import BACKGROUND, IGNORE, REJECTED, REVIEWED, UNCLASSIFIED, Item, Report
from annotations.shapes.geometry import AREAS, GRID_PX, joined
from annotations.shapes.models import ShapeKind
from coverslip.errors import CoverslipError
from coverslip.imaging.raster import polygons_of
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.wording import listed

SPECIAL = (BACKGROUND, IGNORE, REVIEWED, REJECTED)
SKIP, ALL_OTHERS = "skip", "*"


@dataclass(frozen=True, slots=True)
class Incoming:
    """`as_drawn` is the geometry before what is ignored was cut out of it."""

    kind: str
    class_id: int | None
    plane: int | None
    geometry: BaseGeometry
    as_drawn: BaseGeometry | None = None


def parse_pairs(text: str) -> dict[str, str]:
    """From `FROM=TO,...`. A FROM may have commas in it."""
    pairs, pending = {}, ""
    for piece in filter(str.strip, text.split(",")):
        source, equals, target = (pending + piece).rpartition("=")
        pending = "" if equals else f"{pending}{piece},"
        if equals:
            pairs[source.strip()] = target.strip()
    if pending:
        raise CoverslipError(f"'{pending[:-1]}' in the mapping is not of the form FROM=TO.")
    return pairs


def key_of(name: str) -> str:
    """Neither letter case nor the kind of space matters."""
    return " ".join(name_key(name).split()) or UNCLASSIFIED


def meanings_in(project: Project, pairs: Mapping[str, str]) -> dict[str, str]:
    """By `key_of` each name. A class's own name means that class."""
    own = {key_of(name): name for name in (*SPECIAL, *project.classes.values_list("name", flat=True))}
    known = {SKIP: SKIP} | own
    for target in pairs.values():
        if key_of(target) not in known:
            raise CoverslipError(f"The mapping names an unknown class '{target}'. Known: {', '.join(known.values())}.")
    return own | {key_of(source): known[key_of(target)] for source, target in pairs.items()}


def names_for(items: Sequence[Item], meanings: Mapping[str, str], *, of_mask: bool = False) -> list[str]:
    @cache
    def meaning(name: str) -> str:
        return meanings.get(key_of(name)) or meanings.get(ALL_OTHERS, "")

    names = [item.name if item.mapped else meaning(item.name) for item in items]
    unknown = list({item.name or UNCLASSIFIED: None for item, name in zip(items, names, strict=True) if not name})
    if unknown and of_mask:
        raise CoverslipError(
            f"the mask has the values {listed(unknown)}, which have no meaning yet. "
            f"Map each to a class, background or ignore, as in 0=background,{unknown[0]}=CLASS"
        )
    if unknown:
        raise CoverslipError(
            f"unknown class {listed(sorted(unknown), 12)}. Map it to one of the project's, as in --map "
            f"'{min(unknown)}=CLASS', or to {SKIP}"
        )
    return names


def interpret(
    items: Sequence[Item], slide: Slide, meanings: Mapping[str, str], report: Report, *, of_mask: bool
) -> tuple[list[Incoming], list[shapely.Polygon]]:
    """Placed and repaired items as the project's shapes, and the ground that is to be ignored."""
    meant = list(zip(items, names_for(items, meanings, of_mask=of_mask), strict=True))
    classes = {each.name: each for each in slide.project.classes.all()}
    if gone := {name for _, name in meant} - {*classes, *SPECIAL, SKIP}:
        raise CoverslipError(f"the project has no class '{min(gone)}' any more. Begin the import anew")
    ignored = [part for item, name in meant if name == IGNORE for part in polygons_of(item.geometry)]
    unknown = shapely.STRtree(ignored)

    @cache
    def targets() -> shapely.STRtree:
        return shapely.STRtree([item.geometry for item, name in meant if name in classes and classes[name].is_target])

    incoming = []
    for item, name in meant:
        if name not in classes and name in (IGNORE, SKIP):
            if not (of_mask and name == IGNORE):  # there it is a region's label, and no omission
                report.add(f"left out, being marked '{name}'")
        elif name == REVIEWED and item.geometry.geom_type not in AREAS:
            report.add("left out, as a reviewed region needs an area", item.geometry)
        elif _is_reviewed(item, name, targets):
            incoming += _without(unknown, Incoming(ShapeKind.REVIEWED, None, item.plane, item.geometry), report)
        else:
            shape = Incoming(item.kind, classes[name].pk if name in classes else None, item.plane, item.geometry)
            incoming += _without(unknown, shape, report) if ignored and item.kind == ShapeKind.OUTLINE else [shape]
    return incoming, ignored


def reviewed_all_over(slide: Slide, ignored: Sequence[shapely.Polygon]) -> list[Incoming]:
    whole = Incoming(ShapeKind.REVIEWED, None, None, shapely.box(0, 0, slide.width, slide.height))
    with located(slide.name):
        return _without(shapely.STRtree(ignored), whole, Report())


def _is_reviewed(item: Item, name: str, targets: Callable[[], shapely.STRtree]) -> bool:
    """A reviewed region lies under every outline, so background drawn inside a target has to be an outline itself."""
    if name == REVIEWED or item.kind == ShapeKind.REVIEWED:
        return True
    return name == BACKGROUND and item.geometry.geom_type in AREAS and not len(targets().query(item.geometry, "within"))


def _without(ignored: shapely.STRtree, shape: Incoming, report: Report) -> list[Incoming]:
    """A reviewed region loses all ignored ground; an outline only what lies inside it, since the smaller wins."""
    is_region = shape.kind == ShapeKind.REVIEWED
    if not len(met := ignored.query(shape.geometry, "intersects" if is_region else "contains")):
        return [shape]
    rest = shapely.set_precision(joined(shape.geometry - shapely.union_all(ignored.geometries[met])), GRID_PX)
    if rest.is_empty:
        report.add("left out, being ignored all over", shape.geometry)
        return []
    if shapely.get_num_coordinates(rest) > settings.MAX_SHAPE_VERTICES:
        raise CoverslipError(
            f"without what is ignored, {'the reviewed region' if is_region else 'an outline'} has more vertices than "
            f"the limit of {settings.MAX_SHAPE_VERTICES:,}. Map some of it to background or {SKIP}"
        )
    if not is_region:
        report.add("with ignored ground cut out", shape.geometry)
    return [replace(shape, geometry=rest, as_drawn=shape.geometry)]
