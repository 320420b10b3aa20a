from dataclasses import replace

import pytest
from django.core.management import call_command

from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.queue import cancel, retry
from coverslip.projects.cases import set_splits, update_case
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.catalog.corrections import join_cases
from coverslip_ops.erasure.eraser import remove_slide
from tests.plugins import DarknessSegmenter
from tests.support.helpers import annotated_slide, named, train, work
from tests.support.training.cohorts import diagnosed, kinds, outlined, thirty_cases
from training.rounds.lifecycle import start_round
from training.rounds.snapshots import take_snapshot


@pytest.fixture
def cohort(project, cast):
    thirty_cases(project, cast.annotator)


def locked(project):
    return project.cases.filter(split_fixed=True)


def case_in(started, split):
    return started.project.cases.get(pk=next(row.case_id for row in started.snapshot.slides if row.split == split))


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_round_without_a_version_locks_nothing_and_deals_nothing(project, cast, cohort, monkeypatch, ending):
    started = start_round(project=project, by=None)
    if ending == "cancelled":
        cancel(job=started.job, by=cast.admin)
    monkeypatch.setattr(DarknessSegmenter, "fit", lambda *_: 1 / 0)
    work()
    started.job.refresh_from_db()
    assert (started.job.state, locked(project).count()) == (ending, 0)
    assert set(project.cases.values_list("split", flat=True)) == {"", "test"}


def test_a_version_locks_and_names_only_the_cases_that_it_learnt_from_or_was_tuned_on(project, cohort, cast, signed_in):
    page = signed_in(cast.admin).get(f"/projects/{project.pk}/rounds/").text
    version = train(project)
    learnt, tuned = (locked(project).filter(split=split) for split in ("train", "validation"))
    assert set(kinds(learnt)) == {"outlined", "negative"}
    assert set(kinds(tuned)) == {"outlined", "negative", "positive"}
    assert set(kinds(project.cases.filter(split="", split_fixed=False))) == {"positive"}
    assert named(version.card.learnt_from) == sorted(case.name for case in learnt)
    assert named(version.card.tuned_on) == sorted(case.name for case in tuned)
    assert version.seen_cases == {case.pk for case in locked(project)}
    assert set(version.card.seen_slides) == {case.slides.get().pk for case in locked(project)}
    assert version.round.summary in page


def test_a_round_says_what_it_learns_from_and_what_it_leaves_out(project, cast):
    for name, split in (("a", "train"), ("b", "train"), ("c", "validation")):
        outlined(project, cast.annotator, name, split=split)
    diagnosed(project, "d", "negative", split="train")
    for name, split in (("e", "train"), ("f", "train"), ("g", "calibration")):
        diagnosed(project, name, "positive", split=split)
    assert start_round(project=project, by=None, method="darkness").summary == (
        "It learns from 3 cases: 4 shapes on 2 slides, and 1 slide without shapes, labelled negative. "
        "It is validated on 1 case: 2 shapes on 1 slide. "
        "It sets its threshold for calls on 1 case: 1 slide without shapes, labelled positive. "
        "It leaves out 2 slides on which nothing is drawn that it can learn from."
    )


def test_a_slide_is_not_removed_from_under_a_round(project, cast):
    outlined(project, cast.annotator, "taught")
    slide = diagnosed(project, "negative", "negative")
    start_round(project=project, by=None, method="darkness")
    with pytest.raises(CoverslipError, match="Cancel it first"):
        remove_slide(slide=slide, by=cast.admin)


def test_a_method_that_learns_from_labels_locks_the_positive_cases_too(project):
    for label in ("positive", "negative"):
        diagnosed(project, label, label)
    assert named(train(project, "brightness").card.learnt_from) == ["negative", "positive"]
    assert locked(project).count() == 2


def to_test(started, by):
    update_case(case=case_in(started, "train"), by=by, split="test")


def to_validation(started, by):
    update_case(case=case_in(started, "train"), by=by, split="validation")


def tuned_on_to_test(started, by):
    update_case(case=case_in(started, "validation"), by=by, split="test")


def joined_across_splits(started, by):
    join_cases(
        project=started.project, case_ids=[case_in(started, split).pk for split in ("train", "validation")], by=by
    )


def slide_into_a_test_case(started, by):
    test_case = started.project.cases.filter(split="test").first()
    update_slide_from_row(slide=case_in(started, "train").slides.get(), row=ManifestRow(case=test_case.name), by=by)


@pytest.mark.parametrize(
    ("change", "while_training"),
    [(to_test, False)]
    + [
        (change, True)
        for change in (to_test, to_validation, tuned_on_to_test, joined_across_splits, slide_into_a_test_case)
    ],
)
def test_a_round_whose_cases_have_moved_makes_no_version(project, cast, cohort, monkeypatch, change, while_training):
    started, fitted = start_round(project=project, by=None), []

    def fit(*_):
        fitted.append(True)
        change(started, cast.admin)

    monkeypatch.setattr(DarknessSegmenter, "fit", fit)
    if not while_training:
        change(started, cast.admin)
    work()
    started.job.refresh_from_db()
    assert "has been moved to another split" in started.job.cause
    assert (bool(fitted), project.versions.count(), locked(project).count()) == (while_training, 0, 0)


def test_a_long_training_stops_soon_after_its_case_has_moved(project, cast, cohort, monkeypatch):
    started, finished = start_round(project=project, by=None), []

    def fit(self, data, plan, folder, report):
        to_test(started, cast.admin)
        report(0.1)
        finished.append(True)

    monkeypatch.setattr("training.rounds.runner.CHECK_SPLITS_SECONDS", 0)
    monkeypatch.setattr(DarknessSegmenter, "fit", fit)
    work()
    assert (finished, project.versions.count()) == ([], 0)


def test_a_cancelled_round_cannot_be_tried_again_on_what_has_become_a_test_case(project, cast, cohort):
    started = start_round(project=project, by=None)
    cancel(job=started.job, by=cast.admin)
    to_test(started, cast.admin)
    retry(job=started.job, by=cast.admin)
    work()
    assert not project.versions.exists()


@pytest.mark.long
def test_harmless_changes_during_a_round_keep_it_and_the_lock_follows_the_slide(project, cast, cohort, signed_in):
    started = start_round(project=project, by=None)
    page = signed_in(cast.admin).get(f"/projects/{project.pk}/cases/").text
    assert page.count("(in the round)") == len(started.snapshot.slides)
    slide, asked_about = case_in(started, "train").slides.get(), case_in(started, "validation")
    update_slide_from_row(slide=slide, row=ManifestRow(case="renamed"), by=cast.admin)
    update_case(case=asked_about, by=cast.admin, split="train")
    work()
    assert locked(project).get(name="renamed").split == locked(project).get(pk=asked_about.pk).split == "train"
    with pytest.raises(CoverslipError, match="for good"):
        set_splits(project=project, cases=[asked_about.pk], split="test", by=cast.admin)


def cancelled_as_in_the_first_release(project):
    """It took every labelled slide, and locked their cases at once."""
    project.reserves_test_cases = False
    project.save()
    started = start_round(project=project, by=None, method="darkness")
    started.snapshot = take_snapshot(project)
    started.save()
    for entry in started.snapshot.slides:
        project.cases.filter(pk=entry.case_id).update(split=entry.split, split_fixed=True)
    cancel(job=started.job, by=None)
    return started


def upgrade():
    call_command("migrate", "training", "0009", verbosity=0)
    call_command("migrate", verbosity=0)


@pytest.mark.long
def test_upgrading_frees_the_cases_that_only_a_cancelled_round_had_locked(project, cast):
    taught = annotated_slide(project, cast.annotator, "taught")
    train(project)
    update_slide_from_row(slide=taught, row=ManifestRow(case="moved"), by=cast.admin)
    diagnosed(project, "dealt", "negative")
    diagnosed(project, "given", "negative", split="validation")
    cancelled_as_in_the_first_release(project)
    upgrade()
    assert list(project.cases.values_list("name", "split", "split_fixed")) == [
        ("dealt", "", False),
        ("given", "validation", False),
        ("moved", "train", True),
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("doubt", "left"), [("under way", ("train", True)), ("erased", ("train", True)), ("archive", ("train", False))]
)
def test_upgrading_changes_nothing_that_it_cannot_prove(project, cast, doubt, left):
    annotated_slide(project, cast.annotator, "taught")
    version = train(project)
    case = diagnosed(project, "dealt", "negative").case
    started = cancelled_as_in_the_first_release(project)
    if doubt == "under way":
        retry(job=started.job, by=None)
    elif doubt == "erased":
        project.versions.update(card=replace(version.card, erased=["It learnt from slide no. 9, which was erased."]))
    else:
        record_event(None, "imported project", project)
    upgrade()
    case.refresh_from_db()
    assert (case.split, case.split_fixed) == left


@pytest.mark.long
def test_an_old_round_that_is_tried_again_locks_only_what_it_uses(project, cast):
    annotated_slide(project, cast.annotator, "taught")
    diagnosed(project, "positive", "positive")
    started = cancelled_as_in_the_first_release(project)
    upgrade()
    retry(job=started.job, by=None)
    work()
    assert [case.name for case in locked(project)] == named(project.versions.get().card.learnt_from) == ["taught"]
