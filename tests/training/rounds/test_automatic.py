"""Rounds that start by themselves, and what keeps them from doing harm."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
import shapely

from annotations.labels.answers import label_slide
from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.interruptions import Postponed
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.jobs.waiting import wait_for
from tests.plugins import DarknessSegmenter
from tests.support.annotation_files import bring_in, feature, write
from tests.support.helpers import add_slide, annotated_slide, draw, named, picture, train, work
from tests.support.installation import DATABASE, Installation
from training import priorities
from training.rounds import automatic
from training.rounds.automatic import describe_next_round, start_due_rounds
from training.rounds.first_steps import first_steps
from training.rounds.lifecycle import start_round

BOX = (10, 10, 30, 30)


@pytest.fixture(autouse=True)
def starts_rounds(project, monkeypatch):
    project.method = "darkness"
    project.round_after = 2
    project.save()
    monkeypatch.setattr(automatic, "PAUSE_BEFORE_THE_FIRST", timedelta())


@pytest.fixture
def taught(project, cast):
    return annotated_slide(project, cast.annotator, "taught", "train")


def correct(slide, by, times):
    """Returns the number of the project's automatic rounds afterwards."""
    for _ in range(times):
        draw(slide, by, "serum", BOX)
    start_due_rounds()
    return slide.project.rounds.filter(automatic=True).count()


@pytest.mark.long
def test_a_new_project_starts_rounds_by_default(tmp_path):
    installation = Installation(tmp_path)
    del installation.environment["COVERSLIP_ROUND_AFTER"]
    installation.run("create-project", "new", "--template", "nail-histology")
    with closing(sqlite3.connect(installation.home / DATABASE)) as database:
        assert database.execute("select round_after from projects_project").fetchall() == [(5,)]


def test_the_first_round_follows_an_annotators_work_once_it_can_train_and_she_pauses(project, cast, monkeypatch):
    project.round_after = 50
    project.save()
    slide = add_slide(project, "first", picture(400, 300, [BOX]))
    draw(slide, cast.annotator, "tinea", BOX)
    start_due_rounds()
    assert not project.rounds.exists()
    assert describe_next_round(project).startswith("The first round starts by itself")

    monkeypatch.setattr(automatic, "PAUSE_BEFORE_THE_FIRST", timedelta(minutes=1))
    draw(slide, cast.annotator, None, (0, 0, 400, 300))
    start_due_rounds()
    assert not project.rounds.exists()
    Revision.objects.update(created_at=project.created_at - timedelta(minutes=2))
    start_due_rounds()
    work()
    assert list(project.versions.values_list("round__automatic", "promoted")) == [(True, False)]
    assert describe_next_round(project) == "The next round starts by itself after 50 more corrections."
    assert not first_steps(project).trained


def test_imports_start_no_round_so_a_script_trains_the_first_version(project, tmp_path):
    label_slide(slide=add_slide(project, "clean", picture(99, 99), split="train"), answer="negative", by=None)
    add_slide(project, "infected", picture(400, 300, [BOX]), split="train")
    outlines = [feature("tinea", shapely.box(x, 10, x + 20, 30)) for x in (10, 50, 90)]
    bring_in(project, write(tmp_path / "infected.geojson", *outlines))
    start_due_rounds()
    assert not project.rounds.exists()
    version = train(project)
    assert (version.number, version.promoted) == (1, True)


def test_an_automatic_round_neither_uses_nor_reserves_cases_that_were_only_imported(project, cast):
    for number in range(16):
        slide = add_slide(project, f"imported-{number}", picture(40 + number, 40))
        label_slide(slide=slide, answer="negative", by=None)
    annotated_slide(project, cast.annotator, "drawn")
    start_due_rounds()
    work()
    draft = project.versions.get()
    assert named(draft.card.learnt_from) == ["drawn"]
    assert "only imported" in draft.round.summary
    assert project.cases.filter(split="", split_fixed=False).count() == 16
    assert train(project).round.reserved == 3


def test_each_failed_round_doubles_the_corrections_that_the_next_one_takes(project, cast, taught, monkeypatch):
    def fail(*arguments):
        raise CoverslipError("The weights cannot be fetched.")

    monkeypatch.setattr(DarknessSegmenter, "fit", fail)
    counts = []
    for _ in range(8):
        counts.append(correct(taught, cast.annotator, 2))
        work()
    assert counts == [1, 2, 2, 3, 3, 3, 3, 4]


def test_no_round_starts_by_itself_until_a_standard_round_is_through(project, cast, taught, monkeypatch):
    standard = start_round(project=project, by=None)
    assert correct(taught, cast.annotator, 2) == 0
    run_until_trained(standard, monkeypatch)
    assert correct(taught, cast.annotator, 0) == 0
    work()
    assert project.versions.get().promoted
    assert correct(taught, cast.annotator, 0) == 1


def test_an_automatic_draft_does_not_keep_an_admins_quick_round_from_promotion(project, cast, taught, monkeypatch):
    quick = start_round(project=project, by=None, preset="quick")
    run_until_trained(quick, monkeypatch)
    Job.objects.filter(pk=quick.job_id).update(priority=priorities.IDLE)
    assert correct(taught, cast.annotator, 2) == 1
    work()
    assert list(project.versions.values_list("number", "promoted")) == [(2, False), (1, True)]


def test_predictions_get_their_turn_between_automatic_rounds(project, cast, taught):
    start_due_rounds()
    first = project.rounds.get()
    wait_for(first.job)
    Job.objects.filter(pk=first.job_id).update(created_at=project.created_at - timedelta(minutes=1))
    assert correct(taught, cast.annotator, 2) == 1
    work()
    assert correct(taught, cast.annotator, 0) == 2


def run_until_trained(round_, monkeypatch):
    """Its job goes back into the queue once the version is stored, as when an overlay is more urgent."""

    def postpone(run):
        raise Postponed

    with monkeypatch.context() as patch:
        patch.setattr(Run, "postpone_for_urgent_jobs", postpone)
        Run(claim(Job.objects.filter(pk=round_.job_id))).execute()
    assert round_.project.versions.get(round=round_).verdict == ""
