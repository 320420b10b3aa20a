import json
import uuid

import pytest
import shapely
from django.apps import apps
from django.db import connection

from annotations.approval.decisions import decide
from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.import_export.importer import start_annotation_import
from annotations.labels.answers import label_shape, label_slide
from annotations.notes.writing import Spot, add_note, add_reply
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.teamwork.models import Task
from coverslip.accounts.users import create_token
from coverslip.jobs.waiting import wait_for
from coverslip.projects.members import invite
from coverslip.slides.models import SlideMatch
from coverslip.slides.prediction_exposure import record_exposure
from studies.design.cases import add_cases
from studies.design.links import issue_link
from studies.design.stages import close_study
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, train, work
from tests.support.studies import draft, labelled_slides, opened, vote
from tests.support.training.evaluations import add_test_slide, evaluated
from training.evaluation.cross_validation import start_cross_validation
from training.gallery.models import GalleryObject
from training.predictions.models import Finding
from training.predictions.scheduling import request_overlay
from training.review.answers import answer_review_items
from training.review.models import ReviewItem


@pytest.fixture
def telling_ids(home):
    """Each table counts from another multiple of ten million, so that an id can be recognised anywhere."""
    models = [each for each in apps.get_models(include_auto_created=True) if each._meta.auto_field]

    def count_from(step):
        with connection.cursor() as cursor:
            for index, table in enumerate((each._meta.db_table for each in models), 1):
                if connection.vendor == "sqlite":
                    cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                    cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, index * step + 1])
                else:
                    cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, index * step + 1])

    count_from(10**7)
    yield
    count_from(0)


@pytest.fixture
def small(project, cast):
    """A slide to learn from, one to validate on, and a version."""
    for split in ("train", "validation"):
        annotated_slide(project, cast.annotator, split, split)
    train(project, seed=9)
    work()
    return project


@pytest.fixture
def busy(telling_ids, small, cast, trainee, tmp_path):
    """A project with a row in every table, and something in every place where JSON holds ids."""
    project, tinea = small, class_id(small, "tinea")
    slide = annotated_slide(project, cast.annotator, "disputed", "train")
    shape = draw(slide, cast.annotator, "tinea", (10, 10, 40, 40)).shape
    label_shape(shape=shape, shape_class=project.classes.get(name="serum"), by=cast.admin)
    label_slide(slide=slide, answer="positive", by=cast.annotator, request_id=uuid.uuid4())
    handed_in = [{"id": draw(slide, trainee, "serum", (300, 10, 340, 40)).shape_id, "version": 1}]
    label_slide(slide=slide, answer="negative", by=trainee)
    his_label = [{"id": slide.labels.get(author=trainee).pk}]
    decide(
        project=project, decision="return", remark="As in train.png", shapes=handed_in, labels=his_label, by=cast.admin
    )
    feature = {
        "type": "Feature",
        "geometry": to_geojson(shapely.box(200, 200, 220, 220)),
        "properties": {"name": "serum"},
    }
    (path := tmp_path / "disputed.geojson").write_text(json.dumps(feature))
    for _ in range(2):  # the second repeats the shape
        wait_for(start_annotation_import(project=project, paths=[str(path)], by=cast.admin))
    record_exposure(cast.annotator, [slide.pk])
    slide.case_details.create(title="Age", value="61", private=False)
    Task.objects.create(slide=slide, owner=cast.annotator, finished_at=slide.created_at)
    pin = Spot(x=20, y=20, resolution=1, shape=shape.pk)
    asked = add_note(subject=slide, note_id=uuid.uuid4(), text="@admin As in train.png?", by=cast.annotator, spot=pin)
    add_reply(thread=asked.note, note_id=uuid.uuid4(), text="No, as in validation.png.", by=cast.admin)
    add_slide(project, "untouched", picture(400, 300, [(50, 50, 120, 90)]), split="train")
    tests = labelled_slides(project, "pn")
    SlideMatch.objects.create(first=slide, second=tests[0], points=[[[10, 20], [30, 40]]])

    first, second = project.versions.get(), train(project)
    project.rounds.filter(version=second).update(earlier=first)
    tried = start_cross_validation(project=project, by=cast.admin, method="darkness", folds=2)
    work()
    request_overlay(second, add_test_slide(project, cast.annotator, "scored", missed=True, lab="Bonn"))
    work()  # or the evaluation would leave a scan that belongs to no row, which backups leave out
    add_slide(project, "unscored", picture(64, 64), split="test")
    evaluated(project, version=second.number)
    guess = {"answer": "positive", "scores": {"positive": 0.9}}
    project.cross_validations.filter(pk=tried.pk).update(
        guesses={f"slide-{slide.pk}": guess, f"shape-{shape.pk}": guess}
    )
    slide.predictions.update(named={str(shape.pk): [tinea, 0.8]})
    GalleryObject.objects.create(slide=slide, shape=shape, version=2, edits=1, shape_class_id=tinea, sureness=0.8)
    spot = ReviewItem.objects.filter(slide__name="untouched.png", kind="finding").first()
    ReviewItem.objects.filter(pk=spot.pk).update(holder=cast.annotator, held_at=second.created_at)
    answer_review_items(project=project, spots=[spot.pk], answer="accept", by=cast.annotator)

    closed = opened(project, tests, ["A", "B"], version=second, whole_cases=True)
    vote(closed, "A", "pn")
    vote(closed, "B", "pp")
    close_study(study=closed, by=None)
    ongoing = opened(project, tests, [cast.reader, "Outside"], version=None)
    vote(ongoing, cast.reader, "p-")
    issue_link(reader=ongoing.readers.last(), by=None)
    finding = Finding.objects.filter(prediction__version=second, prediction__slide=tests[0], faint=False).get()
    add_cases(study=draft(project, unit="findings", version=second), sources=[f"finding-{finding.pk}"], by=None)
    add_cases(study=draft(project, unit="shapes"), sources=[f"shape-{shape.pk}"], by=None)

    people = [cast.admin, cast.annotator]
    blind = draft_assignment(
        project=project, name="Blind", people=[each.pk for each in people], classes=[tinea], by=cast.admin
    )
    assign_slides(assignment=blind, slides=[slide.pk], by=cast.admin)
    open_assignment(assignment=blind, by=cast.admin)
    for layer, side in zip(Layer.objects.all(), (30, 60), strict=True):
        outline = {"kind": "outline", "geometry": to_geojson(shapely.box(0, 0, side, side)), "class_id": tinea}
        save_shape(slide=slide, layer=layer, shape_id=uuid.uuid4(), base_version=0, by=layer.user, **outline)
    Layer.objects.update(finished=True)
    close_assignment(assignment=blind, by=cast.admin)
    work()
    invite(project=project, role="admin", by=None)
    create_token(user=cast.admin, name="Script")
    return project
