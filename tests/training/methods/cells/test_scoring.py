"""The figures of the cell finder, for findings that are known beforehand. All images are synthetic."""

import json

import numpy as np
import pytest
import shapely

from tests.support.cell_fields import dataset, example_of, image_of, reviewed
from tests.support.helpers import picture, quietly
from training.methods.cells.matching import match
from training.methods.cells.method import CellFinder
from training.methods.data import Mark
from training.methods.interface import Found, Output, Predictor


class Scripted(Predictor):
    def __init__(self, findings):
        self.findings = findings

    def predict(self, slide, region):
        return Output(findings=[found for found in self.findings if region.box.contains(found.geometry.centroid)])


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return image_of(tmp_path_factory.mktemp("fields"), picture(1600, 200))


def cell(x, y=50, radius=8):
    return shapely.Point(x, y).buffer(radius)


def marked(name, x, **fields):
    return Mark("outline", name, cell(x), **fields)


def found(name, x, y=50, radius=8, faint=False):
    return Found(name, cell(x, y, radius), 0.9, faint, 0.8)


def evaluate(image, marks, findings, pictures=None):
    data = dataset([], [example_of(image, marks)], classes=["a", "b"])
    return CellFinder().evaluate(Scripted(findings), data, pictures, quietly)


def figures(evaluation):
    return {key: value.estimate for key, value in evaluation.estimates.items()}


def test_pairs_are_one_to_one_and_as_many_as_can_be():
    marks = np.array([[0.0, 0], [6, 0], [50, 50]])
    findings = np.array([[2.0, 0], [-4, 0], [-4.5, 0]])
    paired = match(marks, np.full(3, 5.0), findings)
    assert np.transpose(paired).tolist() == [[0, 1], [1, 0]]


def test_the_figures_and_pictures_of_a_known_result(image, tmp_path):
    marks = [reviewed(0, 0, 400, 100), marked("a", 30), marked("a", 60), marked("a", 90), marked("b", 120)]
    right = [found("a", 30), found("b", 120, radius=7)]
    wrong = [found("b", 60), found("a", 200), found("a", 240)]
    ignored = [found("a", 200, 150), found("a", 90, faint=True), found("deleted class", 300)]
    evaluation = evaluate(image, marks, right + wrong + ignored, tmp_path)
    assert figures(evaluation) == pytest.approx(
        {
            "mean_f1": (1 / 3 + 2 / 3) / 2,
            "f1": 6 / 9,
            "recall": 3 / 4,
            "precision": 3 / 5,
            "f1_a": 1 / 3,
            "f1_b": 2 / 3,
            "count_error": 1 / 4,
            "panoptic_quality": (2 + 49 / 64) / 4.5,
        }
    )
    assert evaluation.tables[0].rows == [["a", "1", "1", "1"], ["b", "0", "1", "0"], ["Not marked", "2", "0", ""]]
    captions = [mistake.caption.removesuffix(" on slide 1") for mistake in evaluation.mistakes]
    assert captions == ["Took something unmarked for a"] * 2 + ["Missed a", "Took a for b"]
    assert all((tmp_path / mistake.picture).exists() for mistake in evaluation.mistakes)


def test_a_version_that_lacks_a_class_scores_nothing_for_it(image):
    evaluation = evaluate(image, [reviewed(0, 0, 400, 100), marked("a", 30), marked("b", 60)], [found("a", 30)])
    gate = evaluation.metrics[0]
    assert CellFinder().gate_value(np.array(list(gate.counts.values()))) == gate.value.estimate == 0.5


def test_an_object_whose_class_is_disputed_counts_for_detection_alone(image):
    marks = [reviewed(0, 0, 400, 100), marked("a", 30), marked("a", 60, tied=("a", "b"))]
    scores = figures(evaluate(image, marks, [found("a", 30), found("b", 60)]))
    assert (scores["mean_f1"], scores["f1"], scores["f1_b"]) == (1, 1, None)


def test_without_a_finished_view_it_says_that_false_findings_were_not_counted(image):
    evaluation = evaluate(image, [marked("a", 30)], [found("a", 30), found("a", 45)])
    assert (figures(evaluation)["recall"], figures(evaluation)["precision"]) == (1, None)
    assert "F1 flatters" in evaluation.caveats[0]


def test_a_class_of_whole_regions_is_not_scored_and_makes_no_finding_false(image):
    marks = [reviewed(0, 0, 100, 100), marked("a", 30), marked("a", 60), Mark("outline", "b", cell(500, radius=150))]
    scores = figures(evaluate(image, marks, [found("a", 30), found("a", 60), found("a", 500), found("a", 550)]))
    assert (scores["mean_f1"], scores["precision"]) == (1, 1)


def test_objects_along_a_large_slide_count_once_each(image):
    places = np.arange(10, 1590, 18.3)
    marks = [reviewed(0, 0, 1600, 200), *(marked("a", x) for x in places)]
    evaluation = evaluate(image, marks, [found("a", x + 4) for x in places])
    assert evaluation.tables[0].rows == [["a", str(len(places)), "0", "0"]]


def test_a_finished_view_without_objects_counts_false_findings(image):
    evaluation = evaluate(image, [reviewed(0, 0, 400, 100)], [found("a", 30)])
    assert (figures(evaluation)["mean_f1"], figures(evaluation)["precision"]) == (None, 0)
    json.dumps(evaluation.metrics[0].counts)
