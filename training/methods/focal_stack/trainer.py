"""Teaching the counter of `quick` and `standard` which candidates are the marked objects, and of what type."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from training.methods.arrays import Arrays, Features, Geometries, Values
from training.methods.caching import remembered
from training.methods.data import Dataset
from training.methods.focal_stack import features as column
from training.methods.focal_stack.features import has_focus, without_focus
from training.methods.focal_stack.labels import Known, evenly, type_of
from training.methods.focal_stack.learnt import (
    FINDER,
    NAMER,
    STACK_FINDER,
    Filter,
    for_naming,
    in_company,
    look,
)
from training.methods.focal_stack.outlines import mask_of, on_slide
from training.methods.focal_stack.pairing import (
    best_outlines,
    matches,
    offsets,
    overlaps,
    pair_up,
    within,
    without_overlap,
)
from training.methods.focal_stack.predictor import REGION_PX, Names, with_margin, write_card
from training.methods.focal_stack.shape import ten_features
from training.methods.focal_stack.sizes import Sizes, learn_sizes
from training.methods.forests import CORES, Forest
from training.methods.interface import THRESHOLD, Reporter
from training.methods.progress import stage, stepping

# Against the outline that a mark means: up to here it is that object, and from there a part, a clump or a halo.
SAME_OVERLAP, SAME_OFFSET = 0.45, 0.1
OTHER_OVERLAP, OTHER_OFFSET = 0.25, 0.18
JITTER_PX = 1
LAMP_VARIATION = 0.25
VIEWS_OF_AN_OBJECT = 3
FOLDS, REGIONS_TRIED = 3, 30
THRESHOLDS, THRESHOLD_BLUR, COUNT_WEIGHT = np.linspace(0.15, 0.7, 23), 0.03, 0.3


class View(NamedTuple):
    """One outline of a marked object. Where there are too many, those with the lowest `lot` are kept."""

    outline: Values
    features: Values
    name: str | None
    lot: float


@dataclass(frozen=True)
class Lesson:
    """The features of a region's candidates: those that are a target, those that are none, and one for each target."""

    right: Features
    wrong: Features
    meant: Features
    views: list[View]


@dataclass(frozen=True)
class Place:
    known: Known
    region: Window
    fold: int

    def candidates(self, sizes: Sizes) -> tuple[Arrays, Geometries]:
        slide = self.known.example.image
        window = with_margin(self.region, slide, sizes)
        name = "-".join(f"{each:g}" for each in (*window.bounds, window.scale, sizes.smallest, sizes.largest))
        seen = remembered(slide, f"counter-candidates-1-{name}", lambda: look(slide, window, sizes))
        return seen | {"features": in_company(seen["features"], sizes)}, on_slide(seen["outlines"], window)


class Sample:
    """At most so many rows and their folds, each with the same chance, so that memory does not grow with the fields."""

    def __init__(self, most: int, random: np.random.Generator) -> None:
        self._most, self._random, self._lots = most, random, np.zeros(0)
        self.rows: Features = np.zeros((0, 0), np.float32)
        self.folds = np.zeros(0, int)

    def add(self, rows: Features, fold: int) -> None:
        lots = np.r_[self._lots, self._random.random(len(rows))]
        kept = np.argsort(lots)[: self._most]
        self.rows = np.concatenate([self.rows.reshape(-1, rows.shape[1]), rows])[kept]
        self.folds, self._lots = np.r_[self.folds, np.full(len(rows), fold)][kept], lots[kept]


def fit(data: Dataset, mpp: float | None, folder: Path, report: Reporter, *, trees: int, rows: int, seed: int) -> None:
    random, slides = np.random.default_rng(seed), [Known(example, data) for example in data.train]
    report(0, "Measuring the marked objects")
    sizes = learn_sizes(slides, mpp)
    places, views = _places(slides, sizes), list[View]()
    right, wrong, meant = Sample(rows // 2, random), Sample(rows, random), Sample(rows // 2, random)
    for place in stepping(places, stage(report, 0.1, 0.5), "Looking at the fields"):
        lesson = _lesson(place, sizes, data, random)
        for sample, table in ((right, lesson.right), (wrong, lesson.wrong), (meant, lesson.meant)):
            sample.add(table, place.fold)
        views = _some_of_each([*views, *lesson.views], rows // 6)
    if not len(meant.rows):
        raise CoverslipError(
            "Nothing stands out from the background where the marks are. Check that they belong to these slides."
        )

    report(0.6, "Learning what to count")
    ranges = Filter.around(meant.rows)
    _finder(right.rows, wrong.rows, trees, random, focus=False).save(folder / FINDER)
    if focus := has_focus(right.rows):
        _finder(right.rows, wrong.rows, trees, random, focus=True).save(folder / STACK_FINDER)
    report(0.75, "Trying it on fields that it has not seen")
    finders = {
        fold: _finder(
            right.rows[right.folds != fold], wrong.rows[wrong.folds != fold], max(20, trees // 4), random, focus=focus
        )
        for fold in range(FOLDS)
        if (right.folds != fold).any() and (wrong.folds != fold).any()
    }
    tried = [place for place in evenly(places, REGIONS_TRIED) if place.fold in finders and place.known.reviewed.area]
    threshold = _best_threshold([_try(finders[place.fold], place, sizes, ranges) for place in tried])

    report(0.9, "Learning the types")
    names = Names.of(data, {view.name for view in views})
    if has_namer := max(len(names.targets), len(names.others)) > 1:
        _namer([view for view in views if view.name in names.all], names, trees, random).save(folder / NAMER)
    learnt = {"filter": asdict(ranges), "threshold": threshold, "types": _type_values(views, names)}
    write_card(folder, names, sizes=asdict(sizes), has_namer=has_namer, has_focus=focus, **learnt)


def _places(slides: Sequence[Known], sizes: Sizes) -> list[Place]:
    """Folds go by case, or by field where there are too few."""
    by_case = len({each.example.case for each in slides}) >= FOLDS
    groups, places = dict[object, int](), []
    for known in slides:
        slide, group = known.example.image, known.example.case if by_case else known.example.id
        fold = groups.setdefault(group, len(groups) % FOLDS)
        grid = slide.grid(sizes.scale_on(slide))
        places += [Place(known, region, fold) for region in known.regions(grid, REGION_PX)]
    return places


def _lesson(place: Place, sizes: Sizes, data: Dataset, random: np.random.Generator) -> Lesson:
    (seen, outlines), known = place.candidates(sizes), place.known
    features, own = seen["features"], within(outlines, place.region)
    meant, several = best_outlines(known.target_shapes, outlines, features[:, column.PROMINENCE])
    marks, chosen = np.array([*meant], int), np.array([*meant.values()], int)

    near = pair_up(outlines[chosen], outlines)
    near = near.where(~several[near.outline])
    overlap = overlaps(outlines[near.outline], outlines[chosen[near.mark]])
    offset = offsets(outlines[near.outline], outlines[chosen[near.mark]])
    offset -= JITTER_PX / features[chosen[near.mark], column.DIAMETER]
    same = (overlap >= SAME_OVERLAP) & (offset <= SAME_OFFSET)
    right, wrong = np.isin(np.arange(len(outlines)), near.outline[same]), known.covers(outlines)
    wrong[near.outline[(overlap >= OTHER_OVERLAP) & (offset <= OTHER_OFFSET)]] = False
    wrong[pair_up(np.delete(known.target_shapes, marks), outlines).outline] = False

    named = []
    for index, mark in enumerate(marks):
        alike = np.flatnonzero(same & (near.mark == index))
        best = near.outline[alike[np.argsort(-overlap[alike])[:VIEWS_OF_AN_OBJECT]]]
        named += [(at, type_of(known.targets[mark], data)) for at in best]
    others = best_outlines(known.other_shapes, outlines, features[:, column.PROMINENCE])[0]
    named += [(at, name) for mark, at in others.items() if (name := type_of(known.others[mark], data))]
    views = [
        View(seen["outlines"][at].copy(), features[at].copy(), name, random.random()) for at, name in named if own[at]
    ]
    return Lesson(features[right & own], features[wrong & own], features[chosen[own[chosen]]], views)


def _finder(right: Features, wrong: Features, trees: int, random: np.random.Generator, *, focus: bool) -> Forest:
    table = _relit(np.concatenate([right, wrong]), random)
    forest = ExtraTreesClassifier(trees, min_samples_leaf=2, max_features=0.25, n_jobs=CORES)
    forest.set_params(random_state=int(random.integers(2**31)))
    return Forest.of(forest.fit(table if focus else without_focus(table), np.arange(len(table)) < len(right)))


def _namer(views: Sequence[View], names: Names, trees: int, random: np.random.Generator) -> Forest:
    outlines, features, labels, _ = zip(*views, strict=True)
    table = for_naming(np.array(outlines), _relit(np.array(features), random))
    classes = np.array([names.all.index(name) for name in labels])
    return Forest.fit(table, classes, trees=trees, seed=int(random.integers(2**31)), class_weight="balanced")


def _relit(table: Features, random: np.random.Generator) -> Features:
    """Each row as if under another lamp."""
    lit = [column.STRENGTH, column.OVER_NOISE, column.PROMINENCE]
    table[:, lit] *= random.lognormal(0, LAMP_VARIATION, (len(table), 1)).astype(np.float32)
    return table


def _try(finder: Forest, place: Place, sizes: Sizes, ranges: Filter) -> tuple[Values, Values, int]:
    """The scores of a region's right and wrong findings, and the number of its targets."""
    (seen, outlines), targets = place.candidates(sizes), place.known.target_shapes
    scores = finder.probabilities(seen["features"][:, : len(finder.importances)])[:, -1]
    likely = np.flatnonzero((scores >= THRESHOLDS[0] / 2) & ranges.passes(seen["features"]))
    kept = likely[without_overlap(outlines[likely], scores[likely])]
    hit = np.isin(np.arange(len(kept)), [*matches(targets, outlines[kept], scores[kept]).values()])
    own, known = within(outlines[kept], place.region), place.known.covers(outlines[kept])
    return scores[kept[own & hit]], scores[kept[own & known & ~hit]], int(within(targets, place.region).sum())


def _best_threshold(trials: Sequence[tuple[Values, Values, int]]) -> float:
    """For F1 and for true counts. A forest's votes run low where targets are few, or unlike each other."""
    marked = np.array([trial[2] for trial in trials])
    if not marked.any():
        return THRESHOLD

    def above(scores: Values) -> Values:
        return (1 / (1 + np.exp((THRESHOLDS[:, None] - scores) / THRESHOLD_BLUR))).sum(axis=1)

    hits = np.column_stack([above(scores) for scores, _, _ in trials])
    false = np.column_stack([above(scores) for _, scores, _ in trials])
    f1 = 2 * hits.sum(axis=1) / (hits + false + marked).sum(axis=1)
    worth = f1 - COUNT_WEIGHT * np.abs(hits + false - marked).sum(axis=1) / marked.sum()
    # Of those that are as good, the one nearest to a half: few fields say little about the rest.
    good = THRESHOLDS[worth >= worth.max() - 0.25 / marked.sum()]
    return float(good[np.abs(good - THRESHOLD).argmin()])


def _some_of_each(views: list[View], most: int) -> list[View]:
    by_name: dict[str | None, list[View]] = {}
    for view in sorted(views, key=lambda view: view.lot):
        by_name.setdefault(view.name, []).append(view)
    return [view for own in by_name.values() for view in own[: max(1, most // len(by_name))]]


def _type_values(views: Sequence[View], names: Names) -> dict[str, list[float]]:
    """The median of the ten features for each target, for the round's report."""
    typical, alone = {}, len(names.targets) == 1
    for name in names.targets:
        if own := [view for view in views if view.name == name or (alone and view.name not in names.others)][:100]:
            typical[name] = np.median([ten_features(mask_of(view.outline)) for view in own], axis=0).tolist()
    return typical
