"""What the pages tell an admin who knows no machine learning: where things are, what is next, whether it got better."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from coverslip.jobs.models import Queue, Worker
from coverslip.projects.lifecycle import create_project
from coverslip_ops.ingest.slide_import import start_slide_import
from coverslip_site.navigation import navigation
from tests.support.helpers import add_slide, annotated_slide, picture, train, work
from training.rounds.first_steps import first_steps
from training.rounds.lifecycle import start_round
from training.versions.models import ModelVersion
from training.versions.version_comparison import overall_change, since_the_start


def titles(tabs):
    return [tab.title for tab in tabs]


def test_tabs_leave_out_what_a_person_or_a_template_has_no_use_for(project):
    screening = create_project(name="Screening", template="fungal-screening", by=None)
    malaria = create_project(name="Malaria", template="malaria-film", by=None)
    of_admin = navigation(project, "jobs", admin=True)
    assert titles(of_admin.groups) == ["Slides", "Teach", "Model", "Results", "Studies", "Manage"]
    assert titles(tab for tab in (*of_admin.groups, *of_admin.pages) if tab.current) == ["Manage", "Jobs"]
    of_annotator = navigation(screening, "slides", admin=False)
    assert titles(of_annotator.groups) == ["Slides", "Teach", "Model", "Results"]
    assert titles(of_annotator.pages) == ["All slides", "Cases"]
    assert titles(navigation(malaria, "counts", admin=False).pages) == ["Worklist", "Measurements", "Counts"]


def test_a_map_of_regions_has_no_page_of_counts(home):
    layers = create_project(name="Layers", template="tissue-regions", classes=["epidermis", "dermis"], by=None)
    tabs = navigation(layers, "measurements", admin=False)
    assert ("Measurements" in titles(tabs.groups), tabs.pages) == (True, [])


def test_the_first_steps_lead_to_a_measured_model_and_then_go_away(project, cast):
    assert first_steps(project).next == "slides"
    add_slide(project, "untouched", picture(60, 60))
    annotated_slide(project, cast.annotator, "reserved", "test")
    for number in range(6):
        assert (first_steps(project).next, first_steps(project).cases) == ("teach", number)
        annotated_slide(project, cast.annotator, f"slide{number}")
    assert first_steps(project).next == "train"
    assert train(project).validated
    assert first_steps(project).next == "correct"
    train(project)
    assert first_steps(project) is None


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([(0.05, 0.01, 0.09)], "Better"),
        ([(0.05, -0.01, 0.09)], "No clear change"),
        ([(-0.01, -0.015, -0.005)], "Worse"),  # the gate lets this one pass
        ([(0.3, None, None)], "Looks better"),
        ([(0.01, None, None)], "About the same"),
        ([(0.3, None, None), (-0.02, None, None)], "Looks worse"),
    ],
)
def test_only_an_interval_makes_a_change_sure(parts, words):
    comparisons = [{"before": 0.5, "after": 0.5 + gain, "low": low, "high": high} for gain, low, high in parts]
    assert overall_change(ModelVersion(gate={"comparisons": comparisons})).words == words


@pytest.mark.long
def test_the_model_page_says_whether_the_newest_round_helped(project, cast, signed_in):
    def said():
        work()
        page = signed_in(cast.admin).get(f"/projects/{project.pk}/rounds/").text
        return " ".join(re.sub("<.+?>", "", re.search('version-comparison">(.+?)</section>', page, re.S)[1]).split())

    annotated_slide(project, cast.annotator, "learnt", "train")
    train(project, seed=30)  # the seed is how far off this method is
    assert "Not measured" in said()
    annotated_slide(project, cast.annotator, "held", "validation")
    train(project, seed=15)
    train(project, seed=0)
    assert "Did round 3 make it better? Looks better Dice Version 20.75 Version 31.00" in said()
    assert "Since version 1, Dice has gone from 0.50 to 1.00" in said()
    train(project, seed=15)
    assert "Looks worse" in said()
    assert "held back" in said()
    client = signed_in(cast.annotator)
    assert "Accuracy for the work put in" in client.get(f"/projects/{project.pk}/rounds/").text
    assert "Looks worse" in client.get(f"/projects/{project.pk}/").text
    assert "Looks worse, against version 3" in client.get(f"/rounds/{project.rounds.last().pk}/").text

    annotated_slide(project, cast.annotator, "another", "validation")
    train(project, seed=0)
    assert since_the_start(project.versions.first()) == []  # version 1 was never scored on these cases


def test_the_slides_page_tells_of_work_that_waits_or_has_failed(project, cast, signed_in, tmp_path):
    admin, page = signed_in(cast.admin), f"/projects/{project.pk}/"
    slide = annotated_slide(project, cast.annotator, "learnt", "train")
    version = train(project)
    assert "1 slide still to go through" in admin.get(page).text
    for waiting in (page, f"/rounds/{version.round_id}/"):
        assert "no worker is running" in admin.get(waiting).text
    assert admin.post(f"/api/slides/{slide.pk}/live/", {"x": 0, "y": 0}).json()["no_worker"]
    Worker.objects.create(name="one", queue=Queue.PREDICT, seen_at=timezone.now())
    assert "no worker is running" not in admin.get(page).text

    version.round.job.children.update(state="failed")
    assert 'failed">Failed' in admin.get(page).text
    assert "could not predict 1 slide" in admin.get(f"/rounds/{version.round_id}/").text
    admin.post(f"/api/jobs/{version.round.job_id}/retry/")
    assert 'failed">Failed' not in admin.get(page).text

    (broken := tmp_path / "broken.svs").write_text("no slide")
    start_slide_import(project=project, paths=[str(broken)], by=cast.admin)
    work()
    assert "1 file failed" in admin.get(page).text
    assert "1 file failed" not in signed_in(cast.annotator).get(page).text
    project.jobs.update(finished_at=timezone.now() - timedelta(days=2))
    assert "1 file failed" not in admin.get(page).text

    its_job = project.jobs.filter(round=start_round(project=project, by=None, method="darkness"))
    its_job.update(state="running", heartbeat_at=timezone.now())
    assert "no worker is running" not in admin.get(page).text  # a command runs its own job
    its_job.update(heartbeat_at=timezone.now() - timedelta(hours=1))
    assert "no worker is running" in admin.get(page).text
    its_job.update(state="failed", cause="Too little memory.")
    assert "Round 2</a> failed. Too little memory." in admin.get(f"{page}rounds/").text
