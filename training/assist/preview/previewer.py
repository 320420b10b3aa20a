"""Answers a question for a preview, in the assistant. Imports torch."""

import hashlib
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
import torch
from django.db.models import Q, QuerySet

from annotations.shapes.geometry import to_geojson
from coverslip.accounts.models import User
from coverslip.imaging.raster import valid_polygons
from coverslip.projects.access import visible
from coverslip.slides.models import LABELLED_BLIND, Slide
from training.assist.preview.features import features_of, has_features
from training.assist.preview.head import Head, Samples
from training.assist.preview.labels import one_hot
from training.assist.preview.marks import Place, recent_places
from training.assist.preview.outlines import outlines
from training.assist.preview.prior import drop_doubted_findings, findings_within, prior_of, start_for
from training.assist.preview.samples import Sampler, TileSamples
from training.assist.preview.services import Preview, PreviewQuestion, PreviewShape
from training.assist.preview.tiles import Tile, matching_scale, tiles_within, working_scale
from training.assist.subject import Subject, subject_of
from training.assist.view import View
from training.methods.arrays import Mask, Plane
from training.methods.truth import UNKNOWN

READING_SECONDS = 0.4  # for one question, so that the question after a new stroke does not have to wait long
MAX_OTHER_TILES = 120
TILES_BETWEEN_FITS = 16
MAX_MARKED_SAMPLES = 2400
MAX_UNMARKED_SAMPLES = 1200
MAX_FINDINGS = 3000
LEAST_WIDTH_PX = 2  # working pixels
LEAST_CELL_SHARE = 0.3
DONE = "done"

NO_STROKES = "Draw a stroke, and the preview shows what else looks like it."
ZOOM_IN = "Zoom in to see the preview. What is annotated is too small at this zoom."
READING_VIEW = "The preview is reading this view."
READING_STROKES = "The preview has read {read} of {total} annotated places."
ONE_CLASS = "Also paint another kind of tissue, so that the preview learns what to leave out."


def preview(question: PreviewQuestion) -> Preview:
    view = question.view
    user = User.objects.get(pk=question.user_id)
    slide = Slide.objects.select_related("project").get(pk=view.slide_id)
    teaching = visible(user, Slide).filter(project=slide.project).exclude(case__split__in=LABELLED_BLIND)
    subject = subject_of(slide.project)
    basis = _basis(view, slide, teaching, subject)
    blank = Preview(f"{basis}.{DONE}", view.bounds, slide.edits, objects=subject.objects)
    if question.known == blank.state:
        return replace(blank, unchanged=True)
    if not subject.class_ids:
        return blank
    return Previewer(view, slide, teaching, subject, blank).answer(basis, question.known)


def _basis(view: View, slide: Slide, teaching: QuerySet[Slide], subject: Subject) -> str:
    """A hash of all that the preview depends on."""
    slides = teaching.filter(Q(edits__gt=0) | Q(pk=slide.pk)).order_by("pk")
    stamps = list(slides.values_list("pk", "edits", "predicted", "mpp"))
    return hashlib.sha256(repr((view, subject, slide.project.windows, stamps)).encode()).hexdigest()[:24]


class Previewer:
    """One answer. What takes long is done a little at a time, and kept for the next question."""

    def __init__(self, view: View, slide: Slide, teaching: QuerySet[Slide], subject: Subject, blank: Preview) -> None:
        self._view = view
        self._slide = slide
        self._subject = subject
        self._blank = blank
        self._scale = working_scale(view, subject.finest_scale)
        self._tiles = tiles_within(slide, view.plane, self._scale, view.bounds)
        self._places = recent_places(teaching)
        self._slides = slide.project.slides.in_bulk({place.slide_id for place in self._places}) | {slide.pk: slide}
        self._start = start_for(slide, self._slides.values())
        self._sampler = Sampler(subject, self._start)
        self._deadline = time.monotonic() + READING_SECONDS

    def answer(self, basis: str, known: str) -> Preview:
        if self._is_too_coarse():
            return replace(self._blank, note=ZOOM_IN)
        if not self._read_view():
            state = f"{basis}.view"
            return replace(self._blank, state=state, unchanged=known == state, pending=True, note=READING_VIEW)
        other_tiles = self._other_tiles()
        others = self._read_others(other_tiles, may_wait=known.startswith(basis))
        answer = self._blank
        if len(others) < len(other_tiles):
            note = READING_STROKES.format(read=len(others), total=len(other_tiles))
            answer = replace(answer, state=f"{basis}.{len(others) // TILES_BETWEEN_FITS}", pending=True, note=note)
        if answer.state == known:
            return replace(answer, unchanged=True)
        return self._with_shapes(answer, others)

    def _is_too_coarse(self) -> bool:
        if self._start:
            findings = findings_within(self._start.prediction_ids[self._slide.pk], self._view.bounds)
            if findings[MAX_FINDINGS:].exists():
                return True
        rare = [place for place in self._places if place.class_id in self._subject.rare_ids]
        widths = [place.width / self._scale_on(place) for place in rare or self._places if place.width]
        return bool(widths) and statistics.median(widths) < LEAST_WIDTH_PX

    def _scale_on(self, place: Place) -> float:
        return matching_scale(self._slides[place.slide_id], self._slide, self._scale)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _read_view(self) -> bool:
        """Returns whether all of it has been read. That happens before the first stroke too, which is then quick."""
        unread = [tile for tile in self._tiles if not has_features(tile)]
        while unread:
            features_of(unread.pop())
            if not self._has_time():
                break
        return not unread

    def _other_tiles(self) -> list[Tile]:
        """Those outside the view where people have drawn last."""
        tiles: list[Tile] = []
        for place in self._places:
            plane = None if self._view.plane is None else place.plane
            point = (place.x, place.y, place.x, place.y)
            tiles += tiles_within(self._slides[place.slide_id], plane, self._scale_on(place), point)
        return [tile for tile in dict.fromkeys(tiles) if tile not in self._tiles][:MAX_OTHER_TILES]

    def _read_others(self, tiles: Sequence[Tile], *, may_wait: bool) -> dict[Tile, TileSamples]:
        """After a change, the answer does not wait for tiles that have yet to be read."""
        read = {}
        for tile in tiles:
            sampled = self._sampler.kept(tile)
            if sampled is None and may_wait:
                sampled = self._sampler.sample(tile)
                may_wait = self._has_time()
            if sampled:
                read[tile] = sampled
        return read

    def _with_shapes(self, answer: Preview, others: dict[Tile, TileSamples]) -> Preview:
        in_view = {tile: self._sampler.in_view(tile) for tile in self._tiles}
        samples = self._samples(in_view, others)
        taught = samples.truth.any(dim=0).numpy()
        if self._start:
            taught |= [pk in self._start.class_ids for pk in self._subject.class_ids]
        if not taught.any():
            return replace(answer, note=answer.note or NO_STROKES)
        rare = torch.tensor(self._subject.is_rare)
        is_alone = not self._start and len(samples.truth[samples.marked].unique(dim=0)) == 1
        if is_alone and not rare[taught].any():
            answer = replace(answer, note=answer.note or ONE_CLASS)
        head = Head(samples, rare | is_alone)
        scores = self._scores(head, in_view, rare.numpy())
        based_on = self._start.number if self._start else None
        return replace(answer, shapes=self._shapes(scores, taught), based_on=based_on)

    def _samples(self, in_view: dict[Tile, TileSamples], others: dict[Tile, TileSamples]) -> Samples:
        """A bounded number. What is marked in the view has the first claim to half of it."""
        parts = [self._sampler.for_learning(tile, sampled) for tile, sampled in (in_view | others).items()]
        samples = Samples.joined(parts)
        view_count = sum(len(sampled.samples) for sampled in in_view.values())
        marked = samples.marked.nonzero()[:, 0]
        near = _thinned(marked[marked < view_count], MAX_MARKED_SAMPLES // 2)
        far = _thinned(marked[marked >= view_count], MAX_MARKED_SAMPLES - len(near))
        unmarked = _thinned((~samples.marked).nonzero()[:, 0], MAX_UNMARKED_SAMPLES)
        return samples[torch.cat([near, far, unmarked])]

    def _scores(self, head: Head, in_view: dict[Tile, TileSamples], rare: Mask) -> Plane:
        """Of the whole view. Where people have said what a pixel is, that stands."""
        priors = {tile: prior_of(tile, self._subject.class_ids, self._start) for tile in self._tiles}
        scores = _stitched({tile: head.scores(features_of(tile), priors[tile]) for tile in self._tiles})
        drop_doubted_findings(scores, _stitched(priors), rare)
        labels = _stitched({tile: sampled.labels for tile, sampled in in_view.items()})
        is_known = labels != UNKNOWN
        scores[is_known] = one_hot(labels[is_known], len(self._subject.class_ids))
        return scores

    def _shapes(self, scores: Plane, taught: Mask) -> list[PreviewShape]:
        height, width, _ = scores.shape
        window = self._tiles[0].map_window.part(0, 0, width, height)
        view_box = shapely.box(*self._view.bounds)
        shapes = []
        least_areas = self._least_areas()
        for class_id, outline in outlines(scores, window, self._subject, taught):
            if outline.area < least_areas.get(class_id, 0):
                continue
            for polygon in valid_polygons(outline & view_box):
                shapes.append(PreviewShape(class_id, to_geojson(polygon)))
        return shapes

    def _least_areas(self) -> dict[int | None, float]:
        """By class, in level-0 pixels. What is far smaller than the cells that people have marked is a scrap of one."""
        if not self._subject.objects:
            return {}
        radii = defaultdict(list)
        for place in self._places:
            if place.width:
                radii[place.class_id].append(place.width / self._scale_on(place) * self._scale)
        return {pk: LEAST_CELL_SHARE * math.pi * statistics.median_low(radii[pk]) ** 2 for pk in radii}


def _thinned(indices: torch.Tensor, most: int) -> torch.Tensor:
    if len(indices) <= most:
        return indices
    return indices[torch.linspace(0, len(indices) - 1, most).long()]


def _stitched(maps: dict[Tile, Plane]) -> Plane:
    rows: dict[int, list[Plane]] = {}
    for tile, tile_map in maps.items():
        rows.setdefault(tile.row, []).append(tile_map)
    return np.concatenate([np.concatenate(row, axis=1) for row in rows.values()])
