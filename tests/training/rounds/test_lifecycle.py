from dataclasses import replace

import pytest

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel
from coverslip.jobs.runner import Run
from tests.plugins import DarknessSegmenter
from tests.support.helpers import add_slide, annotated_slide, draw, named, picture, train, work
from training.predictions.scheduling import record_presence, shown_predictions
from training.rounds.automatic import start_due_rounds
from training.rounds.lifecycle import request_round, start_round
from training.rounds.proposal import propose_round
from training.versions.promotion import promote


@pytest.fixture
def taught(project, cast):
    project.method = "darkness"
    project.save()
    return annotated_slide(project, cast.annotator, "taught", "train")


@pytest.fixture
def fitted(monkeypatch):
    """Makes the darkness method continue from earlier versions, and collects the data that it is given."""
    given, plan = [], DarknessSegmenter.plan
    monkeypatch.setattr(
        DarknessSegmenter, "plan", lambda self, data, ask: replace(plan(self, data, ask), continues=bool(ask.earlier))
    )
    monkeypatch.setattr(DarknessSegmenter, "fit", lambda self, data, *_: given.append(data))
    return given


def presets(project):
    return list(project.rounds.order_by("number").values_list("preset", flat=True))


def test_requests_during_a_round_merge_into_one_that_sees_the_latest_corrections(project, taught, cast):
    first = request_round(project=project, by=cast.admin, preset="quick")
    for preset in ("quick", "standard", "quick"):
        assert request_round(project=project, by=cast.admin, preset=preset) == first
    late = draw(taught, cast.annotator, "serum", (10, 10, 30, 30))
    work()
    assert presets(project) == ["quick", "standard"]
    assert late.pk in project.rounds.first().snapshot.slides[0].revisions


def test_a_double_click_makes_one_round_and_a_bad_request_is_refused_at_once(project, taught, cast):
    for _ in range(2):
        request_round(project=project, by=cast.admin, preset="quick")
    with pytest.raises(CoverslipError, match="no method"):
        request_round(project=project, by=cast.admin, method="magic")
    work()
    assert presets(project) == ["quick"]


@pytest.mark.parametrize(
    "asked", [{"minutes": 2.0}, {"method": ""}, {"options": {}}, {"seed": 3, "method": "darkness"}]
)
def test_a_repeated_request_announces_no_second_round(project, taught, cast, asked):
    first, second = (request_round(project=project, by=cast.admin, **asked) for _ in range(2))
    first.refresh_from_db()
    assert (second, first.followed_by) == (first, None)
    work()
    assert presets(project) == ["standard"]


def test_a_request_with_other_minutes_or_after_a_correction_is_no_repeat(project, taught, cast):
    request_round(project=project, by=cast.admin, minutes=2)
    assert request_round(project=project, by=cast.admin, minutes=3).followed_by["minutes"] == 3
    work()
    request_round(project=project, by=cast.admin, minutes=3)
    draw(taught, cast.annotator, "serum", (10, 10, 30, 30))
    request_round(project=project, by=cast.admin, minutes=3)
    work()
    assert list(project.rounds.order_by("number").values_list("minutes", flat=True)) == [2, 3, 3, 3]


def test_a_project_starts_rounds_itself_after_enough_corrections_that_it_could_learn_from(project, taught, cast):
    held_out = [add_slide(project, split, picture(99, 99), split=split) for split in ("validation", "test")]
    train(project)

    def correct(slide, times):
        for _ in range(times):
            draw(slide, cast.annotator, "serum", (10, 10, 30, 30))
        start_due_rounds()
        return project.rounds.filter(automatic=True).count()

    assert correct(taught, 2) == 0
    project.round_after = 3
    project.save()
    assert [correct(slide, 3) for slide in held_out] == [0, 0]
    assert [correct(taught, times) for times in (1, 3, 3)] == [1, 1, 1]
    work()
    assert [correct(taught, 0), work(), correct(taught, 2)] == [2, None, 2]
    assert project.versions.get(promoted=True).number == 1


def test_a_continued_round_is_told_what_changed_and_inherits_the_cases_seen(project, taught, cast, fitted):
    gone = add_slide(project, "gone", picture(99, 99), split="train")
    label_slide(slide=gone, answer="negative", by=cast.annotator)
    first = train(project)
    label_slide(slide=gone, answer="", by=cast.annotator)
    draw(taught, cast.annotator, "serum", (10, 10, 30, 30))
    second = train(project)
    [example] = fitted[1].train
    assert [change.bounds for change in example.load_changes()] == [(10, 10, 30, 30)]
    assert (fitted[0].earlier, fitted[1].earlier) == (None, first.folder / "segmenter")
    assert (named(second.card.learnt_from), second.seen_cases) == (["gone", "taught"], {gone.case_id, taught.case_id})


def test_rounds_go_on_from_the_newest_version_unless_the_admin_went_back_or_targets_changed(
    project, taught, cast, fitted
):
    first, second = train(project), train(project)
    assert train(project).round.earlier == second
    promote(version=first, by=cast.admin)
    assert train(project).round.earlier == first
    project.classes.filter(name="serum").update(is_target=True)
    assert train(project).round.earlier is None


def test_a_slide_opened_during_training_gets_its_overlay_before_training_ends(project, taught, cast, monkeypatch):
    train(project)
    seen = []

    def fit(self, data, plan, folder, report):
        record_presence(slide=taught, user=cast.annotator, x=0, y=0)
        report(0.5)
        seen.append(shown_predictions(taught)[0].version.number)

    monkeypatch.setattr(DarknessSegmenter, "fit", fit)
    monkeypatch.setattr("coverslip.jobs.runner.REPORT_EVERY_SECONDS", 0)
    start_round(project=project, by=None)
    Run(claim(Job.objects.all()), Job.objects.all()).execute()
    assert seen == [1]


def test_a_request_outlives_the_round_that_it_was_to_follow(project, taught, cast):
    slow = request_round(project=project, by=cast.admin, preset="standard")
    request_round(project=project, by=cast.admin, preset="quick")
    cancel(job=slow.job, by=cast.admin)
    for _ in range(2):
        start_due_rounds()
    assert presets(project) == ["standard", "quick"]


def test_a_rollback_during_a_round_holds_for_the_next(project, taught, cast, fitted):
    first, _ = train(project), train(project)
    start_round(project=project, by=None)
    promote(version=first, by=cast.admin)
    work()
    assert train(project).round.earlier == first


def test_quick_rounds_calibrate_after_all_other_work_and_only_to_be_promoted(project, taught, cast):
    judged = annotated_slide(project, cast.annotator, "judged", "validation")
    label_slide(slide=judged, answer="positive", by=cast.annotator)
    rounds = []
    for shift in (0, 0, 30):
        rounds.append(start_round(project=project, by=None, preset="quick", seed=shift))
        Run(claim(Job.objects.all()), Job.objects.all()).execute()
        assert not project.versions.get(round=rounds[-1]).has_call_rule
        if len(rounds) > 1:
            work()
    versions = project.versions.order_by("number")
    assert [(each.promoted, each.has_call_rule) for each in versions] == [(False, False), (True, True), (False, False)]
    assert [each.verdict.split()[:2] for each in versions] == [["A", "draft."], ["Promoted", "as"], ["Held", "as"]]


def test_a_rollback_while_a_round_is_planned_holds_for_it(project, taught, cast, fitted, monkeypatch):
    first, _ = train(project), train(project)

    def planning(*arguments, **options):
        monkeypatch.setattr("training.rounds.lifecycle.propose_round", propose_round)
        proposal = propose_round(*arguments, **options)
        promote(version=first, by=cast.admin)
        return proposal

    monkeypatch.setattr("training.rounds.lifecycle.propose_round", planning)
    assert start_round(project=project, by=None).earlier == first
