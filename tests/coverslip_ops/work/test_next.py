import uuid
from urllib.parse import parse_qs, urlsplit

import pytest

from annotations.blind.lifecycle import assign_slides, draft_assignment, open_assignment
from annotations.notes.models import Note
from annotations.shapes.models import Revision
from coverslip.slides.models import Embargo
from tests.support.helpers import add_slide, class_id, draw, picture
from tests.support.studies import labelled_slides, opened
from tests.support.teamwork import bare_slides, finish, give


@pytest.fixture
def lead(cast, signed_in):
    return signed_in(cast.admin)


def next_after(client, step=""):
    """The step that Next leads to. It is empty for the first page."""
    address = urlsplit(client.get("/work/next/", {"after": step}).url)
    return parse_qs(address.query).get("work", [""])[0]


def ask(person, by, **subject):
    note = Note.objects.create(
        id=uuid.uuid4(), project=by.memberships.get().project, author=by, body="Serum?", is_question=True, **subject
    )
    note.mentions.create(user=person)
    return note


def test_next_leads_through_every_kind_of_work_and_then_home(project, cast, trainee, lead, signed_in):
    own, to_approve, blind = (add_slide(project, f"slide {n}", picture(400 + n, 300)) for n in range(3))
    give(lead, cast.annotator, [own])
    draw(to_approve, trainee, "tinea", (10, 10, 50, 50))
    people = [cast.admin.pk, cast.annotator.pk]
    outlining = draft_assignment(
        project=project, name="Blind", people=people, classes=[class_id(project, "tinea")], by=cast.admin
    )
    assign_slides(assignment=outlining, slides=[blind.pk], by=cast.admin)
    open_assignment(assignment=outlining, by=cast.admin)
    study = opened(project, labelled_slides(project, "pn"), [cast.annotator, "Outside"])
    questions = [ask(cast.annotator, cast.admin, slide=own), ask(cast.annotator, cast.admin, case=own.case)]
    expected = [f"slide-{own.pk}", f"approval-{to_approve.pk}", f"outlining-{outlining.pk}", f"reading-{study.pk}"]
    expected += [f"question-{note.pk}" for note in questions]

    annotator = signed_in(cast.annotator)
    assert [next_after(annotator, step) for step in ["", *expected]] == [*expected, ""]
    steps = annotator.get("/api/work/").json()["results"]
    assert [f"{step['kind']}-{step['id']}" for step in steps] == expected
    for step, name in zip(steps, expected, strict=True):
        assert f"/work/next/?after={name}" in annotator.get(step["path"]).text, name
    first_page = annotator.get("/").text
    for words in ("1 slide</b> left", "waits for approval", "Blind outlining waits", "For you to read", "Serum?"):
        assert words in first_page


def test_skipped_slides_come_again_but_never_trap_her(project, cast, lead, signed_in):
    slides = first, second, third = bare_slides(project, 3)
    annotator = signed_in(cast.annotator)
    give(lead, cast.annotator, slides)
    assert next_after(annotator, f"slide-{third.pk}") == ""
    finish(annotator, second)
    assert next_after(annotator, f"slide-{second.pk}") == f"slide-{third.pk}"
    finish(annotator, third)
    assert next_after(annotator, f"slide-{third.pk}") == f"slide-{first.pk}"
    for nonsense in ("slide-", "slide-" + "9" * 30, "question-1", "\0"):
        assert next_after(annotator, nonsense) == f"slide-{first.pk}"
    finish(annotator, first)
    assert next_after(annotator) == ""
    assert "You have finished all your slides" in annotator.get("/").text


def test_a_finished_slide_with_returned_work_comes_back_first(project, trainee, lead, signed_in):
    unfinished, handed_in = bare_slides(project, 2)
    resident = signed_in(trainee)
    give(lead, trainee, [unfinished, handed_in])
    draw(handed_in, trainee, "tinea", (10, 10, 50, 50))
    finish(resident, handed_in)
    assert next_after(resident) == f"slide-{unfinished.pk}"
    Revision.objects.update(returned=True)
    assert next_after(resident) == f"returned-{handed_in.pk}"
    assert "returned to you" in resident.get("/").text
    assert next_after(lead) == ""


def test_hidden_slides_and_former_projects_are_no_part_of_her_work(project, cast, lead, signed_in):
    slides = hidden, finished, other = bare_slides(project, 3)
    annotator = signed_in(cast.annotator)
    give(lead, cast.annotator, slides)
    finish(annotator, finished)
    for slide in (hidden, finished):
        Embargo.objects.create(slide=slide, user=cast.annotator, holder="study:1")
    assert next_after(annotator) == f"slide-{other.pk}"
    first_page = annotator.get("/").text
    assert "0 of 1 finished" in first_page
    assert "You finished" not in first_page
    cast.annotator.memberships.all().delete()
    assert annotator.get("/api/work/").json()["results"] == []
