"""Times that were stored before the clock was set back."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db.models.functions import Now
from django.utils import timezone

from coverslip.accounts.models import RateLimitCounter
from coverslip.accounts.throttling import claim_code
from coverslip.audit.events import recent_activity, record_activity
from coverslip.audit.models import Event
from coverslip.jobs.models import Job
from coverslip.recency import is_recent, outdated, recent

SPAN = timedelta(minutes=10)


@pytest.mark.parametrize("clock", [None, Now()], ids=["own clock", "database's clock"])
def test_a_time_is_recent_only_near_the_present(project, clock):
    project.jobs.create(title="never")
    for minutes in (-11, -9, 9, 11):
        project.jobs.create(title=minutes, finished_at=timezone.now() + timedelta(minutes=minutes))
    titles = Job.objects.values_list("title", flat=True)
    assert set(titles.filter(recent("finished_at", SPAN, clock))) == {"-9", "9"}
    assert set(titles.filter(outdated("finished_at", SPAN, clock))) == {"-11", "11"}
    assert {job.title for job in Job.objects.exclude(title="never") if is_recent(job.finished_at, SPAN)} == {"-9", "9"}


def test_activity_is_audited_although_an_event_lies_in_the_future(project):
    record_activity(None, "viewed project", project)
    recent_activity.clear()
    yesterday = timezone.now() - timedelta(days=1)
    with patch("django.utils.timezone.now", return_value=yesterday):
        record_activity(None, "viewed project", project)
    assert Event.objects.filter(action="viewed project").count() == 2


def test_a_lock_out_from_the_future_ends_but_a_used_code_stays_used(db):
    assert claim_code("annotator", "123456")
    RateLimitCounter.objects.create(name="someone", what="password", count=99, ends_at=timezone.now())
    RateLimitCounter.objects.update(ends_at=timezone.now() + timedelta(days=1))
    assert not claim_code("annotator", "123456")
    assert not RateLimitCounter.objects.filter(what="password").exists()
