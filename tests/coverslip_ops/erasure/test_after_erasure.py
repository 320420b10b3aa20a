"""No round goes on from a version that saw an erased case, and her file never comes back to measure one."""

import shutil

import pytest

from annotations.labels.answers import label_slide
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import cancel, retry
from coverslip.jobs.waiting import wait_for
from coverslip.projects.cases import set_splits
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip_ops.catalog.corrections import join_cases
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.ingest.label_import import start_label_import
from coverslip_ops.ingest.slide_import import start_slide_import
from studies.design.model_answers import ModelCoverage
from tests.support.archives import archive_of, import_archive, members_of, no_trial  # noqa: F401
from tests.support.helpers import add_slide, annotated_slide, named, picture, train, work
from tests.support.studies import draft, labelled_slides
from tests.training.import_export.test_models import continuing, exported, imported  # noqa: F401
from training.rounds import lifecycle
from training.rounds.lifecycle import start_round
from training.rounds.models import Round
from training.splits.reservation import propose_test_cases
from training.versions.promotion import promote

pytestmark = pytest.mark.usefixtures("no_trial", "continuing")


@pytest.fixture
def hers(project, cast, tmp_path):
    """Her slide, which version 1 has learnt from. Its file, and that of a validation case, are in `tmp_path`."""
    slide = annotated_slide(project, cast.annotator, "hers", "train")
    annotated_slide(project, cast.annotator, "other", "train")
    judged = annotated_slide(project, cast.annotator, "judged", "validation")
    shutil.copy(slide.folder / "original" / slide.name, tmp_path / "back.png")
    shutil.copy(judged.folder / "original" / judged.name, tmp_path / "tuned.png")
    Project.objects.update(method="darkness")
    train(project)
    return slide


def erase_now(slide):
    wait_for(erase(subject=slide.case, by=None))


def quick(project):
    return train(project, preset="quick")


def bring(project, path, split="", case=""):
    (manifest := path.with_name("manifest.csv")).write_text(f"file,case,split\n{path.name},{case},{split}\n")
    job = start_slide_import(project=project, paths=[str(path)], manifest=manifest, by=None)
    work()
    return named(Job.objects.get(pk=job.pk).result)


def test_the_next_quick_round_starts_afresh_and_says_so(hers, project, cast, continuing, signed_in):  # noqa: F811
    second = quick(project)
    assert continuing[-1].parent == project.versions.get(number=1).folder
    erase_now(hers)
    admin = signed_in(cast.admin)
    said = "It starts afresh, because version 2 saw a case that has been erased."
    assert said in admin.get(f"/projects/{project.pk}/rounds/").text

    clean = quick(project)
    assert (continuing[-1], clean.round.earlier, clean.card.continues) == (None, None, None)
    assert (clean.card.erased, clean.card.erased_files, named(clean.card.learnt_from)) == ([], [], ["other"])
    assert said in admin.get(f"/rounds/{clean.round_id}/").text
    assert said in Job.objects.get(round=clean.round).result["learnt"]
    following = quick(project)
    assert (following.round.earlier, "afresh" in following.round.summary) == (clean, False)

    promote(version=project.versions.get(number=1), by=cast.admin)
    work()
    after_rolling_back = quick(project).round
    assert (after_rolling_back.earlier, "because version 1 saw" in after_rolling_back.summary) == (None, True)
    assert second.round.earlier.number == 1


def test_erasing_a_case_that_no_model_saw_changes_no_round_and_leaves_no_fingerprint(hers, project):
    erase_now(add_slide(project, "unused", picture(40, 40)))
    assert quick(project).round.earlier.card.erased_files == []


def test_an_erasure_while_a_round_is_planned_is_heeded(hers, project, monkeypatch):
    """She is in the parent alone, so the round's own slides do not give it away."""
    hers.shapes.all().delete()
    plan = lifecycle._ready_proposal

    def plan_then_erase(*arguments, **options):
        proposal = plan(*arguments, **options)
        if proposal.earlier:
            erase(subject=hers.case, by=None)
        return proposal

    monkeypatch.setattr(lifecycle, "_ready_proposal", plan_then_erase)
    assert start_round(project=project, by=None, method="darkness", preset="quick").earlier is None


@pytest.mark.parametrize("planned", ["before the erasure", "by an earlier release"])
def test_a_round_that_is_tried_again_does_not_go_on_from_her(hers, project, continuing, planned):  # noqa: F811
    hers.shapes.all().delete()
    if planned == "by an earlier release":
        erase_now(hers)
    started = start_round(project=project, by=None, method="darkness", preset="quick")
    Round.objects.filter(pk=started.pk).update(earlier=project.versions.get())
    cancel(job=started.job, by=None)
    if planned == "before the erasure":
        erase_now(hers)
    retry(job=started.job, by=None)
    work()
    assert "has been erased" in Job.objects.get(pk=started.job_id).cause
    assert (project.versions.count(), len(continuing)) == (1, 1)


def test_a_model_file_from_before_the_erasure_is_known_for_what_it_is(hers, project, tmp_path):
    file = exported(project.versions.get(), tmp_path / "model.zip")
    erase_now(hers)
    quick(project)
    version = imported(project, file)
    assert "no round goes on from it" in " ".join(version.evaluation.caveats)
    assert hers.sha256 not in str(to_json(version.card)) + (version.folder / "card.json").read_text()
    assert quick(project).round.earlier is None


@pytest.mark.parametrize("split", ["test", "validation", "calibration"])
def test_a_manifest_cannot_hold_her_file_out(hers, project, tmp_path, split):
    erase_now(hers)
    cases = set(project.cases.all())
    (failure,) = bring(project, tmp_path / "back.png", split)["failed"]
    assert failure["cause"].startswith(
        f"a model has learnt from this file before it was erased, so it cannot be in {split}"
    )
    assert set(project.cases.all()) == cases


def test_her_file_cannot_be_added_to_a_test_case(hers, project, tmp_path):
    erase_now(hers)
    add_slide(project, "held", picture(40, 40), case="T", split="test")
    assert "cannot be in test" in bring(project, tmp_path / "back.png", case="T")["failed"][0]["cause"]


def test_her_file_comes_back_for_training_alone(hers, project, cast, tmp_path):
    erase_now(hers)
    assert "its case stays in train" in bring(project, tmp_path / "back.png")["notes"][0]
    back = project.slides.get(name="back.png")
    held = add_slide(project, "held", picture(40, 40), case="T", split="test")

    with pytest.raises(CoverslipError, match="stays in train for good"):
        set_splits(project=project, cases=[back.case_id], split="test", by=None)
    with pytest.raises(CoverslipError, match="cannot be in two splits"):
        join_cases(project=project, case_ids=[back.case_id, held.case_id], by=cast.admin)
    for row in ("back.png,,test", "back.png,T,", "back.png,New,test"):
        (table := tmp_path / "labels.csv").write_text(f"file,case,split\n{row}\n")
        with pytest.raises(CoverslipError, match="train"):
            wait_for(start_label_import(project=project, path=table, by=None))
    assert "train" in bring(project, tmp_path / "back.png", "test")["failed"][0]["cause"]

    label_slide(slide=back, answer="positive", by=None)
    labelled_slides(project, "n" * 20, split="")
    Project.objects.update(reserves_test_cases=True)
    proposed = propose_test_cases(project)
    assert (len(proposed) > 0, back.case_id in proposed) == (True, False)

    coverage = ModelCoverage(draft(project, [back, held], version=project.versions.get()))
    assert [coverage.is_left_out(f"slide-{slide.pk}", slide.case_id) for slide in (back, held)] == [True, False]


@pytest.mark.parametrize(("asked", "given"), [("", "validation"), ("train", "train"), ("test", None)])
def test_a_file_that_only_tuned_a_model_may_also_go_to_training(hers, project, tmp_path, asked, given):
    erase_now(project.slides.get(name="judged.png"))
    bring(project, tmp_path / "tuned.png", asked)
    assert project.cases.filter(name="tuned", split_fixed=True).values_list("split", flat=True).first() == given


def test_archives_and_model_files_carry_the_refusal_but_not_her_hash(hers, project, tmp_path, settings):
    erase_now(hers)
    archive = archive_of(project, tmp_path / "project.zip")
    model = exported(project.versions.get(), tmp_path / "model.zip")
    assert hers.sha256.encode() not in b"".join([*members_of(archive).values(), *members_of(model).values()])
    settings.SECRET_KEY = "that of another installation"
    model_first = create_project(name="Model first", template="nail-histology", by=None)
    imported(model_first, model)
    for receiver in (import_archive(archive), model_first):
        assert "cannot be in test" in bring(receiver, tmp_path / "back.png", "test")["failed"][0]["cause"]

    slide_first = create_project(name="Slide first", template="nail-histology", by=None)
    bring(slide_first, tmp_path / "back.png")
    imported(slide_first, model)
    assert list(slide_first.cases.values_list("split", "split_fixed")) == [("train", True)]

    tested = create_project(name="Tested", template="nail-histology", by=None)
    bring(tested, tmp_path / "back.png", "test")
    version = imported(tested, model)
    assert "already seen 1 held-out case" in " ".join(version.evaluation.caveats)
    assert version.seen_cases == {tested.cases.get().pk}
