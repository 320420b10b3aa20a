from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from annotations.shapes.models import Revision
from annotations.teamwork.models import Task
from coverslip.accounts.models import User
from coverslip.notifications.models import Notification
from coverslip.slides.models import Embargo
from coverslip_ops.erasure.eraser import remove_slide
from tests.support.helpers import draw
from tests.support.studies import refusal
from tests.support.teamwork import bare_slides, finish, give, listed_ids, owners

BOX = (10, 10, 50, 50)


@pytest.fixture
def lead(cast, signed_in):
    return signed_in(cast.admin)


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def audit_of(client, project):
    return [event["sentence"] for event in client.get(f"/api/projects/{project.pk}/audit/").json()["results"]]


def test_slides_are_given_passed_on_and_taken_back(project, cast, trainee, lead):
    slides = bare_slides(project, 3)
    assert give(lead, cast.annotator, slides).json() == {"changed": 3}
    assert give(lead, cast.annotator, slides).json() == {"changed": 0}
    give(lead, trainee, slides[1:2])
    give(lead, None, slides[2:])
    assert owners(slides) == [cast.annotator, trainee, None]
    told = Notification.objects.filter(kind="assigned").order_by("id").values_list("user", "count")
    assert list(told) == [(cast.annotator.pk, 3), (trainee.pk, 1)]
    assert audit_of(lead, project)[:3] == [
        "Took slides back from their owners (slides: 1).",
        "Gave slides to trainee (slides: 1).",
        "Gave slides to annotator (slides: 3).",
    ]
    assert listed_ids(lead, project, f"owner={trainee.pk}") == [slides[1].pk]
    assert listed_ids(lead, project, "owner=none") == [slides[2].pk]
    assert lead.get(f"/api/projects/{project.pk}/tasks/").json()["results"][0]["owner_name"] == "annotator"


def test_bad_shares_store_nothing(project, cast, lead):
    slide, hidden = bare_slides(project, 2)
    [foreign] = bare_slides(cast.outsider.memberships.get().project, 1)
    Embargo.objects.create(slide=hidden, user=cast.admin, holder="study:1")
    for person in (cast.reader, cast.outsider):
        assert "active admins, annotators and trainees" in refusal(give(lead, person, [slide]))
    for other in (foreign, hidden):
        assert f"no slide no. {other.pk}" in refusal(give(lead, cast.annotator, [slide, other]))
    assert "named twice" in refusal(give(lead, cast.annotator, [slide, slide]))
    assert not Task.objects.exists()


def test_only_its_owner_finishes_a_slide_and_she_can_undo_it(project, cast, lead, signed_in):
    slide, other = bare_slides(project, 2)
    annotator = signed_in(cast.annotator)
    give(lead, cast.annotator, [slide])
    assert "nobody's work" in refusal(finish(annotator, other))
    assert "work of annotator" in refusal(finish(lead, slide))
    first = finish(annotator, slide).json()
    assert finish(annotator, slide).json() == first
    assert listed_ids(annotator, project, "owner=me&progress=finished&state=new") == [slide.pk]
    assert "1 finished slide" in refusal(give(lead, cast.admin, [slide]))

    assert finish(annotator, slide, False).json()["finished_at"] is None
    assert listed_ids(annotator, project, "progress=unfinished") == [slide.pk]
    done = [sentence for sentence in audit_of(lead, project) if slide.name in sentence]
    assert done == [f"Reopened the slide {slide.name}.", f"Finished the slide {slide.name}."]


def test_reviewers_hear_of_a_trainees_finished_slide_unless_it_is_empty_or_hidden(
    project, cast, trainee, lead, signed_in
):
    slides = _empty, drawn, labelled = bare_slides(project, 3)
    give(lead, trainee, slides)
    draw(drawn, trainee, "tinea", BOX)
    label_slide(slide=labelled, answer="positive", by=trainee)
    Embargo.objects.create(slide=labelled, user=cast.annotator, holder="study:1")
    for slide in slides:
        finish(signed_in(trainee), slide)
    told = set(Notification.objects.filter(kind="to-approve").values_list("user__username", "slide"))
    assert told == {("admin", drawn.pk), ("annotator", drawn.pk), ("admin", labelled.pk)}


def test_progress_counts_each_person_and_laboratory_without_hidden_slides(project, cast, trainee, lead, signed_in):
    north = bare_slides(project, 3, "North")
    south = bare_slides(project, 3, "North-west")
    give(lead, cast.annotator, [*north[:2], *south[:2]])
    give(lead, trainee, north[2:])
    draw(north[2], trainee, "tinea", BOX)
    finish(signed_in(cast.annotator), north[0])
    Embargo.objects.create(slide=south[0], user=cast.admin, holder="study:1")
    progress = lead.get(f"/api/projects/{project.pk}/progress/").json()
    assert progress["total"] == {"slides": 5, "given": 4, "finished": 1}
    people = [(row["name"], row["given"], row["finished"], row["to_approve"]) for row in progress["people"]]
    assert people == [("admin", 0, 0, 0), ("annotator", 3, 1, 0), ("trainee", 1, 0, 1)]
    assert progress["labs"] == [
        {"lab": "North", "slides": 3, "given": 3, "finished": 1},
        {"lab": "North-west", "slides": 2, "given": 1, "finished": 0},
    ]
    assert progress["stuck"] == []
    assert lead.get(f"/projects/{project.pk}/").text.count("Not approved yet") == 1
    assert len(listed_ids(lead, project, "lab=North")) == 3


def test_what_is_stuck_and_why(project, cast, trainee, lead, signed_in):
    slides = bare_slides(project, 10)
    removed, closed, hidden, idle, abandoned, queued, under_way, done, waiting, returned = slides
    people = {}
    for name, slide in {"removed": removed, "closed": closed, "idle": idle}.items():
        people[name] = User.objects.create_user(name)
        project.memberships.create(user=people[name], role="annotator")
        give(lead, people[name], [slide])
    give(lead, cast.annotator, [hidden, abandoned, queued, under_way, done])
    for slide in (abandoned, under_way):
        draw(slide, cast.annotator, "tinea", BOX)
    for slide in (waiting, returned):
        label_slide(slide=slide, answer="positive", by=trainee)
    assert listed_ids(lead, project, "progress=stuck") == []

    people["removed"].memberships.all().delete()
    User.objects.filter(username="closed").update(is_active=False)
    Embargo.objects.create(slide=hidden, user=cast.annotator, holder="study:1")
    Task.objects.update(given_at=days_ago(30))
    Revision.objects.update(created_at=days_ago(15))
    Label.objects.update(created_at=days_ago(8))
    Label.objects.filter(slide=returned).update(returned=True)
    label_slide(slide=under_way, answer="positive", by=cast.annotator)
    finish(signed_in(cast.annotator), done)

    expected = {
        "owner-gone": [removed, closed],
        "hidden": [hidden],
        "untouched": [idle, abandoned],
        "unapproved": [waiting],
        "returned": [returned],
        "stuck": [removed, closed, hidden, idle, abandoned, waiting, returned],
    }
    for reason, stuck in expected.items():
        assert listed_ids(lead, project, f"progress={reason}") == [slide.pk for slide in stuck], reason
    rows = lead.get(f"/api/projects/{project.pk}/progress/").json()["stuck"]
    assert sum(row["slides"] for row in rows) == 7
    assert {"reason": "returned", "owner": None, "slides": 1} in rows
    assert "Its owner has left the team" in lead.get(f"/projects/{project.pk}/progress/").text
    assert listed_ids(signed_in(trainee), project, "progress=hidden") == []


def test_a_task_goes_with_its_slide(cast, slide, lead):
    give(lead, cast.annotator, [slide])
    remove_slide(slide=slide, by=cast.admin)
    assert not Task.objects.exists()


def test_somebody_who_works_alone_sees_nothing_of_it(project, cast, slide, lead):
    def shown():
        pages = [lead.get(path).text for path in ("/", f"/projects/{project.pk}/", f"/slides/{slide.pk}/")]
        return [word for word in ("Your work", "Whose", "/progress/", "finish-slide") if word in "".join(pages)]

    assert shown() == ["Whose", "/progress/"]
    cast.annotator.memberships.all().delete()
    assert shown() == []
    give(lead, cast.admin, [slide])
    assert len(shown()) == 4


def test_no_page_needs_more_queries_for_more_rows(project, cast, trainee, lead):
    def count_queries(number):
        person = User.objects.create_user(f"person {number}")
        project.memberships.create(user=person, role="annotator")
        for owner in (person, cast.admin, trainee):
            slides = bare_slides(project, number, f"Lab {number} of {owner}")
            give(lead, owner, slides)
            draw(slides[0], trainee, "tinea", BOX)
        inside = ["", "progress/", f"give-slides/?scope=all&people={person.pk}"]
        paths = ["/", "/api/work/", "/work/next/", f"/api/projects/{project.pk}/tasks/"]
        with CaptureQueriesContext(connection) as queries:
            for path in paths + [f"/projects/{project.pk}/{page}" for page in inside]:
                assert lead.get(path).status_code < 400
        return len(queries)

    assert count_queries(1) >= count_queries(8)
