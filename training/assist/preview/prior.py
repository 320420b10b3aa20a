"""What a trained version has found, which is where the preview starts from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from django.db.models import Max, QuerySet

from annotations.shapes.geometry import from_stored
from annotations.shapes.models import GEOMETRY_TEXT
from coverslip.imaging.coordinates import Bounds
from coverslip.imaging.raster import rasterize
from coverslip.slides.models import Slide
from training.assist.preview.tiles import STRIDE_PX, Tile
from training.assist.resources import Memory
from training.methods.arrays import Mask, Plane
from training.predictions.models import Finding, Prediction

DOUBT = 0.35


@dataclass(frozen=True)
class Start:
    """The version whose findings are on the viewed slide, the classes that it finds, and each slide's prediction."""

    number: int
    class_ids: frozenset[int]
    prediction_ids: dict[int, int]


_memory = Memory[Plane](60, lambda prior: prior.nbytes + 1)


def start_for(viewed: Slide, others: Iterable[Slide]) -> Start | None:
    """None if no version has searched the viewed slide. Each slide has its newest finished prediction."""
    searched = Prediction.objects.finished().filter(regions_done__gt=0)
    newest = searched.filter(slide=viewed).order_by("-version__number").select_related("version").first()
    if newest is None or newest.version.card.trained_method.scores_slides:
        return None
    on_others = searched.filter(slide__in=list(others)).values_list("slide").annotate(Max("id"))
    prediction_ids = dict(on_others) | {viewed.pk: newest.pk}
    return Start(newest.version.number, frozenset(newest.version.found_ids), prediction_ids)


def findings_within(prediction_id: int, bounds: Bounds) -> QuerySet[Finding]:
    return Finding.objects.filter(prediction=prediction_id, faint=False).meeting(bounds).order_by()


def prediction_id_of(tile: Tile, start: Start | None) -> int | None:
    return start.prediction_ids.get(tile.slide.pk) if start else None


def prior_of(tile: Tile, class_ids: Sequence[int], start: Start | None) -> Plane:
    """(y, x, class) on the tile's map: the share of each pixel that lies in a finding of the class."""
    prediction_id = prediction_id_of(tile, start)
    if prediction_id is None:
        return np.zeros((tile.map_window.height, tile.map_window.width, len(class_ids)), np.float32)
    key = (tile.key, prediction_id, tuple(class_ids))
    prior = _memory.get(key)
    if prior is None:
        prior = _memory.put(key, _paint(tile, class_ids, prediction_id))
    return prior


def _paint(tile: Tile, class_ids: Sequence[int], prediction_id: int) -> Plane:
    window = tile.window
    findings = findings_within(prediction_id, window.bounds).filter(shape_class__in=class_ids)
    rows = list(findings.values_list(GEOMETRY_TEXT, "shape_class"))
    covered = np.zeros((len(class_ids), window.height, window.width), np.bool_)
    for geometry, (_, class_id) in zip(from_stored(text for text, _ in rows), rows, strict=True):
        outline = geometry if geometry.area else geometry.buffer(tile.map_window.scale)
        area, inside = rasterize(outline, window)
        covered[class_ids.index(class_id)][area] |= inside
    blocks = covered.reshape(len(class_ids), tile.map_window.height, STRIDE_PX, tile.map_window.width, STRIDE_PX)
    return np.ascontiguousarray(blocks.mean(axis=(2, 4), dtype=np.float32).transpose(1, 2, 0))


def drop_doubted_findings(scores: Plane, prior: Plane, rare: Mask) -> None:
    """Take a finding of a rare class out as a whole if its scores have fallen by `DOUBT`, or shreds would be left."""
    found = prior[..., rare].sum(axis=2)
    numbers, count = scipy.ndimage.label(found > 0.5)
    falls = scipy.ndimage.mean(found - scores[..., rare].sum(axis=2), numbers, np.arange(1, count + 1))
    doubted = np.isin(numbers, 1 + np.flatnonzero(falls > DOUBT))
    scores[scipy.ndimage.binary_dilation(doubted)[..., None] & rare] = 0
