"""Planning a round keeps nobody waiting: not a page of a large project, and not anybody's save."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.projects.cases import update_case
from tests.support.helpers import add_slide, annotated_slide, picture, work
from training.rounds import forecast, lifecycle
from training.rounds.lifecycle import start_round


def test_a_large_projects_forecast_is_a_jobs_and_is_renewed(project, cast, signed_in, monkeypatch):
    monkeypatch.setattr(forecast, "MAX_SLIDES", 0)
    add_slide(project, "bare", picture(400, 300))
    client, url, page = (
        signed_in(cast.admin),
        f"/api/projects/{project.pk}/readiness/",
        f"/projects/{project.pk}/rounds/",
    )
    nothing_yet = {"problems": [], "seconds": {}, "summary": "", "test_cases": 0, "made_at": None, "pending": True}
    assert client.get(url).json() == nothing_yet
    assert "being worked out" in client.get(page).text
    work()
    annotated_slide(project, cast.admin, "taught")
    text = client.get(page).text
    assert ("No tinea is outlined" in text, "Start a round" in text, project.jobs.count()) == (True, True, 1)

    project.jobs.update(finished_at=timezone.now() - timedelta(minutes=3))
    assert client.get(url).json()["pending"]
    work()
    renewed = client.get(url).json()
    assert (renewed["problems"], renewed["pending"], len(renewed["seconds"])) == ([], False, 3)
    assert "It learns from 1 case: 2 shapes on 1 slide." in client.get(page).text


def while_planning(monkeypatch, change):
    propose = lifecycle.propose_round

    def proposing(*arguments, **options):
        proposal = propose(*arguments, **options)
        assert not connection.in_atomic_block
        change()
        return proposal

    monkeypatch.setattr(lifecycle, "propose_round", proposing)


def test_a_case_reserved_for_testing_during_planning_is_not_learnt_from(project, cast, monkeypatch):
    kept, reserved = (annotated_slide(project, cast.admin, name) for name in ("kept", "reserved"))
    while_planning(monkeypatch, lambda: update_case(case=reserved.case, by=None, split="test"))
    started = start_round(project=project, by=None, method="darkness")
    assert [entry.id for entry in started.snapshot.slides] == [kept.pk]
    assert project.cases.get(pk=reserved.case_id).split == "test"


def test_planning_gives_up_if_its_ground_keeps_changing(project, cast, monkeypatch):
    annotated_slide(project, cast.admin, "taught")
    names = iter("abcdef")
    while_planning(monkeypatch, lambda: project.classes.filter(is_target=True).update(name=next(names)))
    with pytest.raises(CoverslipError, match="kept changing"):
        start_round(project=project, by=None, method="darkness")
    assert not project.rounds.exists()
