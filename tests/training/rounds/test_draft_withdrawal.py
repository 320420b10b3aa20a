"""A round that is being judged says so, and leaves no draft behind if it stops there."""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.db import connection

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel, retry
from coverslip.jobs.runner import Run
from coverslip_ops.erasure.eraser import erase
from coverslip_site.cli import training as commands
from studies.design.drafts import create_study
from tests.plugins import DarknessSegmenter
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from tests.support.training.cohorts import diagnosed
from training.gallery.models import GalleryObject
from training.predictions.jobs import PREDICT_SLIDE
from training.predictions.scheduling import shown_predictions
from training.review.models import ReviewItem
from training.rounds.automatic import start_due_rounds
from training.rounds.corrections import corrections_since_last_round
from training.rounds.lifecycle import start_round


@pytest.fixture
def first(project, cast):
    """A promoted version, since which a case has been labelled."""
    project.method = "darkness"
    project.save()
    annotated_slide(project, cast.annotator, "taught", "train")
    label_slide(slide=annotated_slide(project, cast.annotator, "judged", "validation"), answer="positive", by=None)
    add_slide(project, "open", picture(400, 300, [(100, 100, 160, 130)]), split="train")
    version = train(project)
    work()
    diagnosed(project, "new", "negative")
    return version


def until_calibrating(project):
    """A quick round that has been measured and whose overlays are made. Its job waits to calibrate."""
    started = start_round(project=project, by=None, preset="quick")
    Run(claim(Job.objects.filter(pk=started.job_id)), Job.objects.all()).execute()
    while job := claim(Job.objects.filter(kind=PREDICT_SLIDE.name)):
        Run(job).execute()
    return started


def settle():
    start_due_rounds()
    work()


def test_a_round_that_is_being_judged_shows_where_it_is(project, cast, first, signed_in):
    started, client = until_calibrating(project), signed_in(cast.admin)
    own, overview = (
        client.get(address).text for address in (f"/rounds/{started.pk}/", f"/projects/{project.pk}/rounds/")
    )
    assert "Dice" in own
    assert "not been measured" not in own
    for page in (own, overview):
        assert "<progress" in page
        assert "It is trained and measured. The last step" in page


def test_a_round_cancelled_there_leaves_everything_as_it_was(project, cast, first, signed_in):
    asked_before = sorted(ReviewItem.objects.values_list("slide", "kind", "version"))
    started, client = until_calibrating(project), signed_in(cast.admin)
    assert (project.cases.get(name="new").split_fixed, ReviewItem.objects.filter(version=first).count()) == (True, 0)
    cancel(job=started.job, by=cast.admin)
    assert "the version before it is coming back" in client.get(f"/projects/{project.pk}/gallery/").text
    settle()

    assert list(project.versions.all()) == [first]
    assert {shown_predictions(slide)[0].version for slide in project.slides.all()} == {first}
    assert sorted(ReviewItem.objects.values_list("slide", "kind", "version")) == asked_before != []
    assert list(project.cases.filter(split_fixed=True).values_list("name", flat=True)) == ["judged", "taught"]
    assert (project.cases.get(name="new").split, corrections_since_last_round(project)) == ("", 1)
    assert "Version 1; 1 correction since" in client.get(f"/projects/{project.pk}/gallery/").text
    assert "was cancelled, and left no model" in client.get(f"/rounds/{started.pk}/").text


def test_the_gallery_gets_the_answers_of_the_version_before_again(project, cast, first, monkeypatch):
    for module in ("model_objects", "samples"):
        monkeypatch.setattr(f"training.gallery.{module}.get_method", lambda name: SimpleNamespace(names_objects=True))
    started = until_calibrating(project)
    assert list(GalleryObject.objects.values_list("version", "current")) == [(2, True)]
    cancel(job=started.job, by=cast.admin)
    settle()
    assert list(GalleryObject.objects.values_list("version", "current")) == [(1, True)]


@pytest.mark.long
def test_trying_it_again_does_not_train_again(project, cast, first, monkeypatch):
    started = until_calibrating(project)
    cancel(job=started.job, by=cast.admin)
    settle()
    monkeypatch.setattr(DarknessSegmenter, "fit", lambda *_: 1 / 0)
    retry(job=started.job, by=cast.admin)
    work()
    assert project.versions.get(promoted=True).number == 2
    assert project.cases.get(name="new").split_fixed
    assert set(project.jobs.values_list("state", flat=True)) == {"done"}


def test_the_next_round_does_not_go_on_from_a_stopped_rounds_draft(project, cast, first, monkeypatch):
    plan = DarknessSegmenter.plan
    monkeypatch.setattr(DarknessSegmenter, "plan", lambda *given: replace(plan(*given), continues=True))
    cancel(job=until_calibrating(project).job, by=cast.admin)
    assert start_round(project=project, by=None).earlier == first


@pytest.mark.parametrize("use", ["round", "study", "erasure", "first release"])
def test_a_draft_that_something_rests_on_stays_and_says_so(project, cast, first, monkeypatch, use):
    started = until_calibrating(project)
    draft = project.versions.get(number=2)
    if use == "round":
        plan = DarknessSegmenter.plan
        monkeypatch.setattr(DarknessSegmenter, "plan", lambda *given: replace(plan(*given), continues=True))
        draw(project.slides.get(name="taught.png"), cast.annotator, "serum", (10, 10, 30, 30))
        start_round(project=project, by=None)
    elif use == "study":
        create_study(project=project, name="Panel", by=cast.admin, design="panel")
        project.studies.update(version=draft)
    elif use == "erasure":
        erase(subject=project.cases.get(name="new"), by=cast.admin)
    cancel(job=started.job, by=cast.admin)
    if use == "first release":
        migration = import_module("training.migrations.0010_free_unused_cases")
        migration.keep_drafts(apps, SimpleNamespace(connection=connection))
    start_due_rounds()
    draft.refresh_from_db()
    assert "stopped before it was through the gate" in draft.verdict


def test_the_command_says_which_round_failed_and_leaves_no_draft(project, first, monkeypatch):
    def evaluate(*_):
        raise CoverslipError("A scan has vanished.")

    monkeypatch.setattr("coverslip_site.cli.base.interrupt_on_signals", lambda: None)
    monkeypatch.setattr(DarknessSegmenter, "evaluate", evaluate)
    start_round(project=project, by=None)
    result = CliRunner().invoke(commands.train, [project.name])
    assert result.exit_code == 1
    assert "Round 2 failed. A scan has vanished." in result.stderr
    assert "Error: Round 3 failed. A scan has vanished." in result.stderr
    assert list(project.versions.all()) == [first]
