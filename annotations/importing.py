"""Annotation files into a project. Each file goes in whole or not at all, and a second time adds nothing."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from django.conf import settings
from django.db import transaction
from shapely.geometry.base import BaseGeometry

from annotations.formats import coco, geojson, masks
from annotations.formats.items import BACKGROUND, IGNORE, REJECTED, REVIEWED, Item
from annotations.geometry import AREAS, NoArea, from_geojson, to_geojson
from annotations.models import Kind, Origin, Revision, Shape
from annotations.shapes import append_revisions, fit_to_slide, lock_slide
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.files import files_under
from coverslip.imaging.raster import polygons_of
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.models import Project
from coverslip.slides.manifest import name_key
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed

UNCLASSIFIED = "unclassified"
SPECIAL = (BACKGROUND, IGNORE, REVIEWED, REJECTED)
MASK_ENDINGS = (".mask", "_mask", "-mask")


@dataclass(frozen=True)
class Incoming:
    kind: str
    class_id: int | None
    geometry: BaseGeometry

    def fingerprint(self) -> tuple[str, int | None, bytes]:
        return self.kind, self.class_id, hashlib.sha256(self.geometry.normalize().wkb).digest()


def start_annotation_import(
    *, project: Project, paths: list[str], by: User | None, slide: str = "", mapping: str = "", complete: bool = False
) -> Job:
    arguments = {"paths": paths, "slide": slide, "meanings": parse_mapping(mapping, project), "complete": complete}
    return submit(import_job, project=project, title="Import annotations", arguments=arguments, by=by)


def parse_mapping(text: str, project: Project) -> dict[str, str]:
    """From `FROM=TO,...` to what each name in a file means. A class's own name means that class."""
    known = {name_key(name): name for name in (*SPECIAL, *project.classes.values_list("name", flat=True))}
    meanings = dict(known)
    for pair in filter(str.strip, text.split(",")):
        source, equals, target = (part.strip() for part in pair.rpartition("="))
        if not equals:
            raise CoverslipError(f"'{pair}' in the mapping is not of the form FROM=TO.")
        if name_key(target) not in known:
            raise CoverslipError(f"The mapping names an unknown class '{target}'. Known: {', '.join(known.values())}.")
        meanings[name_key(source) or UNCLASSIFIED] = known[name_key(target)]
    return meanings


@job_kind("import-annotations", Queue.SHORT)
def import_job(run: Run) -> dict[str, Any]:
    job, options = run.job, run.job.arguments
    files = [file for path in options["paths"] for file in files_under(Path(path), geojson.SUFFIXES | masks.SUFFIXES)]
    if not files:
        raise CoverslipError("There are no GeoJSON files or masks to import.")
    slides = defaultdict(list)
    for slide in job.project.slides.all():
        for key in {name_key(slide.name), name_key(Path(slide.name).stem)}:
            slides[key].append(slide)
    batch, added = Batch(run, len(files)), 0
    for file in files:
        with batch.item(file.name):
            checked = []
            for name, items in coco_images(file) or [(options["slide"] or file.stem, None)]:
                slide = _find_slide(slides, name)
                items = read_items(file, slide, options["meanings"]) if items is None else items
                incoming, notes = _check(items, slide, options["meanings"], complete=options["complete"])
                checked.append((slide, incoming))
                batch.notes += [f"{file.name}: {note}" for note in notes]
            with transaction.atomic():
                added += sum(add_shapes(slide=slide, incoming=each, by=job.created_by) for slide, each in checked)
    discard_uploads(options["paths"])
    summary = f"Added {counted(added, 'shape')} from {counted(len(files) - len(batch.failed), 'file')}."
    return batch.result(summary, shapes=added)


def _find_slide(slides: Mapping[str, list[Slide]], name: str) -> Slide:
    key = name_key(name)
    for candidate in (key, *(key.removesuffix(ending) for ending in MASK_ENDINGS)):
        if len(found := slides.get(candidate, [])) == 1:
            return found[0]
        if found:
            raise CoverslipError(f"it fits several slides ({listed(each.name for each in found)}); name the one")
    raise CoverslipError(f"no slide in the project is named '{name}'")


def coco_images(path: Path) -> list[tuple[str, list[Item] | None]]:
    if path.suffix.lower() == ".json" and path.stat().st_size <= settings.MAX_ANNOTATION_BYTES:
        document = geojson.load(path)
        if isinstance(document, dict) and "images" in document:
            return [(sheet.image, sheet.items) for sheet in coco.sheets_of(document)]
    return []


def _check(
    items: list[Item], slide: Slide, meanings: Mapping[str, str], *, complete: bool
) -> tuple[list[Incoming], list[str]]:
    """The file's shapes, checked against the slide, and notes on what was repaired or left out."""
    if len(items) > settings.MAX_FILE_SHAPES:
        raise CoverslipError(f"it has {len(items):,} shapes; the limit is {settings.MAX_FILE_SHAPES:,}")
    if unknown := sorted({item.name or UNCLASSIFIED for item in items if _meaning(item, meanings) is None}):
        raise CoverslipError(f"unknown class {listed(unknown)}. Map it to one of the project's: {unknown[0]}=CLASS")
    if complete:
        items.append(Item(Kind.REVIEWED, BACKGROUND, shapely.box(0, 0, slide.width, slide.height), mapped=True))
    meant = [(_meaning(item, meanings), item.kind, item.geometry) for item in items]
    ignored = shapely.union_all([part for name, _, shape in meant if name == IGNORE for part in polygons_of(shape)])
    classes = {each.name: each for each in slide.project.classes.all()}
    targets = shapely.STRtree([shape for name, _, shape in meant if name in classes and classes[name].is_target])
    incoming, repaired, empty = [], 0, 0
    for name, kind, geometry in meant:
        if name == IGNORE:
            continue
        # A reviewed region lies under every outline, so background drawn inside a target has to be an outline itself.
        if name == REVIEWED or (
            name == BACKGROUND and kind != Kind.REVIEWED and not len(targets.query(geometry, "within"))
        ):
            kind = Kind.REVIEWED
        try:
            fitted = fit_to_slide(geometry, kind, slide)
            if kind == Kind.REVIEWED and not ignored.is_empty:
                fitted = fit_to_slide(shapely.MultiPolygon(polygons_of(fitted - ignored)), kind, slide)
            incoming.append(Incoming(kind, classes[name].pk if name in classes else None, fitted))
            repaired += geometry.geom_type in AREAS and not geometry.is_valid
        except NoArea:
            empty += 1
    notes = {"repaired, as they crossed themselves": repaired, "left out, as they have no area": empty}
    return incoming, [f"{counted(number, 'shape')} {what}." for what, number in notes.items() if number]


def read_items(path: Path, slide: Slide, meanings: Mapping[str, str]) -> list[Item]:
    if (size := path.stat().st_size) > settings.MAX_ANNOTATION_BYTES:
        raise CoverslipError(f"it has {size / 1e6:,.0f} MB; the limit is {settings.MAX_ANNOTATION_BYTES / 1e6:,.0f} MB")
    if path.suffix.lower() in geojson.SUFFIXES:
        # QuPath counts from the corner of the scanned area.
        return [item.shifted(*slide.bounds[:2]) for item in geojson.read(path)]
    if path.suffix.lower() in masks.SUFFIXES:
        limit = settings.MAX_UNTILED_PIXELS
        return masks.read(path, meanings, width=slide.width, height=slide.height, max_pixels=limit)
    raise CoverslipError("it is neither GeoJSON (.geojson, .json) nor a mask (.png, .tif)")


def _meaning(item: Item, meanings: Mapping[str, str]) -> str | None:
    return item.name if item.mapped else meanings.get(name_key(item.name) or UNCLASSIFIED)


def add_shapes(*, slide: Slide, incoming: list[Incoming], by: User | None) -> int:
    """Store those of the shapes that the slide has never had, so that nobody's correction is undone."""
    new = {each.fingerprint(): _first_revision(each, slide, by) for each in incoming}

    def drop_known(after: int) -> int:
        earlier = Revision.objects.filter(slide=slide, sequence__gt=after, shape__layer=None).order_by("sequence")
        rows = list(earlier.values_list("sequence", "kind", "shape_class", "geometry"))
        for _, kind, class_id, geometry in rows:
            new.pop(Incoming(kind, class_id, from_geojson(geometry)).fingerprint(), None)
        return rows[-1][0] if rows else after

    compared = drop_known(0)  # the slow part, before other writers have to wait
    with transaction.atomic():
        edits = lock_slide(slide)
        drop_known(compared)
        Shape.objects.bulk_create([revision.shape for revision in new.values()], batch_size=500)
        append_revisions(slide, list(new.values()), edits)
        record(by, "imported annotations", slide, shapes=len(new))
    return len(new)


def _first_revision(shape: Incoming, slide: Slide, by: User | None) -> Revision:
    origin = Origin.REJECTED if shape.class_id is None and shape.kind != Kind.REVIEWED else Origin.IMPORTED
    return Revision(
        shape=Shape(id=uuid.uuid4(), slide=slide, author=by, origin=origin),
        version=1,
        editor=by,
        kind=shape.kind,
        geometry=to_geojson(shape.geometry),
        shape_class_id=shape.class_id,
    )
