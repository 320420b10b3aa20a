"""Review items for a model of tissue regions: squares, with the classes that it proposes in each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import GRID_PX, to_geojson, valid_area
from training.methods.inference.map_sample import MapTile, sample_tiles
from training.methods.inference.region_squares import RegionSquare, best_squares, class_areas
from training.predictions.models import Prediction
from training.review.models import ReviewItem
from training.review.proposals import Proposal
from training.review.subjects import previous_prediction, stored_map
from training.rounds.snapshots import current_example

MAX_SQUARES = 12
TILES_SEARCHED = 32


def sampled_tiles(prediction: Prediction, most: int) -> Iterator[MapTile]:
    """Some tiles of the prediction's maps. Each version looks at others."""
    card = prediction.version.card
    _, dataset = current_example(prediction.slide, card.classes)
    data = replace(dataset.without_call(), targets=card.maps)
    return sample_tiles(data.train[0], data, stored_map(prediction, len(card.maps)), most, prediction.version.number)


def tissue_items(prediction: Prediction, asked: Sequence[BaseGeometry]) -> Iterator[ReviewItem]:
    """The best squares, apart from those that have been `asked` about."""
    names = prediction.version.card.maps
    maps = stored_map(prediction, len(names))
    previous = previous_prediction(prediction, len(names))
    before = stored_map(previous, len(names)) if previous else None
    slide_box = shapely.box(0, 0, prediction.slide.width, prediction.slide.height)
    for square in best_squares(sampled_tiles(prediction, TILES_SEARCHED), maps.grid, before, asked, MAX_SQUARES):
        proposals: list[Proposal] = []
        planes = maps.read(square.window)
        for index, area in class_areas(planes, square.window).items():
            on_slide = shapely.intersection(area, slide_box, grid_size=GRID_PX)
            if on_slide.area:
                class_id = prediction.version.class_ids[names[index]]
                score = float(planes[index].max())
                proposals.append({"class_id": class_id, "score": score, "geometry": to_geojson(valid_area(on_slide))})
        yield ReviewItem(
            kind=ReviewItem.Kind.TISSUE,
            reason=_sentence(square, names, previous),
            worth=square.worth,
            geometry=to_geojson(shapely.intersection(square.window.box, slide_box, grid_size=GRID_PX)),
            focus=to_geojson(square.focus) if square.reason == "contradicted" else None,
            proposals=proposals,
        )


def _sentence(square: RegionSquare, names: Sequence[str], previous: Prediction | None) -> str:
    numbered = ["none of the classes", *names]
    subject = numbered[square.subject]
    rival = numbered[square.rival]
    if square.reason == "changed" and previous:
        return f"The model has changed its mind here since version {previous.version.number}."
    if square.reason == "contradicted" and square.subject:
        return f"The tissue in the ring is painted as {subject}, but the model sees {rival}."
    if square.reason == "contradicted":
        return f"The model sees {rival} in the ring, but the annotation says that it is none of the classes."
    if square.reason == "unsure" and square.rival:
        return f"The model is unsure between {subject} and {rival} here."
    if square.reason == "unsure":
        return f"The model is unsure whether this is {subject}."
    return f"The model sees {subject} here, and nobody has checked it."
