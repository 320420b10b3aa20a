"""The pixels of a tile that the preview learns from. They are kept for as long as the tile's shapes stay the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
import torch

from coverslip.imaging.raster import rasterize
from training.assist.preview.features import features_of, features_once
from training.assist.preview.head import Samples
from training.assist.preview.labels import areas_of, labels_of, one_hot
from training.assist.preview.marks import marks_in
from training.assist.preview.prior import Start, prediction_id_of, prior_of
from training.assist.preview.tiles import Tile
from training.assist.resources import Memory
from training.assist.subject import Subject
from training.methods.arrays import Mask, Values
from training.methods.data import Mark
from training.methods.truth import BACKGROUND, UNKNOWN, Codes

NEWEST_MARKS = 24  # of a tile, which are sure to be sampled
LEAST_OF_A_MARK = 8
MOST_OF_A_MARK = 32
OF_A_CLASS = 4
EDGE_SAMPLES = 16
MISTAKE_SAMPLES = 24
UNMARKED_SAMPLES = 32
FOUND_SAMPLES = 16


@dataclass(frozen=True)
class TileSamples:
    """`places` are the samples' indices into the flattened map. The last three members tell whether it still holds."""

    labels: Codes
    places: Values
    samples: Samples
    edits: int
    revisions: tuple[str, ...]
    prediction_id: int | None

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + sum(column.nbytes for column in self.samples.columns)


_memory = Memory[TileSamples](150, lambda sampled: sampled.nbytes)


class Sampler:
    def __init__(self, subject: Subject, start: Start | None) -> None:
        self._subject = subject
        self._start = start

    def kept(self, tile: Tile) -> TileSamples | None:
        """What was sampled earlier, if it can be used without running a network."""
        kept = _memory.get(self._key(tile))
        if kept is None:
            return None
        if kept.edits != tile.slide.edits and kept.revisions != _revisions(marks_in(tile)):
            return None
        if kept.prediction_id != self._prediction_id(tile):
            prior = prior_of(tile, self._subject.class_ids, self._start)
            samples = replace(kept.samples, prior=torch.from_numpy(prior).flatten(0, 1)[kept.places])
            kept = replace(kept, samples=samples, prediction_id=self._prediction_id(tile))
        return _memory.put(self._key(tile), replace(kept, edits=tile.slide.edits))

    def in_view(self, tile: Tile) -> TileSamples:
        """A new prediction has other mistakes, which are worth sampling where the features are at hand."""
        kept = _memory.get(self._key(tile))
        if kept and kept.prediction_id == self._prediction_id(tile):
            return self.kept(tile) or self.sample(tile, in_view=True)
        return self.sample(tile, in_view=True)

    def sample(self, tile: Tile, *, in_view: bool = False) -> TileSamples:
        marks = marks_in(tile)
        areas = areas_of(marks, tile, self._subject)
        labels = labels_of(marks, areas, tile, self._subject)
        prior = prior_of(tile, self._subject.class_ids, self._start)
        truth = one_hot(labels, len(self._subject.class_ids))
        places = _choose_places(tile, areas, labels, is_mistake=(np.abs(truth - prior) > 0.5).any(axis=2))
        features = features_of(tile) if in_view else features_once(tile)
        rows = torch.from_numpy(places)
        samples = Samples(
            coarse=features.coarse_at(rows),
            fine=features.fine_at(rows),
            prior=torch.from_numpy(prior).flatten(0, 1)[rows],
            truth=torch.from_numpy(truth).flatten(0, 1)[rows],
            marked=torch.from_numpy(labels != UNKNOWN).flatten()[rows],
        )
        sampled = TileSamples(labels, places, samples, tile.slide.edits, _revisions(marks), self._prediction_id(tile))
        return _memory.put(self._key(tile), sampled)

    def for_learning(self, tile: Tile, sampled: TileSamples) -> Samples:
        """On a slide that the version has not searched, it is taken to agree with people."""
        samples = sampled.samples
        if self._start is None or self._prediction_id(tile):
            return samples
        is_found = torch.tensor([pk in self._start.class_ids for pk in self._subject.class_ids])
        return replace(samples, prior=samples.truth * is_found)

    def _key(self, tile: Tile) -> tuple[object, ...]:
        return tile.key, self._subject

    def _prediction_id(self, tile: Tile) -> int | None:
        return prediction_id_of(tile, self._start)


def _revisions(marks: Sequence[Mark]) -> tuple[str, ...]:
    return tuple(mark.id for mark in marks)


def _choose_places(tile: Tile, areas: Sequence[Mark], labels: Codes, is_mistake: Mask) -> Values:
    """Some pixels of each new shape and of each class, at edges, where the version is wrong, and in the unknown."""
    is_known = labels != UNKNOWN
    # The same random order serves every choice, so that a new stroke leaves the other samples where they were.
    ranks = np.random.default_rng([tile.column, tile.row]).random(labels.shape)
    places = [_first(~is_known, ranks, UNMARKED_SAMPLES)]
    places.append(_first(~is_known & is_mistake, ranks, FOUND_SAMPLES))
    for mark in areas[-NEWEST_MARKS:]:
        area, inside = rasterize(mark.geometry, tile.map_window)
        covered = np.zeros_like(is_known)
        covered[area] = inside & is_known[area]
        count = np.clip(np.sqrt(covered.sum()), LEAST_OF_A_MARK, MOST_OF_A_MARK)
        places.append(_first(covered, ranks, int(count)))
    for label in np.unique(labels[is_known]):
        places.append(_first(labels == label, ranks, OF_A_CLASS))
    beside_a_class = scipy.ndimage.binary_dilation(labels > BACKGROUND, iterations=2)
    places.append(_first(beside_a_class & (labels == BACKGROUND), ranks, EDGE_SAMPLES))
    places.append(_first(is_known & is_mistake & (labels == BACKGROUND), ranks, MISTAKE_SAMPLES))
    return np.unique(np.concatenate(places))


def _first(candidates: Mask, ranks: Values, count: int) -> Values:
    indices = np.flatnonzero(candidates)
    return indices[np.argsort(ranks.flat[indices])[:count]]
