from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.notifications.models import Notification
from tests.support.helpers import annotated_slide, at_once, work
from training.rounds.announcing import announce_ended_rounds
from training.rounds.lifecycle import start_round


@pytest.fixture
def round_(project, cast):
    annotated_slide(project, cast.annotator, "learnt", "train")
    annotated_slide(project, cast.annotator, "judged", "validation")
    return start_round(project=project, by=User.objects.create_superuser("root"), method="darkness")


def told():
    announce_ended_rounds()
    return sorted(Notification.objects.values_list("user__username", "kind", "count"))


def test_its_starter_and_the_admins_hear_once_of_each_end(round_, project, cast, signed_in):
    assert told() == []
    project.jobs.update(state="failed", finished_at=timezone.now())
    at_once(announce_ended_rounds, announce_ended_rounds)
    assert told() == [("admin", "round-failed", 1), ("root", "round-failed", 1)]
    Notification.objects.all().delete()
    project.jobs.update(state="queued")
    work()
    assert told() == [("admin", "round-ended", 1), ("root", "round-ended", 1)]
    assert signed_in(cast.admin).get(Notification.objects.first().path).context["round"] == round_


def test_nobody_hears_of_a_cancelled_or_automatic_round_and_of_a_quick_one_only_if_it_was_slow(round_, project):
    project.jobs.update(state="cancelled", finished_at=timezone.now())
    assert told() == []
    project.rounds.update(preset="quick")
    project.jobs.update(state="done", created_at=timezone.now() - timedelta(minutes=1))
    assert told() == []
    project.rounds.update(automatic=True)
    project.jobs.update(created_at=F("created_at") - timedelta(minutes=10))
    assert told() == []
    project.rounds.update(automatic=False)
    assert len(told()) == 2


def test_a_round_that_ended_before_a_restore_is_old_news(round_, project):
    project.jobs.update(state="done", finished_at=timezone.now())
    record_event(None, "restored backup", project)
    assert told() == []
    project.jobs.update(finished_at=timezone.now())
    assert len(told()) == 2
