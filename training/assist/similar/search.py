"""A search: the slides' indexes give candidates, and a closer look at each puts them in order. Imports torch."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import from_geojson
from coverslip.accounts.models import User
from coverslip.imaging.errors import UnreadableSlide
from coverslip.slides.models import Slide
from training.assist.models import PlaceAnswer, Verdict
from training.assist.similar import looks
from training.assist.similar.encoder import load_encoder
from training.assist.similar.extent import extent_of, size_of
from training.assist.similar.index import IndexFile
from training.assist.similar.levels import CELL_PX, WHOLE_SLIDE_PIXELS, choose_level, pixel_size, scale_at
from training.assist.similar.likeness import Whitening, agreement, wanted_direction
from training.assist.similar.scheduling import indexed_levels, lacking_index
from training.assist.similar.scope import training_slides
from training.assist.similar.services import Example, Matches, Place, SearchQuestion
from training.assist.similar.settled import SettledPlaces
from training.methods.arrays import Features, Values

CANDIDATES_FOR_A_PLACE = 3
MIN_CANDIDATES_OF_A_SLIDE = 12  # otherwise one crowded slide would hide all the others
ROUGH_CANDIDATES = 512  # of each slide, or more where there are few slides
MAX_CANDIDATES = 50_000
ORDINARY_SLIDES = 32
ORDINARY_PLACES = 256  # of each of those
LATEST_ANSWERS = 48
APART = 1.5  # in sizes of the example; nearer places are taken for the same object
REFINED_PX = 20  # how far the closer look may move a place, in its own pixels


@dataclass(frozen=True)
class Candidate:
    slide: Slide
    x: float
    y: float
    score: float


def search(question: SearchQuestion) -> Matches:
    example = question.example
    source = Slide.objects.select_related("project").get(pk=example.slide_id)
    slides = list(training_slides(source.project, User.objects.get(pk=question.user_id)))
    extent = extent_of(source, from_geojson(example.geometry))
    whole_slides = any(slide.width * slide.height > WHOLE_SLIDE_PIXELS for slide in slides)
    level = choose_level(source, size_of(extent), indexed=indexed_levels(source.project), whole_slides=whole_slides)
    searched = len(slides) - len(lacking_index(slides, level))
    return Matches(level, searched, Search(example, source, extent, slides, level).places(question.count))


class Search:
    def __init__(self, example: Example, source: Slide, extent: BaseGeometry, slides: list[Slide], level: int) -> None:
        self._example = example
        self._source = source
        self._extent = extent
        self._slides = slides
        self._level = level
        cell_um = CELL_PX * 2.0**level
        self._size_um = min(size_of(extent) * pixel_size(source), 4 * cell_um)
        self._apart_um = APART * max(self._size_um, cell_um)
        self._settled: dict[int, SettledPlaces] = {}
        self._answers = self._latest_answers()

    def places(self, count: int) -> list[Place]:
        wanted = CANDIDATES_FOR_A_PLACE * count
        candidates = self._choose(self._scan_indexes(), wanted)
        best = self._choose(self._look_closer(candidates), count)
        return [Place(place.slide.pk, round(place.x, 1), round(place.y, 1)) for place in best]

    def _latest_answers(self) -> list[tuple[Slide, PlaceAnswer]]:
        """Those given in this search, less the accepted ones whose shape has been deleted or has another class now."""
        slides = {slide.pk: slide for slide in self._slides}
        answers = PlaceAnswer.objects.filter(search=self._example.search)
        standing = answers.filter(
            verdict=Verdict.ACCEPT,
            shape__revisions__current=True,
            shape__revisions__deleted=False,
            shape__revisions__approved=True,
            shape__revisions__shape_class=self._example.class_id,
        )
        rejected = answers.filter(verdict__in=[Verdict.OTHER, Verdict.BACKGROUND])
        latest = [
            *standing.order_by("-created_at")[: LATEST_ANSWERS // 2],
            *rejected.order_by("-created_at")[: LATEST_ANSWERS // 2],
        ]
        return [(slides[answer.slide_id], answer) for answer in latest if answer.slide_id in slides]

    def _examples(self, level: int) -> tuple[Features, Values, Features]:
        """The vectors of the example and of the answers, which of them are wanted, and the example's surroundings."""
        look = looks.look_of(self._source, self._extent, scale_at(self._source, level))
        vectors = [look.vector]
        is_wanted = [True]
        for slide, answer in self._answers:
            with suppress(UnreadableSlide):
                cells = looks.cells_around(slide, answer.x, answer.y, scale_at(slide, level))
                vectors.append(cells[looks.MIDDLE, looks.MIDDLE])
                is_wanted.append(answer.verdict == Verdict.ACCEPT)
        return np.stack(vectors), np.array(is_wanted), look.surroundings

    def _scan_indexes(self) -> Iterator[Candidate]:
        """Each slide's likeliest places, the best first. Only one index is in memory at a time."""
        encoder = load_encoder()
        vectors, is_wanted, surroundings = self._examples(self._level)
        whitening = Whitening(np.concatenate([*self._ordinary_places(), encoder.shortened(surroundings[::8])]))
        direction = wanted_direction(whitening.directions(encoder.shortened(vectors)), is_wanted)
        weights = whitening.rough_weights(direction)
        rough_count = max(ROUGH_CANDIDATES, MAX_CANDIDATES // max(1, len(self._slides)))
        found = [np.empty((0, 4), np.float32)]
        for number, slide in enumerate(self._slides):
            index = IndexFile(slide, self._level).load()
            rows = np.argsort(index.products(weights))[-rough_count:]
            scores = whitening.directions(index.vectors(rows)) @ direction
            found.append(np.column_stack([np.full_like(scores, number), index.centres[rows], scores]))
        table = np.concatenate(found)
        for number, x, y, score in table[np.argsort(-table[:, -1], kind="stable")[:MAX_CANDIDATES]]:
            yield Candidate(self._slides[int(number)], float(x), float(y), float(score))

    def _ordinary_places(self) -> Iterator[Features]:
        """A sample from all over the project."""
        ready = [slide for slide in self._slides if IndexFile(slide, self._level).is_complete] or self._slides[:1]
        for slide in ready[:: math.ceil(len(ready) / ORDINARY_SLIDES) or 1]:
            index = IndexFile(slide, self._level).load()
            yield index.vectors(slice(None, None, max(1, len(index.codes) // ORDINARY_PLACES)))

    def _look_closer(self, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
        """At twice the magnification, each candidate moves onto the best spot near it, and is scored again."""
        level = self._level - 1
        seen = []
        for candidate in candidates:
            with suppress(UnreadableSlide):
                scale = scale_at(candidate.slide, level)
                seen.append((candidate, scale, looks.cells_around(candidate.slide, candidate.x, candidate.y, scale)))
        if not seen:
            return
        all_cells = np.stack([cells for _, _, cells in seen])
        whitening = Whitening(all_cells.reshape(-1, all_cells.shape[-1]))
        vectors, is_wanted, _ = self._examples(level)
        direction = wanted_direction(whitening.directions(vectors), is_wanted)

        moved = []
        scores = np.array([candidate.score for candidate, _, _ in seen])
        spot_directions = []
        for number, (candidate, scale, cells) in enumerate(seen):
            directions = whitening.directions(cells)
            right, down, score = _best_spot(directions @ direction)
            scores[number] += score
            x = min(max(0.5, candidate.x + right * scale), candidate.slide.width - 0.5)
            y = min(max(0.5, candidate.y + down * scale), candidate.slide.height - 0.5)
            moved.append(replace(candidate, x=x, y=y))
            row = looks.MIDDLE + round(down / CELL_PX)
            spot_directions.append(directions[row, looks.MIDDLE + round(right / CELL_PX)])
        scores += agreement(np.stack(spot_directions), scores)
        for number in np.argsort(-scores, kind="stable"):
            yield replace(moved[number], score=float(scores[number]))

    def _choose(self, candidates: Iterator[Candidate], count: int) -> list[Candidate]:
        """The first that are open and apart. A slide gets more than its share only where the others have too few."""
        share = max(MIN_CANDIDATES_OF_A_SLIDE, 3 * count // max(1, len(self._slides)))
        chosen: list[Candidate] = []
        surplus: list[Candidate] = []
        taken = Counter[int]()
        for candidate in candidates:
            has_its_share = taken[candidate.slide.pk] >= share
            if has_its_share and len(surplus) >= count:
                continue
            if self._is_settled(candidate) or any(self._are_near(candidate, other) for other in chosen + surplus):
                continue
            (surplus if has_its_share else chosen).append(candidate)
            taken[candidate.slide.pk] += 1
            if len(chosen) == count:
                break
        return (chosen + surplus)[:count]

    def _are_near(self, one: Candidate, other: Candidate) -> bool:
        if one.slide is not other.slide:
            return False
        return math.hypot(one.x - other.x, one.y - other.y) * pixel_size(one.slide) < self._apart_um

    def _is_settled(self, candidate: Candidate) -> bool:
        slide = candidate.slide
        size = self._size_um / pixel_size(slide)
        if slide.pk not in self._settled:
            self._settled[slide.pk] = SettledPlaces(slide.pk, self._example.class_id, size)
        if slide == self._source and self._extent.dwithin(shapely.Point(candidate.x, candidate.y), size / 2):
            return True
        return self._settled[slide.pk].include(candidate.x, candidate.y)


def _best_spot(likeness: Values) -> tuple[float, float, float]:
    """How many pixels right of and below the middle the likeness of the cells peaks, and how high."""
    smooth = cv2.resize(likeness, (looks.SIDE_PX, looks.SIDE_PX), interpolation=cv2.INTER_CUBIC)
    near = slice(looks.SIDE_PX // 2 - REFINED_PX, looks.SIDE_PX // 2 + REFINED_PX)
    _, peak, _, (column, row) = cv2.minMaxLoc(smooth[near, near])
    return column + 0.5 - REFINED_PX, row + 0.5 - REFINED_PX, peak
