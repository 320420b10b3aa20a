"""How each class of a project is measured, and where a slide's tissue is."""

from collections.abc import Sequence

import numpy as np

from coverslip.imaging.coordinates import Window
from coverslip.imaging.tissue import Tissue, measure_tissue
from coverslip.projects.models import Project, ShapeClass
from training.measurements.geometry.totals import MeasuredClass
from training.methods.arrays import Arrays
from training.methods.caching import remembered
from training.methods.data import SlideImage
from training.methods.inference.card import Card
from training.methods.interface import Method
from training.methods.registry import get_method
from training.versions.models import ModelVersion


def measured_classes(
    project: Project, classes: Sequence[ShapeClass], version: ModelVersion | None
) -> list[MeasuredClass]:
    """Without a version, the project's method says whether its classes are regions."""
    method = get_method(version.card.method if version else project.method)
    paints_regions = method.annotation_style == "paint"
    region_ids = version.region_ids if version else ()
    found_ids = _found_ids(version.card) if version else ()
    measured = []
    for shape_class in sorted(classes, key=lambda shape_class: shape_class.provisional):
        is_learnt = shape_class.is_target or shape_class.is_learnt
        measured_class = MeasuredClass(
            id=shape_class.pk,
            name=shape_class.name,
            is_region=paints_regions or shape_class.pk in region_ids,
            is_found=shape_class.pk in found_ids,
            is_learnt=is_learnt and not method.scores_slides,
            is_annotated_fully=shape_class.is_target or (is_learnt and not method.calling_part.needs_target),
        )
        measured.append(measured_class)
    return measured


def classes_of_version(version: ModelVersion) -> list[MeasuredClass]:
    """Those that it looks for, under today's names, also where the project has them no longer."""
    card = version.card
    names = dict(version.project.classes.values_list("id", "name"))
    found_ids = _found_ids(card)
    measured = []
    for record in card.classes:
        if record.id in found_ids:
            measured_class = MeasuredClass(
                id=record.id,
                name=names.get(record.id, record.name),
                is_region=record.name in card.regions,
                is_found=True,
                is_learnt=record.is_target or record.is_learnt,
            )
            measured.append(measured_class)
    return measured


def _found_ids(card: Card) -> set[int]:
    """The classes that a version looks for. One that names objects, and maps no further classes, names any class."""
    method = card.trained_method
    if method.scores_slides:
        return set()
    names_any = method.names_objects and not method.learns_further_classes
    names = {record.name for record in card.classes} if names_any else set(card.learnt)
    # Of a target that it was shown no example of, it would find none however many there are.
    names -= set(card.call_rule.unknown_targets)
    return {record.id for record in card.classes if record.name in names}


def tissue_of(image: SlideImage, method: Method) -> Tissue | None:
    """None where all of the image counts, as in a blood film."""
    if method.calling_part.counts_whole_field:
        return None

    def compute() -> Arrays:
        tissue = measure_tissue(image.reader)
        return {"mask": np.packbits(tissue.mask, axis=1), "scale": np.array([tissue.window.scale])}

    arrays = remembered(image, "measured-tissue", compute)
    window = Window.covering(image.width, image.height, float(arrays["scale"][0]))
    mask = np.unpackbits(arrays["mask"], axis=1, count=window.width).view(np.bool_)
    return Tissue(mask, window, float(mask.mean()) * image.width * image.height)
