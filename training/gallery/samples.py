"""What a prediction offers the gallery: all findings of targets, or a bounded sample of its cells or regions."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from annotations.import_export.bulk_insert import chunks
from annotations.shapes.geometry import to_geojson
from training.methods.inference.region_places import sample_places
from training.methods.registry import get_method
from training.predictions.models import Finding, Prediction
from training.review.cell_survey import BestRows, CellSurvey, by_chance
from training.review.subjects import Subject, subject_of
from training.review.tissue_items import sampled_tiles

CELLS_OF_A_TYPE = 200  # on one slide, as is the next
PLACES_OF_A_CLASS = 12
TILES_SEARCHED = 16


@dataclass(frozen=True)
class Offer:
    """Something that the model has found, with its opinion of it."""

    geometry: Any
    class_id: int
    sureness: float
    is_place: bool = False


def choose_offers(prediction: Prediction) -> list[Offer]:
    """It may take seconds, so call it before the project is locked."""
    card = prediction.version.card
    if not get_method(card.method).names_objects:
        return []
    match subject_of(card):
        case Subject.REGIONS:
            return _places(prediction)
        case Subject.CELLS:
            return _cells(prediction)
        case Subject.TARGETS:
            findings = prediction.findings.filter(faint=False).exclude(shape_class__in=prediction.version.region_ids)
            return [Offer(row.geometry, row.shape_class_id, row.sureness or row.score) for row in findings]


def _places(prediction: Prediction) -> list[Offer]:
    version = prediction.version
    offers = []
    for place in sample_places(sampled_tiles(prediction, TILES_SEARCHED), PLACES_OF_A_CLASS):
        class_id = version.class_ids[version.card.maps[place.index]]
        offers.append(Offer(to_geojson(place.window.box), class_id, place.sureness, is_place=True))
    return offers


def _cells(prediction: Prediction) -> list[Offer]:
    """Of each type, the least sure half of the sample, and a half from all the others."""
    least_sure = BestRows(CELLS_OF_A_TYPE // 2)
    at_random = BestRows(CELLS_OF_A_TYPE)
    for batch in CellSurvey(prediction).batches():
        rows = batch.rows
        is_open = batch.is_open & ~rows["faint"]
        least_sure.offer(rows, -np.minimum(rows["score"], rows["type_sureness"]), is_open)
        at_random.offer(rows, by_chance(rows), is_open)
    ids_by_class = defaultdict[int, set[int]](set)
    for row, _ in chain(least_sure, at_random):
        ids = ids_by_class[int(row["shape_class"])]
        if len(ids) < CELLS_OF_A_TYPE:
            ids.add(int(row["id"]))
    offers = []
    for batch_of_ids in chunks(sorted(chain(*ids_by_class.values()))):
        for finding in Finding.objects.filter(pk__in=batch_of_ids):
            sureness = finding.score if finding.sureness is None else min(finding.score, finding.sureness)
            offers.append(Offer(finding.geometry, finding.shape_class_id, sureness))
    return offers
