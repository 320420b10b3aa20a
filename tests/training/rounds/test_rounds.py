import pytest

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.jobs.queue import cancel, retry
from coverslip.projects.cases import set_splits
from coverslip.slides.details import update_slide_from_row
from coverslip.slides.manifest import ManifestRow
from tests.support.helpers import add_slide, annotated_slide, at_once, draw, named, picture, train, work
from training.rounds.lifecycle import start_round
from training.rounds.proposal import propose_round
from training.rounds.snapshots import build_dataset
from training.versions.promotion import promote


@pytest.fixture
def ready(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    return annotated_slide(project, cast.annotator, "judged", "validation")


def figures(version):
    return {metric["key"]: metric["value"]["estimate"] for metric in named(version.evaluation)["metrics"]}


def remedies(project):
    return [problem.remedy for problem in propose_round(project).problems]


def test_a_round_that_cannot_work_says_what_to_do_and_fixes_no_split(project, cast, slide):
    draw(slide, cast.annotator, "tinea", (10, 10, 40, 40), kind="box")
    assert remedies(project) == ["draw"]
    draw(slide, cast.annotator, "tinea", (10, 10, 40, 40))
    with pytest.raises(CoverslipError, match="mark it as fully annotated"):
        start_round(project=project, by=None)
    assert (remedies(project), project.cases.get().split_fixed, project.jobs.count()) == (["review"], False, 0)
    draw(slide, cast.annotator, None, (0, 0, 99, 99))
    assert remedies(project) == []
    annotated_slide(project, cast.annotator, "scaled", mpp=0.25)
    assert remedies(project) == ["scale"]
    assert "first.png" in named(propose_round(project).problems[0].message)


def test_the_figures_are_those_worked_by_hand(project, ready, cast):
    draw(ready, cast.annotator, "serum", (160, 90, 200, 140))
    version = train(project, seed=15)  # finds the 60 x 30 box 15 px too far right
    assert figures(version) == {"dice": 0.75, "precision": 0.75, "recall": 0.75}
    rows = {row[0]: row[1:] for row in named(version.evaluation)["tables"][0]["rows"]}
    assert rows["tinea"] == ["1,350 (75.0%)", "450 (25.0%)"]
    assert rows["serum"] == ["450 (22.5%)", "1,550 (77.5%)"]
    mistakes = [(each["caption"], each["x"]) for each in named(version.evaluation)["mistakes"]]
    assert mistakes == [("Took serum for tinea on judged.png", 167), ("Missed tinea on judged.png", 107)]


def test_calls_on_unannotated_pixels_are_not_scored(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    sparse = add_slide(
        project, "sparse", picture(400, 300, [(10, 10, 50, 50), (200, 200, 290, 290)]), split="validation"
    )
    draw(sparse, cast.annotator, "tinea", (10, 10, 50, 50))
    assert figures(train(project))["precision"] == 1


def test_the_gate_compares_with_the_best_promoted_so_far_and_the_admin_can_overrule(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    annotated_slide(project, cast.annotator, "judged", "validation", dark=[(50, 50, 300, 100)])
    versions = [train(project, seed=shift) for shift in (0, 2, 4)]  # Dice 1, 0.992 and 0.984
    assert [bool(version.promoted_at) for version in versions] == [True, True, False]
    assert "0.984 against 1.000 for version 1" in versions[2].verdict
    promote(version=versions[2], by=cast.admin)
    assert project.versions.get(promoted=True) == versions[2]
    assert Event.objects.filter(action="promoted version", actor=cast.admin).count() == 1


def test_when_validation_changes_the_old_version_is_scored_again(project, ready, cast):
    train(project)
    draw(ready, cast.annotator, "tinea", (300, 200, 360, 230))  # a hypha that no version can see
    second = train(project)
    assert (second.promoted, "0.667 against 0.667" in second.verdict) == (True, True)


def test_without_validation_only_the_first_version_is_promoted(project, cast):
    annotated_slide(project, cast.annotator, "only")
    first, second = train(project), train(project)
    assert (first.promoted, second.promoted) == (True, False)
    assert all("not validated" in version.verdict.lower() for version in (first, second))


def test_test_cases_reach_no_part_of_a_round(project, ready, cast):
    secret = annotated_slide(project, cast.annotator, "secret", "test")
    for slide in (secret, ready):
        label_slide(slide=slide, answer="positive", by=cast.annotator)
    version = train(project)
    assert secret.pk not in [entry.id for entry in version.round.snapshot.slides]
    assert (named(version.card.learnt_from), named(version.card.tuned_on)) == (["learnt"], ["judged"])
    assert "1 of 1 positive slide " in version.card.call_rule.explanation


def test_calibration_cases_set_the_threshold_too(project, ready, cast):
    sparse = add_slide(project, "sparse", picture(400, 300, [(10, 10, 20, 20)]), split="calibration")
    for slide in (sparse, ready):
        label_slide(slide=slide, answer="positive", by=cast.annotator)
    assert train(project).card.call_rule.threshold == pytest.approx(10 * 10 / 256**2, rel=0.05)


def test_a_used_case_keeps_its_split_even_if_its_slide_moves(project, ready, cast):
    unused = add_slide(project, "unused", picture(50, 50))
    train(project)
    with pytest.raises(CoverslipError, match="for good"):
        set_splits(project=project, cases=[unused.case_id, ready.case_id], split="test", by=cast.admin)
    assert project.cases.get(pk=unused.case_id).split == ""
    with pytest.raises(CoverslipError, match="but learnt is in train"):
        update_slide_from_row(slide=ready, row=ManifestRow(case="learnt"), by=cast.admin)
    moved = update_slide_from_row(slide=ready, row=ManifestRow(case="renamed"), by=cast.admin)
    assert (moved.case.split, moved.case.split_fixed) == ("validation", True)


def test_a_snapshot_is_not_changed_by_later_edits(project, cast, slide):
    outline = draw(slide, cast.annotator, "tinea", (10, 10, 40, 40))
    draw(slide, cast.annotator, None, (0, 0, 99, 99))
    started = start_round(project=project, by=None, method="darkness")
    state = {"kind": "outline", "class_id": outline.shape_class_id, "geometry": outline.geometry, "deleted": True}
    save_shape(slide=slide, shape_id=outline.shape_id, base_version=1, by=cast.annotator, **state)
    project.classes.filter(name="tinea").update(name="fungus")
    mark = build_dataset(started.snapshot, project).train[0].marks[0]
    assert (mark.name, to_geojson(mark.geometry)) == ("tinea", outline.geometry)


def test_pressing_start_twice_makes_one_round(project, ready):
    outcomes = at_once(*[lambda: start_round(project=project, by=None, method="darkness")] * 4)
    assert sorted(type(each).__name__ for each in outcomes) == ["Round"] + ["StillTraining"] * 3


def test_a_cancelled_round_can_be_tried_again(project, ready):
    started = start_round(project=project, by=None, method="darkness")
    cancel(job=started.job, by=None)
    work()
    assert not project.versions.exists()
    retry(job=started.job, by=None)
    work()
    assert project.versions.get().predictions.exclude(call="").count() == 2


def test_an_old_round_tried_again_never_replaces_a_later_version(project, ready):
    old = start_round(project=project, by=None, method="darkness")
    cancel(job=old.job, by=None)
    later = train(project)
    retry(job=old.job, by=None)
    work()
    assert (project.versions.count(), project.versions.get(promoted=True)) == (2, later)
