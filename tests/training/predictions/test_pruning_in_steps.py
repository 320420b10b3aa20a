import pytest

from tests.support.helpers import add_slide, annotated_slide, picture, train, work
from training.predictions import finding_rows, pruning
from training.predictions.models import Finding
from training.predictions.scheduling import request_overlay

BOXES = [(x, y, x + 20, y + 20) for x in range(100, 2000, 256) for y in (100, 300)]


@pytest.fixture
def crowded(project, cast, monkeypatch):
    """A slide whose findings fill four transactions, with a prediction that is no longer needed."""
    monkeypatch.setattr(finding_rows, "ROWS_AT_ONCE", 4)
    annotated_slide(project, cast.annotator, "teacher")
    slide = add_slide(project, "crowded", picture(2048, 400, BOXES))
    for _ in range(2):
        train(project, seed=0)
        work()
    monkeypatch.setattr(pruning, "_versions_to_keep", lambda slide: {2})
    return slide


def test_many_findings_go_in_steps_while_nothing_counts_them(crowded, monkeypatch, django_capture_on_commit_callbacks):
    old = crowded.predictions.get(version__number=1)
    steps = []

    def look():
        steps.append((old.findings.count(), crowded.predictions.finished().count()))

    monkeypatch.setattr(pruning, "let_others_write", look)
    with django_capture_on_commit_callbacks(execute=True):
        pruning.prune_overlays(crowded)
    assert steps == [(12, 1), (8, 1), (4, 1), (0, 1)]
    assert [prediction.version.number for prediction in crowded.predictions.all()] == [2]
    assert (Finding.objects.filter(prediction__slide=crowded).count(), old.folder.exists()) == (16, False)


def test_a_prediction_that_is_asked_for_while_it_goes_comes_back_whole(
    crowded, monkeypatch, django_capture_on_commit_callbacks
):
    old = crowded.predictions.get(version__number=1)

    def ask_for_it():
        monkeypatch.undo()
        request_overlay(old.version, crowded)

    monkeypatch.setattr(pruning, "let_others_write", ask_for_it)
    with django_capture_on_commit_callbacks(execute=True):
        pruning.prune_overlays(crowded)
    assert old.findings.count() == 12
    work()
    assert sorted(old.findings.values_list("x0", "y0")) == sorted(box[:2] for box in BOXES)
    assert crowded.predictions.finished().filter(pk=old.pk).exists()
