"""A page keeps renewing itself until the work that it waits for shows on it."""

from datetime import timedelta

from django.utils import timezone

from coverslip.jobs.claiming import claim
from coverslip.jobs.runner import Run
from coverslip_ops.catalog import views as project_pages
from tests.support.helpers import annotated_slide, train, work
from training.rounds.lifecycle import start_round
from training.versions import gate


def test_a_page_says_when_a_job_has_ended_while_it_was_made(project, cast, signed_in, monkeypatch):
    annotated_slide(project, cast.annotator, "taught")
    train(project)
    client, url = signed_in(cast.admin), f"/projects/{project.pk}/"
    with monkeypatch.context() as slow:
        slow.setattr(project_pages, "record_exposure", lambda *_: work())  # after it has read the slides
        page = client.get(url).text
    assert ("data-busy" in page, 'id="overtaken"' in page) == (False, True)
    project.jobs.update(finished_at=timezone.now() - timedelta(seconds=5))
    assert 'id="overtaken"' not in client.get(url).text


def test_the_gallery_is_busy_from_the_start_of_a_round_to_its_last_prediction(project, cast, signed_in, monkeypatch):
    annotated_slide(project, cast.annotator, "taught")
    client, seen = signed_in(cast.admin), []

    def look(*_):
        seen.append("data-busy" in client.get(f"/projects/{project.pk}/gallery/").text)

    start_round(project=project, by=None, method="darkness")
    monkeypatch.setattr(gate, "score_rivals", look)  # there is a version, and no prediction is queued yet
    look()
    Run(claim(project.jobs.all())).execute()
    look()
    work()
    look()
    assert seen == [True, True, True, False]
