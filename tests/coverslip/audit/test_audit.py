import csv
import io
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import create_import
from annotations.labels.answers import label_slide
from coverslip.accounts.models import User
from coverslip.accounts.users import create_token
from coverslip.audit import trail
from coverslip.audit.events import ACTIVITY_INTERVAL, recent_activity, record_activity, record_event
from coverslip.audit.models import Event
from studies.design.stages import close_study
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from tests.support.studies import by_link, labelled_slide, opened, reading_of, vote


def told(client, project, **query):
    answer = client.get(f"/api/projects/{project.pk}/audit/", query)
    return [(each["actor"], each["sentence"]) for each in answer.json()["results"]]


def test_it_says_who_viewed_changed_exported_and_promoted_what(project, cast, signed_in):
    slide, admin = annotated_slide(project, cast.annotator, "toe", "train", case="P7"), signed_in(cast.admin)
    other = add_slide(project, "thumb", picture(60, 60))
    label_slide(slide=slide, answer="positive", by=cast.annotator)
    signed_in(cast.annotator).get(f"/slides/{slide.pk}/")
    admin.get(f"/api/slides/{other.pk}/crop/")
    train(project)
    export = start_annotation_export(project=project, file_format="geojson", by=cast.admin)
    work()
    admin.get(f"/api/jobs/{export.pk}/download/").close()

    hers = ["Viewed the slide toe.png.", "Labelled the slide toe.png.", "Drew or changed shapes on the slide toe.png."]
    assert told(admin, project, person=cast.annotator.pk) == [("annotator", each) for each in hers]
    assert told(admin, project, kind="promoted") == [(None, "Promoted version 1.")]
    assert told(admin, project, kind="exported") == [
        ("admin", "Downloaded the file of the job “Export annotations”."),
        ("admin", "Exported the annotations (format: geojson)."),
    ]
    assert told(admin, project, name="THUMB.png", kind="viewed") == [
        ("admin", "Viewed cut-outs of the slide thumb.png.")
    ]
    assert [each for _, each in told(admin, project, name="p7")] == [
        *hers, "Imported the slide toe.png.", "Changed case P7 (split: train).",
    ]  # fmt: skip
    assert "toe" not in str(list(Event.objects.values()))
    assert hers[0] in admin.get(f"/projects/{project.pk}/audit/?name=P7&person=&kind=&since=&until=").text

    yesterday = timezone.localdate() - timedelta(days=1)
    Event.objects.filter(kind="promoted").update(at=timezone.now() - timedelta(days=1))
    assert told(admin, project, since=yesterday, until=yesterday) == [(None, "Promoted version 1.")]
    assert "Since: Date has wrong format" in admin.get(f"/projects/{project.pk}/audit/?since=soon").text


def test_a_stream_without_a_person_is_noted_once_too(project, cast, slide, signed_in):
    for _ in range(2):
        recent_activity.clear()
        record_activity(None, "viewed slide", slide)
    assert told(signed_in(cast.admin), project, kind="viewed") == [(None, "Viewed the slide first.png.")]


def test_tiles_through_a_token_are_noted_once_a_sitting(project, cast, slide):
    script = Client(headers={"Authorization": f"Token {create_token(user=cast.annotator, name='Script')[1]}"})
    views = Event.objects.filter(action="viewed slide", actor=cast.annotator, slide_id=slide.pk)

    def fetch_a_tile():
        with CaptureQueriesContext(connection) as made:
            assert script.get(f"/api/slides/{slide.pk}/tiles/0/0/0/").status_code == 200
        return views.count(), any("audit_event" in each["sql"] for each in made)

    assert [fetch_a_tile(), fetch_a_tile()] == [(1, True), (1, False)]
    recent_activity.clear()  # as in another process
    assert fetch_a_tile() == (1, True)
    recent_activity.clear()
    views.update(at=timezone.now() - ACTIVITY_INTERVAL)
    assert fetch_a_tile() == (2, True)


def test_pages_and_the_table_hold_each_event_once_even_at_the_same_instant(project, cast, signed_in, monkeypatch):
    User.objects.filter(pk=cast.annotator.pk).update(first_name="=cmd()")
    slides, admin = [add_slide(project, f"s{at}", picture(30, 30)) for at in range(3)], signed_in(cast.admin)
    for action in ("viewed slide", "changed slide") * 2:
        for slide in slides:
            record_event(cast.annotator, action, slide)
    Event.objects.update(at=timezone.now())
    ids, counts, url = [], set(), f"/api/projects/{project.pk}/audit/?person={cast.annotator.pk}&page_size=5"
    while url:
        with CaptureQueriesContext(connection) as made:
            page = admin.get(url).json()
        ids, url = ids + [each["id"] for each in page["results"]], page["next"]
        counts |= {len(made)} if len(ids) > 5 else set()
    assert ids == list(Event.objects.filter(actor=cast.annotator).values_list("pk", flat=True))
    assert len(counts) == 1

    monkeypatch.setattr(trail, "BATCH_SIZE", 5)
    table = admin.get(f"/api/projects/{project.pk}/audit/table/?person={cast.annotator.pk}").getvalue()
    assert [row["person"] for row in csv.DictReader(io.StringIO(table.decode("utf-8-sig")))] == ["'=cmd()"] * 12
    assert told(admin, project)[0] == ("admin", "Downloaded the audit trail.")


def test_only_the_site_trail_has_accounts_and_other_projects(project, cast, signed_in):
    create_token(user=cast.annotator, name="Script")
    client = signed_in(User.objects.create_superuser("root"))
    of_site, of_project = client.get("/audit/").text, client.get(f"/projects/{project.pk}/audit/").text
    for sentence in ("Created the API token “Script”.", "Created the project Elsewhere."):
        assert (sentence in of_site, sentence in of_project) == (True, False)


@pytest.mark.long
def test_an_admin_who_reads_blind_learns_nothing_from_the_trail_from_jobs_or_from_exports(project, cast, signed_in):
    annotated_slide(project, cast.annotator, "learnt", "train")
    slide = labelled_slide(project, "MARK-file", "positive", split="validation", case="MARK-case", lab="MARK-lab")
    draw(slide, cast.annotator, "tinea", (100, 100, 160, 130))
    admin, colleague = signed_in(cast.admin), User.objects.create_superuser("root")
    earlier = [start_annotation_export(project=project, file_format="geojson", by=cast.admin)]
    create_import(project=project, paths=["MARK-file.geojson"], by=colleague)
    study = opened(project, [slide], [cast.admin, "Outside"])
    earlier.append(start_annotation_export(project=project, file_format="geojson", by=colleague))
    own = start_annotation_export(project=project, file_format="geojson", by=cast.admin)
    admin.post(f"/api/projects/{project.pk}/rounds/", {"method": "darkness"})
    work()
    by_link(study, "Outside").get(f"/api/readings/{reading_of(study, 'Outside').pk}/cases/0/tiles/0/0/0/")
    vote(study, "Outside", "p")

    def telling():
        lists = [f"projects/{project.pk}/{each}/" for each in ("audit", "jobs", "annotation-imports")]
        both = [*lists, *(f"jobs/{pk}/" for pk in project.jobs.values_list("pk", flat=True))]
        urls = [f"{root}{each}" for root in ("/", "/api/") for each in both] + [f"/api/{lists[0]}table/"]
        return [url for url in urls if b"MARK" in admin.get(url).getvalue()]

    def downloads():
        return [admin.get(f"/api/jobs/{job.pk}/download/").status_code for job in (*earlier, own)]

    assert (telling(), downloads()) == ([], [403, 403, 200])
    assert told(admin, project, name="MARK-case") == told(admin, project, case=slide.case_id) == []
    assert told(admin, project, person=study.readers.get(name="Outside").user_id)[:2] == [
        ("Outside", "Voted in the study “Trial”."),
        ("Outside", "Viewed one slide (hidden while you judge blind)."),
    ]
    close_study(study=study, by=None)
    assert downloads() == [200] * 3
    assert len(telling()) > 8
