"""The focal-stack counter on synthetic fields, without a database."""

import itertools
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely

from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.source_image import SourceImage
from coverslip.imaging.conversion.stack_writer import write_stack
from coverslip.imaging.coordinates import Window
from coverslip_site.demo.stacks import YEAST_TYPES, make_stack
from tests.support.helpers import quietly
from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.focal_stack.labels import SlideLabels, agreed_type
from training.methods.focal_stack.method import METHOD
from training.methods.focal_stack.scoring import score_slide
from training.methods.focal_stack.sizes import estimate_sizes, measure_cell
from training.methods.interface import Found, Request

(PART,) = METHOD.parts
TARGETS = [*YEAST_TYPES, "fungus"]
_numbers = itertools.count()


def example(folder, planes, marks=(), reviewed=True, **image):
    number, (height, width) = next(_numbers), planes.shape[1:]
    stack = SourceImage(width, height, planes.dtype, lambda plane, _: iter([planes[plane, ..., None]]), len(planes))
    path = write_stack(stack, folder / str(number), progress=lambda _: None)
    marks = [*marks, *[Mark("reviewed", None, shapely.box(0, 0, width, height))] * reviewed]
    tally = Counter((mark.kind, mark.name) for mark in marks)
    slide = SlideImage(path, width, height, cache=path.parent / "cache", **image)
    return Example(number, str(number), str(number), slide, tally=tally, load_marks=lambda: marks)


def field(folder, seed, kind="outline", change=lambda planes: planes, zoom=1.0, debris=8, **options):
    stack = make_stack(
        seed, fungi=12, debris=debris, width=round(560 * zoom), height=round(420 * zoom), radius=14.5 * zoom
    )
    as_kind = {"outline": lambda shape: shape, "point": shapely.centroid, "box": shapely.envelope}[kind]
    marks = [Mark(kind, item.name, as_kind(item.geometry)) for item in stack.fungi]
    return example(folder, change(stack.planes), marks, **options)


def dataset(train, validation=()):
    return Dataset([*TARGETS, "impurity"], TARGETS, train, validation, provisional="fungus")


def fitted(folder, train, preset="quick", **options):
    plan, folder = PART.plan(dataset(train), Request(preset, options=options)), folder / f"model-{next(_numbers)}"
    folder.mkdir()
    PART.fit(dataset(train), plan, folder, quietly)
    return PART.load(plan, folder)


def metrics(counter, *examples):
    evaluation = PART.evaluate(counter, dataset([], examples), None, quietly)
    return {metric.key: metric.value.estimate for metric in evaluation.metrics}


def counted(counter, slide, size=2560):
    grid = counter.grid(slide)
    found = (each for cell in grid.cells(size) for each in counter.predict(slide, grid.cell(*cell, size)).findings)
    return [each for each in found if not each.faint]


def discs(centres, radius=11, shape=(300, 400), seed=0):
    plane = np.full(shape, 190, np.float32)
    for x, y in centres:
        cv2.circle(plane, (round(x), round(y)), radius, 110, -1)
    noise = np.random.default_rng(seed).normal(0, 2, shape)
    return (cv2.GaussianBlur(plane, (0, 0), 1) + noise).astype(np.uint8)[None]


def points(centres, name="fungus"):
    return [Mark("point", name, shapely.Point(centre)) for centre in centres]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("counter")


@pytest.fixture(scope="module")
def training_fields(folder):
    return [field(folder, seed, mpp=0.5) for seed in range(6)]


@pytest.fixture(scope="module")
def counter(folder, training_fields):
    return fitted(folder, training_fields)


@pytest.fixture(scope="module")
def two_stages(folder, training_fields):
    return fitted(folder, training_fields, "paper")


@pytest.fixture(scope="module")
def untrained(folder):
    return fitted(folder, [])


@pytest.fixture(scope="module")
def unseen(folder):
    return [field(folder, seed) for seed in (50, 51)]


@pytest.mark.long
def test_outlines_teach_it_to_find_fungi_among_debris_and_tell_their_types(counter, unseen):
    scores = metrics(counter, *unseen)
    assert min(scores["recall"], scores["precision"], scores["accuracy_of_types"]) >= 0.85


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "point", "change": np.invert},
        {"kind": "box", "change": lambda planes: planes[1:4], "zoom": 0.5},
        {"kind": "point", "change": lambda planes: planes[2:3], "zoom": 2.2},
    ],
    ids=["bright cells", "three planes of small cells", "one plane of large cells"],
)
def test_points_and_boxes_serve_too_whatever_the_cells_and_planes(folder, options):
    *train, held = (field(folder, seed, **options) for seed in range(5))
    assert metrics(fitted(folder, train), held)["f1"] >= 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"change": lambda planes: planes[2:3]},
        {"change": lambda planes: np.repeat(planes, 2, axis=0)[:-1]},
        {"change": lambda planes: planes // 2},
        {"zoom": 2, "mpp": 0.25},
        {"zoom": 0.6, "cell_px": 23},
    ],
    ids=["one plane", "nine planes", "half the light", "a finer camera", "an entered diameter"],
)
def test_a_trained_counter_carries_over_to(folder, counter, options):
    assert metrics(counter, field(folder, 50, **options))["f1"] >= 0.75


def test_a_pixel_size_at_which_no_cell_could_be_seen_is_refused(counter, unseen):
    assert "too small" in counter.objection(replace(unseen[0].image, mpp=5))


def test_touching_cells_are_split_where_people_mark_single_cells(folder):
    def crowd(seed):
        random, centres = np.random.default_rng(seed), []
        for x, y in itertools.product(range(60, 400, 90), range(50, 300, 95)):
            step = 20 * np.exp(1j * random.uniform(0, 7))
            centres += [(x + step.real * at, y + step.imag * at) for at in (0, 1, -1)[: random.integers(1, 4)]]
        return example(folder, discs(centres, seed=seed), points(centres))

    scores = metrics(fitted(folder, [crowd(seed) for seed in range(3)]), crowd(9))
    assert (scores["recall"], scores["precision"]) == (1, 1)


def test_an_object_on_the_edge_between_two_regions_is_counted_once(folder, counter):
    stack = make_stack(7, fungi=40, debris=10, width=2400, height=160)
    slide = example(folder, stack.planes).image
    whole, pieces = ([each.geometry for each in counted(counter, slide, size)] for size in (2560, 512))
    on_seams = [each for each in whole if each.bounds[0] // 512 != each.bounds[2] // 512]
    assert len(on_seams) > 1
    assert [shapely.contains(pieces, each.centroid).sum() for each in on_seams] == [1] * len(on_seams)
    assert len(pieces) == pytest.approx(len(whole), abs=1)


def test_blank_fields_count_zero(folder, untrained, counter, two_stages):
    noisy = np.random.default_rng(0).normal(128, 25, (5, 300, 400)).clip(0, 255).astype(np.uint8)
    plain = [np.full((planes, side, side), grey, np.uint8) for planes, side, grey in ((5, 200, 0), (1, 3, 255))]
    for planes in (make_stack(0, fungi=0, debris=0, width=560, height=420).planes, noisy, *plain):
        slide = example(folder, planes).image
        assert [counted(each, slide) for each in (untrained, counter, two_stages)] == [[], [], []]
        assert measure_cell(slide) is None


@pytest.mark.parametrize(("zoom", "change"), [(0.4, np.invert), (1, np.copy), (3, lambda planes: planes[2:3])])
def test_before_any_label_it_measures_the_cells_and_suggests_them(folder, untrained, zoom, change):
    held = field(folder, 3, zoom=zoom, change=change, debris=3)
    assert measure_cell(held.image) == pytest.approx(40 * zoom, rel=0.25)
    assert metrics(untrained, held)["recall"] >= 0.9
    assert {each.name for each in counted(untrained, held.image)} == {"fungus"}


def test_the_published_networks_have_their_published_sizes_and_find_the_fungi(
    folder, training_fields, two_stages, unseen
):
    by_plane = fitted(folder, training_fields, baseline="plane-by-plane")

    def widths(counter, name):
        layers = [counter.weights[f"{name}.{index}"] for index in range(3)]
        return [len(layers[0]) - 1, *(layer.shape[1] for layer in layers)]

    assert [widths(two_stages, f"ann1.{index}") for index in range(10)] == [[5, 8, 8, 1]] * 10
    assert widths(two_stages, "ann2") == widths(by_plane, "plane") == [10, 30, 30, 3]
    ours, baseline = metrics(two_stages, *unseen), metrics(by_plane, *unseen)
    assert min(ours["precision"], ours["accuracy_of_types"]) >= 0.85
    assert baseline["recall"] >= ours["recall"] >= 0.6


def test_each_miss_is_put_down_to_its_step_and_unreviewed_findings_are_not_false(folder):
    centres = list(itertools.product(range(50, 400, 60), range(50, 300, 70)))
    counter = fitted(folder, [example(folder, discs(centres), points(centres))])
    planes = discs([(50, 50), (150, 50), (250, 50), (350, 250)])
    cv2.rectangle(planes[0], (40, 146), (100, 154), 110, -1)
    marks = points([(50, 50), (150, 45), (150, 55), (70, 150), (250, 150)])
    held = example(folder, planes, [*marks, Mark("reviewed", None, shapely.box(0, 0, 400, 200))], reviewed=False)
    score = score_slide(counter, held, dataset([]))
    assert sorted(mark[3] for mark in score.marks) == ["filter", "found", "found", "merged", "segmentation"]
    assert [(round(x / 10), round(y / 10)) for x, y, *_ in score.false] == [(25, 5)]
    assert metrics(counter, held) == {"f1": 0.5, "recall": 0.4, "precision": 2 / 3, "count_error": None}


def test_points_alone_give_a_counter_that_says_what_it_cannot_know(folder):
    centres = list(itertools.product(range(50, 400, 60), range(50, 300, 70)))
    some = example(folder, discs(centres), points(centres[:5]), reviewed=False)
    assert "--complete" in PART.plan(dataset([some]), Request()).caveats[0]
    counter = fitted(folder, [some])
    assert len(counted(counter, some.image)) == len(centres)
    assert metrics(counter, some)["precision"] is None


def test_too_few_marks_or_marks_on_nothing_are_named_as_the_cause(folder):
    blank = discs([])
    assert "at least 3" in PART.problems(dataset([example(folder, blank, points([(50, 50)]))]))[0].message
    with pytest.raises(CoverslipError, match="Nothing stands out"):
        fitted(folder, [example(folder, blank, points([(50, 50), (90, 90), (200, 50)]))])


def test_marks_are_named_in_their_order_and_empty_glass_is_an_impurity(counter, unseen):
    marks = [mark for mark in unseen[0].marks if mark.name]
    shapes = [(mark.geometry, mark.geometry.centroid, mark.geometry.envelope)[at % 3] for at, mark in enumerate(marks)]
    *named, glass = counter.classify(unseen[0].image, [Found("", each, 1) for each in (*shapes, shapely.Point(-9, 1))])
    assert [each.geometry for each in named] == shapes
    assert sum(each.name == mark.name for each, mark in zip(named, marks, strict=True)) >= len(marks) - 2
    assert glass.name == "impurity"


def test_a_cell_marked_on_two_planes_is_one_and_a_disputed_one_is_unknown(folder):
    cell, disputed = shapely.Point(50, 50).buffer(10), shapely.Point(150, 50).buffer(10)
    marks = [
        Mark("outline", "budding", cell, plane=0),
        Mark("point", "budding", shapely.Point(52, 50), plane=2),
        Mark("point", "budding", shapely.Point(70, 50), plane=2),
        Mark("outline", "budding", disputed, tied=("budding", "impurity")),
    ]
    known = SlideLabels(example(folder, discs([]), marks), dataset([]))
    assert [mark.geometry.centroid.x for mark in known.targets] == pytest.approx([50, 70])
    assert known.covers(np.array([disputed, shapely.box(200, 200, 220, 220)])).tolist() == [False, True]
    assert known.regions(Window(0, 0, 400, 300), 512) == [Window(0, 0, 400, 300)]


def test_where_two_people_mark_one_cell_differently_it_is_unknown_or_has_no_type(folder):
    said = [("budding", "impurity"), ("budding", "two-circle"), ("fungus", "budding"), ("budding", "budding")]
    cells = [shapely.Point(50 + 60 * at, 50).buffer(10) for at in range(len(said))]
    marks = [
        Mark("outline", name, cell.buffer(-author), author, drawn_by=author)
        for cell, names in zip(cells, said, strict=True)
        for author, name in enumerate(names)
    ]
    debris = [Mark("outline", "impurity", shapely.box(200, 150, 300, 250), 0), *points([(250, 200)], "budding")]
    known = SlideLabels(example(folder, discs([]), marks + debris), dataset([]))
    types = {round(mark.geometry.centroid.x): agreed_type(mark, dataset([])) for mark in known.targets}
    assert types == {110: None, 170: "budding", 230: "budding", 250: "budding"}
    assert (len(known.others), known.covers(np.array(cells[:2])).tolist()) == (1, [False, True])


def test_outlined_cells_are_known_to_be_bright_on_a_field_too_large_to_survey_at_once(folder):
    centres = [(x, 60) for x in range(100, 3600, 300)]
    marks = [Mark("outline", "budding", shapely.Point(x, y).buffer(11)) for x, y in centres]
    wide = example(folder, ~discs(centres, shape=(120, 6200)), marks)
    assert estimate_sizes([SlideLabels(wide, dataset([]))], None).bright
