"""Fits a counter: the forests of `quick` and `standard`, or the published networks."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from coverslip.errors import CoverslipError
from training.methods.arrays import Features, Values, save_arrays
from training.methods.data import Dataset
from training.methods.focal_stack import published
from training.methods.focal_stack.card import (
    DETECTOR_FILE,
    NETWORKS_FILE,
    STACK_DETECTOR_FILE,
    TYPE_FOREST_FILE,
    ClassNames,
    RangeFilter,
    write_card,
)
from training.methods.focal_stack.features import (
    OVER_NOISE,
    PROMINENCE,
    STRENGTH,
    has_focus,
    type_features,
    without_focus,
)
from training.methods.focal_stack.labels import SlideLabels
from training.methods.focal_stack.network import fit_plane_network, fit_two_stages
from training.methods.focal_stack.outlines import to_mask
from training.methods.focal_stack.regions import REGION_PX, sample_evenly
from training.methods.focal_stack.samples import (
    FOLDS,
    ComponentSample,
    Reservoir,
    TrainingRegion,
    TypeSample,
    label_candidates,
    label_components,
    limit_by_class,
    training_regions,
)
from training.methods.focal_stack.shape import LENGTH_POWERS, NAMES, ten_features
from training.methods.focal_stack.sizes import Sizes, estimate_sizes
from training.methods.focal_stack.threshold import choose_threshold, detect
from training.methods.forests import CORES, Forest
from training.methods.interface import Reporter
from training.methods.progress import stage, stepping

BRIGHTNESS_SIGMA = 0.25
MAX_TUNING_REGIONS = 30
MAX_TYPICAL_SAMPLES = 100
MIN_TARGETS_PASSING_FILTER = 10


class TrainingSet:
    """Random samples from all regions, in a size that does not grow with their number."""

    def __init__(self, rows: int, rng: np.random.Generator) -> None:
        self._rng = rng
        self._max_type_samples = rows // 6
        self.positives = Reservoir(rows // 2, rng)
        self.negatives = Reservoir(rows, rng)
        self.targets = Reservoir(rows // 2, rng)
        self.type_samples: list[TypeSample] = []

    def add(self, region: TrainingRegion, sizes: Sizes, data: Dataset) -> None:
        samples = label_candidates(region, sizes, data, self._rng)
        self.positives.add(samples.positives, region.fold)
        self.negatives.add(samples.negatives, region.fold)
        self.targets.add(samples.targets, region.fold)
        self.type_samples = limit_by_class(self.type_samples + samples.type_samples, self._max_type_samples)


def fit_forests(
    data: Dataset, mpp: float | None, folder: Path, report: Reporter, *, trees: int, rows: int, seed: int
) -> None:
    rng = np.random.default_rng(seed)
    slides = [SlideLabels(example, data) for example in data.train]
    report(0, "Measuring the marked objects")
    sizes = estimate_sizes(slides, mpp)
    regions = training_regions(slides, sizes)
    samples = TrainingSet(rows, rng)
    for region in stepping(regions, stage(report, 0.1, 0.5), "Looking at the fields"):
        samples.add(region, sizes, data)
    if not len(samples.targets.rows):
        raise CoverslipError(
            "Nothing stands out from the background where the marks are. Check that they belong to these slides."
        )

    report(0.6, "Learning what to count")
    range_filter = RangeFilter.around(samples.targets.rows)
    positives = samples.positives.rows
    negatives = samples.negatives.rows
    _fit_detector(positives, negatives, trees, rng, with_focus=False).save(folder / DETECTOR_FILE)
    with_focus = has_focus(positives)
    if with_focus:
        _fit_detector(positives, negatives, trees, rng, with_focus=True).save(folder / STACK_DETECTOR_FILE)

    report(0.75, "Trying it on fields that it has not seen")
    fold_detectors = _fit_fold_detectors(samples, max(20, trees // 4), rng, with_focus=with_focus)
    detections = []
    for region in sample_evenly(regions, MAX_TUNING_REGIONS):
        if region.fold in fold_detectors and region.labels.reviewed.area:
            detections.append(detect(fold_detectors[region.fold], region, sizes, range_filter))

    report(0.9, "Learning the types")
    names = ClassNames.from_labels(data, {sample.name for sample in samples.type_samples})
    has_types = len(names.targets) > 1 or len(names.others) > 1
    if has_types:
        _fit_type_forest(samples.type_samples, names, trees, rng).save(folder / TYPE_FOREST_FILE)
    write_card(
        folder,
        names,
        sizes=asdict(sizes),
        has_namer=has_types,
        has_focus=with_focus,
        filter=asdict(range_filter),
        threshold=choose_threshold(detections),
        types=_typical_shapes(samples.type_samples, names),
    )


def _fit_detector(
    positives: Features, negatives: Features, trees: int, rng: np.random.Generator, *, with_focus: bool
) -> Forest:
    x = np.concatenate([positives, negatives])
    y = np.arange(len(x)) < len(positives)
    _augment_brightness(x, rng)
    forest = ExtraTreesClassifier(
        trees, min_samples_leaf=2, max_features=0.25, n_jobs=CORES, random_state=int(rng.integers(2**31))
    )
    return Forest.of(forest.fit(x if with_focus else without_focus(x), y))


def _fit_fold_detectors(
    samples: TrainingSet, trees: int, rng: np.random.Generator, *, with_focus: bool
) -> dict[int, Forest]:
    """For each fold, a detector that is fitted to the other folds, if those have both positives and negatives."""
    detectors = {}
    for fold in range(FOLDS):
        positives = samples.positives.outside_fold(fold)
        negatives = samples.negatives.outside_fold(fold)
        if len(positives) and len(negatives):
            detectors[fold] = _fit_detector(positives, negatives, trees, rng, with_focus=with_focus)
    return detectors


def _fit_type_forest(samples: Sequence[TypeSample], names: ClassNames, trees: int, rng: np.random.Generator) -> Forest:
    outlines = []
    rows = []
    y = []
    for sample in samples:
        if sample.name in names.all:
            outlines.append(sample.outline)
            rows.append(sample.features)
            y.append(names.all.index(sample.name))
    features = np.array(rows)
    _augment_brightness(features, rng)
    x = type_features(np.array(outlines), features)
    return Forest.fit(x, np.array(y), trees=trees, seed=int(rng.integers(2**31)), class_weight="balanced")


def _augment_brightness(features: Features, rng: np.random.Generator) -> None:
    """Changes each row in place, as if it had been seen under another lamp."""
    gains = rng.lognormal(0, BRIGHTNESS_SIGMA, (len(features), 1)).astype(np.float32)
    features[:, [STRENGTH, OVER_NOISE, PROMINENCE]] *= gains


def _typical_shapes(samples: Sequence[TypeSample], names: ClassNames) -> dict[str, list[float]]:
    """The median of the ten features for each target class, for the round's report."""
    typical = {}
    for name in names.targets:
        if len(names.targets) == 1:
            members = [sample for sample in samples if sample.name not in names.others]
        else:
            members = [sample for sample in samples if sample.name == name]
        if members:
            shapes = [ten_features(to_mask(sample.outline)) for sample in members[:MAX_TYPICAL_SAMPLES]]
            typical[name] = np.median(shapes, axis=0).tolist()
    return typical


def fit_networks(
    data: Dataset, mpp: float | None, folder: Path, report: Reporter, *, by_plane: bool, seed: int
) -> None:
    slides = [SlideLabels(example, data) for example in data.train]
    report(0, "Measuring the marked objects")
    sizes = estimate_sizes(slides, mpp)
    components = _collect_components(slides, sizes, data, report)
    target_types = {component.name for component in components if component.is_target}
    if not target_types:
        raise CoverslipError(
            "The published segmentation finds none of the marked objects. Use the standard preset, which learns "
            "their sizes and splits touching cells."
        )
    names = ClassNames.from_labels(data, target_types)
    features, labels = _network_training_set(components, names.targets)
    type_values = _type_values(features, labels, names.targets)

    report(0.7, "Training the networks")
    if by_plane:
        features = features.reshape(-1, len(NAMES))
        labels = labels.repeat(published.PLANES, axis=0)
        features, labels = _apply_filter(features, labels, published.is_plausible(features))
        weights = fit_plane_network(features, labels, seed)
    else:
        features, labels = _apply_filter(features, labels, published.passes_filter(features))
        weights = fit_two_stages(features, labels, type_values, seed)
    save_arrays(folder / NETWORKS_FILE, weights)
    in_working_px = type_values * sizes.paper_unit**LENGTH_POWERS
    types = dict(zip(names.targets, in_working_px.tolist(), strict=True))
    write_card(folder, names, sizes=asdict(sizes), by_plane=by_plane, types=types)


def _collect_components(
    slides: Sequence[SlideLabels], sizes: Sizes, data: Dataset, report: Reporter
) -> list[ComponentSample]:
    components = []
    for done, labels in enumerate(slides):
        slide = labels.example.image
        for region in labels.regions(slide.grid(sizes.scale_on(slide)), REGION_PX):
            report(0.1 + 0.6 * done / len(slides), f"Looking at field {done + 1} of {len(slides)}")
            components += label_components(labels, region, sizes, data)
    return components


def _network_training_set(components: Sequence[ComponentSample], targets: Sequence[str]) -> tuple[Values, Values]:
    """Features and one-hot labels, which are all zero for an impurity. With several types, untyped targets are out."""
    features = []
    labels = []
    for component in components:
        if not component.is_target:
            labels.append([False] * len(targets))
        elif len(targets) == 1:
            labels.append([True])
        elif component.name:
            labels.append([component.name == name for name in targets])
        else:
            continue
        features.append(component.features)
    return np.array(features), np.array(labels, float)


def _type_values(features: Values, labels: Values, targets: Sequence[str]) -> Values:
    """The ten typical features of each type: the paper's for a type that it has, else the median of ours."""
    rows: list[Values] = []
    for index, name in enumerate(targets):
        if name.casefold() in published.TYPE_VALUES:
            rows.append(np.array(published.TYPE_VALUES[name.casefold()]))
        else:
            rows.append(np.median(features[labels[:, index] > 0], axis=(0, 1)))
    return np.array(rows)


def _apply_filter(features: Values, labels: Values, passed: Values) -> tuple[Values, Values]:
    """The rows that passed the published filter, or all rows if that would leave next to nothing to train on."""
    if labels[passed].sum() < MIN_TARGETS_PASSING_FILTER:
        return features, labels
    return features[passed], labels[passed]
