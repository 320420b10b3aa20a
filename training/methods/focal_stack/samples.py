"""Training samples: the candidates of annotated regions, labelled by comparing them with people's marks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Features, Geometries, Values
from training.methods.caching import remembered
from training.methods.data import Dataset
from training.methods.focal_stack.features import DIAMETER, PROMINENCE, add_relative_features, extract_candidates
from training.methods.focal_stack.labels import SlideLabels, agreed_type
from training.methods.focal_stack.outlines import Outlines, to_polygons
from training.methods.focal_stack.pairing import centre_offsets, find_pairs, intersection_over_union, match_candidates
from training.methods.focal_stack.predictor import segment_window
from training.methods.focal_stack.regions import REGION_PX, add_margin, centred_in
from training.methods.focal_stack.sizes import Sizes

# A candidate this close to a target's outline is that target.
POSITIVE_IOU = 0.45
POSITIVE_OFFSET = 0.1
# One that is not even this close is a part, a clump or a halo. Those in between are not trained on.
IGNORED_IOU = 0.25
IGNORED_OFFSET = 0.18
JITTER_PX = 1
OUTLINES_PER_OBJECT = 3
FOLDS = 3


class Candidates(NamedTuple):
    """The `outlines` are in the window's pixels, and the `polygons` in level-0 pixels."""

    outlines: Outlines
    polygons: Geometries
    features: Features


class TypeSample(NamedTuple):
    """One outline of a marked object. Where there are too many, those with the lowest `random_key` are kept."""

    outline: Values
    features: Values
    name: str | None
    random_key: float


class ComponentSample(NamedTuple):
    """A component of the published segmentation, with the ten features of each plane."""

    features: Values
    is_target: bool
    name: str | None


@dataclass(frozen=True)
class RegionSamples:
    """The features of a region's candidates that are targets and that are not, and of each target's best one."""

    positives: Features
    negatives: Features
    targets: Features
    type_samples: list[TypeSample]


@dataclass(frozen=True)
class TrainingRegion:
    """An annotated square of a slide. `fold` is for tuning the detector's threshold."""

    labels: SlideLabels
    region: Window
    fold: int

    def candidates(self, sizes: Sizes) -> Candidates:
        slide = self.labels.example.image
        window = add_margin(self.region, slide, sizes.largest)

        def compute() -> Arrays:
            return extract_candidates(slide.reader.read_planes(window), sizes.smallest, sizes.largest)

        key = _cache_key(window, sizes.smallest, sizes.largest)
        stored = remembered(slide, f"counter-candidates-1-{key}", compute)
        features = add_relative_features(stored["features"]) if sizes.mixed else stored["features"]
        return Candidates(stored["outlines"], to_polygons(stored["outlines"], window), features)


class Reservoir:
    """A uniform random sample of at most `capacity` rows with their folds, so that memory stays bounded."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self._capacity = capacity
        self._rng = rng
        self._random_keys = np.zeros(0)
        self.rows: Features = np.zeros((0, 0), np.float32)
        self.folds = np.zeros(0, int)

    def add(self, rows: Features, fold: int) -> None:
        random_keys = np.r_[self._random_keys, self._rng.random(len(rows))]
        kept = np.argsort(random_keys)[: self._capacity]
        self.rows = np.concatenate([self.rows.reshape(-1, rows.shape[1]), rows])[kept]
        self.folds = np.r_[self.folds, np.full(len(rows), fold)][kept]
        self._random_keys = random_keys[kept]

    def outside_fold(self, fold: int) -> Features:
        return self.rows[self.folds != fold]


def _cache_key(window: Window, *parameters: float) -> str:
    return "-".join(f"{number:g}" for number in (*window.bounds, window.scale, *parameters))


def training_regions(slides: Sequence[SlideLabels], sizes: Sizes) -> list[TrainingRegion]:
    """The annotated regions of the slides. Folds go by case, or by slide where there are too few cases."""
    by_case = len({labels.example.case for labels in slides}) >= FOLDS
    fold_by_group = dict[str | int, int]()
    regions = []
    for labels in slides:
        example = labels.example
        group = example.case if by_case else example.id
        fold = fold_by_group.setdefault(group, len(fold_by_group) % FOLDS)
        grid = example.image.grid(sizes.scale_on(example.image))
        for region in labels.regions(grid, REGION_PX):
            regions.append(TrainingRegion(labels, region, fold))
    return regions


def label_candidates(region: TrainingRegion, sizes: Sizes, data: Dataset, rng: np.random.Generator) -> RegionSamples:
    labels = region.labels
    outlines, polygons, features = region.candidates(sizes)
    matched, is_clump = match_candidates(labels.target_shapes, polygons, features[:, PROMINENCE])
    marks = np.array(list(matched), int)
    best = np.array(list(matched.values()), int)

    # Every candidate is compared with the best outline of each target that it overlaps.
    pairs = find_pairs(polygons[best], polygons)
    pairs = pairs.where(~is_clump[pairs.outline])
    references = best[pairs.mark]
    iou = intersection_over_union(polygons[pairs.outline], polygons[references])
    offset = centre_offsets(polygons[pairs.outline], polygons[references])
    offset -= JITTER_PX / features[references, DIAMETER]
    is_same_object = (iou >= POSITIVE_IOU) & (offset <= POSITIVE_OFFSET)

    is_positive = np.isin(np.arange(len(polygons)), pairs.outline[is_same_object])
    is_negative = labels.covers(polygons)
    is_negative[pairs.outline[(iou >= IGNORED_IOU) & (offset <= IGNORED_OFFSET)]] = False
    unmatched_targets = np.delete(labels.target_shapes, marks)
    is_negative[find_pairs(unmatched_targets, polygons).outline] = False

    typed = []
    for index, mark in enumerate(marks):
        same = np.flatnonzero(is_same_object & (pairs.mark == index))
        closest = same[np.argsort(-iou[same])[:OUTLINES_PER_OBJECT]]
        for candidate in pairs.outline[closest]:
            typed.append((candidate, agreed_type(labels.targets[mark], data)))
    typed += _typed_other_objects(labels, polygons, features, data)

    in_region = centred_in(polygons, region.region)
    type_samples = []
    for candidate, name in typed:
        if in_region[candidate]:
            # A view would keep the whole region's arrays in memory.
            type_samples.append(TypeSample(outlines[candidate].copy(), features[candidate].copy(), name, rng.random()))
    return RegionSamples(
        positives=features[is_positive & in_region],
        negatives=features[is_negative & in_region],
        targets=features[best[in_region[best]]],
        type_samples=type_samples,
    )


def _typed_other_objects(
    labels: SlideLabels, polygons: Geometries, features: Features, data: Dataset
) -> list[tuple[int, str]]:
    """The candidate and the class of each marked object that has a class and is no target."""
    matched, _ = match_candidates(labels.other_shapes, polygons, features[:, PROMINENCE])
    typed = []
    for mark, candidate in matched.items():
        name = agreed_type(labels.others[mark], data)
        if name:
            typed.append((candidate, name))
    return typed


def limit_by_class(samples: Sequence[TypeSample], capacity: int) -> list[TypeSample]:
    """A random choice of the samples, in which each class has at most an equal share of the capacity."""
    by_class = defaultdict[str | None, list[TypeSample]](list)
    for sample in sorted(samples, key=lambda sample: sample.random_key):
        by_class[sample.name].append(sample)
    kept = []
    for class_samples in by_class.values():
        kept += class_samples[: max(1, capacity // len(by_class))]
    return kept


def label_components(labels: SlideLabels, region: Window, sizes: Sizes, data: Dataset) -> list[ComponentSample]:
    """The region's components of the published segmentation that are a marked target, or are known to be none."""
    slide = labels.example.image
    window = add_margin(region, slide, sizes.largest)
    key = _cache_key(window, sizes.paper_unit, sizes.bright)
    stored = remembered(slide, f"counter-components-2-{key}", lambda: vars(segment_window(slide, window, sizes)))
    polygons = to_polygons(stored["outlines"], window)
    matched, is_clump = match_candidates(labels.target_shapes, polygons, prominence=np.ones(len(polygons)))
    target_by_component = {component: labels.targets[mark] for mark, component in matched.items()}
    is_annotated = labels.covers(polygons) & ~is_clump
    samples = []
    for index in np.flatnonzero(centred_in(polygons, region)).tolist():
        features = stored["features"][index]
        if index in target_by_component:
            name = agreed_type(target_by_component[index], data)
            samples.append(ComponentSample(features, is_target=True, name=name))
        elif is_annotated[index]:
            samples.append(ComponentSample(features, is_target=False, name=None))
    return samples
