import pytest
from django.db import transaction

from annotations.labels.answers import label_slide
from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from coverslip.slides.models import Embargo
from tests.support.helpers import annotated_slide, class_id, named, train, work
from training.predictions import pruning
from training.predictions.models import prediction_folder
from training.predictions.pruning import prune_overlays
from training.predictions.scheduling import pin_predictions
from training.rounds.lifecycle import start_round
from training.versions.paired_comparison import Comparison
from training.versions.promotion import promote


def validation_cases(project, by, widths):
    """A version that is `seed` pixels off has a Dice of 1 - seed / width on each."""
    annotated_slide(project, by, "learnt", "train")
    return [
        annotated_slide(project, by, f"case {index}", "validation", dark=[(95, 50, 95 + width, 60)])
        for index, width in enumerate(widths)
    ]


@pytest.mark.long
def test_from_ten_cases_on_the_gate_goes_by_a_paired_interval(project, cast, signed_in):
    # The cases differ far more than the versions do, so only a paired interval can be this narrow.
    validation_cases(project, cast.annotator, range(100, 200, 10))
    first, close, worse = (train(project, seed=shift) for shift in (40, 42, 52))
    [comparison] = close.gate["comparisons"]
    assert comparison["after"] - comparison["before"] == pytest.approx(-2 / 145)
    assert -0.017 < comparison["low"] < -2 / 145 < comparison["high"] < -0.011
    assert (first.promoted, close.promoted, worse.promoted) == (True, True, False)
    assert (worse.gate["outcome"], worse.verdict[:14]) == ("worse", "Held as worse:")
    [comparison] = worse.gate["comparisons"]
    assert (comparison["rival"], named(comparison["worse"][0])) == (
        2,
        {"case": "case 0", "before": 0.58, "after": 0.48},
    )
    page = f"/rounds/{worse.round_id}/"
    assert b"Cases that got worse" in signed_in(cast.annotator).get(page).content

    project.gate_margin = 0.1
    project.save()
    assert train(project, seed=52).promoted


@pytest.mark.parametrize(
    ("low", "high", "outcome"), [(-0.019, -0.001, "passed"), (-0.02, 0.05, "inconclusive"), (-0.05, -0.001, "worse")]
)
def test_the_lower_end_decides(low, high, outcome):
    assert Comparison("Dice", 1, 0.8, 0.8, 20, 0.02, [], low, high).outcome == outcome


def test_a_version_for_other_targets_is_left_to_the_admin_however_well_it_scores(project, cast):
    validation_cases(project, cast.annotator, [300])
    train(project)
    Revision.objects.filter(kind="outline").update(shape_class=class_id(project, "serum"))
    project.classes.update(is_target=False)
    project.classes.filter(name="serum").update(is_target=True)
    other = train(project)
    assert (other.promoted, "other classes" in other.verdict) == (False, True)


@pytest.mark.long
def test_rolling_back_brings_the_old_calls_back_even_after_they_were_pruned(project, cast):
    [slide] = validation_cases(project, cast.annotator, [300])
    versions = []
    for _ in range(4):
        versions.append(train(project))
        work()
    assert sorted(slide.predictions.values_list("version__number", flat=True)) == [3, 4]
    promote(version=versions[0], by=cast.admin)
    work()
    assert slide.predictions.get(version__promoted=True).version == versions[0]


@pytest.mark.long
def test_old_overlays_are_pruned_but_never_those_of_a_study(project, cast, signed_in):
    [slide] = validation_cases(project, cast.annotator, [300])
    for shift in (0, 50, 60, 70, 80, 90):
        version = train(project, seed=shift)
        if shift == 50:
            pin_predictions(version, [slide])
        else:
            work()
    left = list(slide.predictions.order_by("version__number"))
    assert [each.version.number for each in left] == [1, 2, 5, 6]
    assert sorted(left[0].folder.parent.iterdir()) == [each.folder for each in left]

    client, url = signed_in(cast.annotator), f"/api/slides/{slide.pk}/predictions/"
    assert client.post(url, {"version": 3}).status_code == 204
    work()
    assert client.post(url, {"version": 3}).json()["call"] == "positive"


def test_pruning_spares_the_files_if_it_is_rolled_back_or_they_are_wanted_again(project, cast, monkeypatch):
    slide = annotated_slide(project, cast.annotator, "learnt", "train")
    for _ in range(2):
        train(project)
        work()
    old = slide.predictions.get(version__number=1)
    monkeypatch.setattr(pruning, "NEWEST_KEPT", 0)
    monkeypatch.setattr(pruning, "PROMOTED_KEPT", 0)
    with transaction.atomic():
        prune_overlays(slide)
        assert not slide.predictions.filter(pk=old.pk).exists()
        transaction.set_rollback(True)
    assert old.folder.exists()
    with transaction.atomic():
        prune_overlays(slide)
        pin_predictions(old.version, [slide])
    assert old.folder.exists()


def test_an_overlay_that_failed_is_not_asked_for_over_and_over(project, cast, signed_in):
    [slide] = validation_cases(project, cast.annotator, [300])
    train(project)
    project.jobs.filter(arguments__slide=slide.pk).update(state="failed", cause="The disk is full.")
    jobs, answer = (
        project.jobs.count(),
        signed_in(cast.admin).post(f"/api/slides/{slide.pk}/predictions/", {"version": 1}),
    )
    assert (answer.json()["detail"].endswith("The disk is full."), project.jobs.count()) == (True, jobs)


def test_an_automatic_draft_is_never_promoted_by_the_gate_and_is_calibrated_before_an_admin_does(project, cast):
    [slide] = validation_cases(project, cast.annotator, [300])
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    started = start_round(project=project, by=None, method="darkness", automatic=True)
    work()
    version = project.versions.get(round=started)
    assert (version.promoted, version.validated, version.card.call_rule.calibrated) == (False, True, False)
    assert promote(version=version, by=cast.admin).active
    work()
    version.refresh_from_db()
    assert (version.promoted, version.card.call_rule.calibrated) == (True, True)


def test_a_version_cannot_be_promoted_while_it_is_judged(project, cast):
    validation_cases(project, cast.annotator, [300])
    version = train(project)
    project.jobs.filter(round=version.round).update(state="running")
    with pytest.raises(CoverslipError, match="still being validated"):
        promote(version=project.versions.get(), by=cast.admin)


def test_rounds_show_no_single_case_to_somebody_who_is_judging_blind(project, cast, signed_in):
    [slide] = validation_cases(project, cast.annotator, [300])
    train(project)
    version = train(project, seed=30)
    pages = [f"/rounds/{version.round_id}/", f"/projects/{project.pk}/rounds/"]
    pages += [f"/api{page}" for page in pages]

    def shown():
        client = signed_in(cast.annotator)
        picture = client.get(f"/api/versions/{version.pk}/mistakes/0/")
        return [picture.status_code == 200, *(b"case 0" in client.get(page).content for page in pages)]

    assert all(shown())
    Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    assert not any(shown())


def test_what_a_crash_left_of_pruning_goes_the_next_time(slide, monkeypatch):
    (old := prediction_folder(slide.project_id, 1, slide.pk, None)).mkdir(parents=True)
    with monkeypatch.context() as crash:
        crash.setattr(pruning.shutil, "rmtree", lambda *_, **__: None)
        prune_overlays(slide)
    assert (old.exists(), len(list(old.parent.iterdir()))) == (False, 1)
    prune_overlays(slide)
    assert not list(old.parent.iterdir())
