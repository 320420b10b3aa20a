import pytest

from annotations.labels.answers import label_shape, label_slide
from annotations.shapes.editing import save_shape
from coverslip.jobs.queue import cancel
from tests.support.helpers import annotated_slide, draw, train, work
from training.rounds.automatic import start_due_rounds
from training.rounds.corrections import corrections_since_last_round
from training.rounds.lifecycle import start_round

BOX = (10, 10, 30, 30)


@pytest.fixture
def taught(project, cast):
    project.method = "darkness"
    project.save()
    return annotated_slide(project, cast.annotator, "taught")


def edit(revision, by, **changes):
    state = {"kind": revision.kind, "class_id": revision.shape_class_id, "geometry": revision.geometry} | changes
    return save_shape(slide=revision.slide, shape_id=revision.shape_id, base_version=revision.version, by=by, **state)


def test_an_object_is_one_correction_however_many_rows_its_label_takes(project, cast, taught):
    serum = project.classes.get(name="serum")
    changed, confirmed = (draw(taught, cast.annotator, name, BOX).shape for name in ("tinea", "serum"))
    start_round(project=project, by=None)
    for shape in (changed, confirmed):
        label_shape(shape=shape, shape_class=serum, by=cast.admin)
    label_slide(slide=taught, answer="positive", by=cast.admin)
    assert corrections_since_last_round(project) == 3


def test_shapes_that_are_as_they_were_are_no_corrections(project, cast, taught):
    old, other = (draw(taught, cast.annotator, "serum", box) for box in (BOX, (50, 50, 60, 60)))
    train(project)
    new = draw(taught, cast.annotator, "serum", BOX)
    deleted = edit(old, cast.annotator, deleted=True)
    moved = edit(other, cast.annotator, geometry=old.geometry)
    assert corrections_since_last_round(project) == 3
    edit(new, cast.annotator, deleted=True)
    edit(deleted, cast.annotator)
    edit(moved, cast.annotator, geometry=other.geometry)
    assert corrections_since_last_round(project) == 0


def test_labels_that_were_undone_are_no_corrections(project, cast, taught):
    serum = project.classes.get(name="serum")
    shapes = [draw(taught, cast.annotator, name, BOX).shape for name in ("tinea", "serum")]
    label_slide(slide=taught, answer="positive", by=cast.annotator)
    train(project)
    for shape in shapes:
        label_shape(shape=shape, shape_class=serum, by=cast.admin)
    for person in (cast.admin, cast.annotator):
        label_slide(slide=taught, answer="negative", by=person)
    assert corrections_since_last_round(project) == 4
    for shape in shapes:
        label_shape(shape=shape, shape_class=None, withdrawn=True, by=cast.admin)
    label_slide(slide=taught, answer="", by=cast.admin)
    label_slide(slide=taught, answer="positive", by=cast.annotator)
    assert corrections_since_last_round(project) == 0


def test_a_cancelled_round_keeps_the_count_but_does_not_start_again_by_itself(project, cast, taught):
    train(project)
    work()
    project.round_after = 2
    project.save()

    def correct_twice():
        for _ in range(2):
            draw(taught, cast.annotator, "serum", BOX)
        start_due_rounds()

    correct_twice()
    cancel(job=project.rounds.get(number=2).job, by=cast.admin)
    start_due_rounds()
    assert (corrections_since_last_round(project), project.rounds.count()) == (2, 2)
    correct_twice()
    assert (corrections_since_last_round(project), project.rounds.count()) == (0, 3)
