"""Notes, replies, mentions and questions."""

import uuid

import pytest

from annotations.notes.models import Mention, Note
from annotations.notes.questions import open_questions_for
from annotations.notes.writing import add_note
from annotations.shapes.editing import save_shape
from coverslip.accounts.models import User
from coverslip.audit.models import Event
from tests.support.helpers import at_once, draw

SPOT = {"x": 120.5, "y": 80, "resolution": 0.5}


def waiting_for(*people):
    return [open_questions_for(person.user).count() for person in people]


def test_a_repeat_stores_and_tells_once_and_brings_no_deleted_note_back(slide, lead, annotator):
    url = f"/api/slides/{slide.pk}/notes/{uuid.uuid4()}/"
    for _ in range(2):
        thread = lead.put(url, text="@annotator look", spot=SPOT).json()["thread"]
    assert (thread["x"], thread["y"], thread["resolution"], thread["plane"]) == (120.5, 80, 0.5, None)
    assert (annotator.texts(slide), annotator.told()) == (["@Zweite Ärztin look"], [("mentioned", 1)])
    assert annotator.put(url, text="mine").status_code == 400
    lead.delete(thread)
    assert lead.put(url, text="@annotator look", spot=SPOT).json()["thread"] is None
    assert (annotator.read(slide), annotator.told()) == ([], [])


def test_the_same_note_sent_twice_at_once_is_stored_once(slide, lead, annotator):
    note_id = uuid.uuid4()

    def write():
        add_note(subject=type(slide).objects.get(pk=slide.pk), note_id=note_id, text="@annotator", by=lead.user)

    assert at_once(write, write) == [None, None]
    assert (Note.objects.count(), annotator.told()) == (1, [("mentioned", 1)])


@pytest.mark.parametrize("typed", ["@Zweite Ärztin", "@zweite ärztin", "@Ärztin", "@Zweite", "@annotator"])
def test_a_mention_is_stored_as_an_id(typed, slide, lead, annotator):
    thread = lead.write(slide, f"Spores, {typed}?")
    assert (thread["text"], thread["mentions"], thread["warnings"]) == (
        "Spores, @Zweite Ärztin?",
        ["Zweite Ärztin"],
        [],
    )
    User.objects.filter(pk=annotator.user.pk).update(last_name="Renamed")
    assert lead.texts(slide) == ["Spores, @Zweite Renamed?"]


def test_she_is_told_of_mentions_that_reach_nobody(slide, lead, cast):
    thread = lead.write(slide, "@reader @outsider, see lab@annotator.example, 3 @ 40x")
    assert [warning.split()[0] for warning in thread["warnings"]] == ["@reader", "@outsider"]
    assert not Mention.objects.exists()


def test_namesakes_are_told_apart(project, slide, lead, annotator, resident):
    User.objects.filter(pk=resident.user.pk).update(first_name="Zweite", last_name="Ärztin")
    names = [person["name"] for person in lead.client.get(f"/api/projects/{project.pk}/colleagues/").json()]
    assert names == ["Zweite Ärztin (annotator)", "Zweite Ärztin (trainee)"]
    assert lead.write(slide, "@Zweite Ärztin")["warnings"]
    thread = lead.write(slide, f"@{names[1]} look")
    lead.put(f"/api/notes/{thread['id']}/", text=thread["text"] + " again", version=1)
    assert (annotator.told(), resident.told()) == ([], [("mentioned", 1)])
    assert Mention.objects.get().user == resident.user


def test_a_reply_tells_those_in_the_thread_who_are_still_in_the_team(slide, lead, annotator, resident):
    thread = resident.write(slide, "@annotator serum?")
    lead.reply(thread, "@trainee yes")
    assert resident.told() == [("mentioned", 1)]
    assert annotator.told() == [("mentioned", 1), ("replied", 1)]
    annotator.user.memberships.all().delete()
    resident.reply(thread, "Thanks")
    assert (lead.told(), len(annotator.told())) == ([("replied", 1)], 2)
    path = lead.user.notifications.get().path
    assert lead.client.get(path).url == f"/slides/{slide.pk}/?note={thread['id']}"


def test_a_question_goes_back_and_forth_until_it_is_resolved(slide, lead, annotator, resident):
    team = (lead, annotator, resident)
    resident.write(slide, "@annotator only so that you know")
    assert waiting_for(*team) == [0, 0, 0]
    thread = resident.write(slide, "@annotator serum?", is_question=True)
    assert waiting_for(*team) == [0, 1, 0]
    annotator.reply(thread, "I think so. @admin?")
    assert waiting_for(*team) == [1, 0, 1]
    assert resident.resolve(thread)["resolved_by"] == "trainee"
    assert lead.resolve(thread)["resolved_by"] == "trainee"
    assert waiting_for(*team) == [0, 0, 0]
    lead.resolve(thread, False)
    [question] = open_questions_for(lead.user)
    assert (question.project, question.author, question.text) == (slide.project, resident.user, "@Zweite Ärztin serum?")


def test_a_question_for_nobody_waits_for_the_admins_until_others_join(slide, lead, annotator, resident):
    thread = resident.write(slide.case, "Is there a recut?", is_question=True)
    assert waiting_for(lead, annotator, resident) == [1, 0, 0]
    resident.reply(thread, "It is urgent.")
    assert waiting_for(lead, annotator, resident) == [1, 0, 0]
    resident.reply(thread, "@annotator will know.")
    assert waiting_for(lead, annotator, resident) == [0, 1, 0]
    annotator.reply(thread, "Tomorrow.")
    assert waiting_for(lead, annotator, resident) == [0, 0, 1]


def test_only_the_author_changes_a_text_and_never_one_that_she_has_not_seen(slide, lead, annotator, resident):
    url = f"/api/notes/{annotator.write(slide, '@admin first')['id']}/"
    assert lead.put(url, text="second", version=1).status_code == 403
    for _ in range(2):
        assert annotator.put(url, text="@admin @trainee second", version=1).json()["thread"]["version"] == 2
    assert (lead.told(), resident.told()) == ([("mentioned", 1)], [("mentioned", 1)])
    stale = annotator.put(url, text="third", version=1)
    assert (stale.status_code, stale.json()["current"]["version"]) == (409, 2)
    assert lead.texts(slide) == ["@admin @trainee second"]


def test_a_deleted_note_loses_its_text_and_keeps_its_replies(slide, lead, annotator, resident):
    thread = annotator.write(slide, "@admin secret?", is_question=True)
    [reply] = resident.reply(thread, "Yes")["replies"]
    assert resident.delete(thread).status_code == 403
    left = annotator.delete(thread).json()["thread"]
    assert (left["deleted"], left["text"], left["replies"]) == (True, "", [reply])
    assert waiting_for(lead) == [0]
    assert lead.delete(reply).json()["thread"] is None
    assert set(Note.objects.values_list("body", flat=True)) == {""}


def test_a_note_outlives_its_shape(slide, lead):
    revision = draw(slide, lead.user, "tinea", (100, 60, 140, 100))
    on_shape = lead.write(slide, "Too wide", spot=SPOT | {"shape": str(revision.shape_id)})
    assert (on_shape["shape"], on_shape["warnings"]) == (str(revision.shape_id), [])
    state = {"kind": "outline", "geometry": revision.geometry, "class_id": revision.shape_class_id, "deleted": True}
    save_shape(slide=slide, shape_id=revision.shape_id, base_version=1, by=lead.user, **state)
    assert [(thread["text"], thread["x"]) for thread in lead.read(slide)] == [("Too wide", 120.5)]
    unsaved = lead.write(slide, "And this", spot=SPOT | {"shape": str(uuid.uuid4())})
    assert (unsaved["shape"], len(unsaved["warnings"])) == (None, 1)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"text": " \ufdd2 "}, "empty"),
        ({"text": "x" * 4001}, "4000"),
        ({"text": "x", "spot": SPOT | {"x": 401}}, "outside the slide"),
        ({"text": "x", "spot": SPOT | {"plane": 1}}, "no such plane"),
    ],
)
def test_a_bad_note_is_refused_with_its_cause(body, cause, slide, lead):
    answer = lead.put(f"/api/slides/{slide.pk}/notes/{uuid.uuid4()}/", **body)
    assert (answer.status_code, cause in answer.text, Note.objects.count()) == (400, True, 0)


def test_the_audit_trail_has_every_step_and_no_text(project, slide, lead):
    thread = lead.write(slide, "secret?", is_question=True)
    lead.reply(thread, "secret")
    lead.put(f"/api/notes/{thread['id']}/", text="more secret", version=1)
    lead.resolve(thread)
    lead.delete(thread)
    assert "secret" not in str(list(Event.objects.values_list()))
    page = lead.client.get(f"/projects/{project.pk}/audit/").text
    for start in ("Wrote a note", "Replied to a note", "Changed a note", "Resolved a question", "Deleted a note"):
        assert f"{start} on the slide first.png." in page


def test_the_page_of_notes_shows_once_there_are_some_and_lists_and_finds_them(project, slide, lead, annotator):
    address = f"/projects/{project.pk}/notes/"
    assert address not in lead.client.get(f"/projects/{project.pk}/").text
    annotator.reply(lead.write(slide, "Folded"), "At the margin")
    lead.write(slide, "@annotator Hyphae?", is_question=True)
    annotator.write(slide.case, "Recut?", is_question=True)
    assert address in lead.client.get(f"/projects/{project.pk}/").text

    def listed(query):
        page = lead.client.get(address + query).text
        return [word for word in ("Folded", "Hyphae", "Recut") if word in page]

    assert listed("") == ["Hyphae", "Recut"]
    assert listed("?show=waiting") == ["Recut"]
    assert listed("?show=all&q=MARGIN") == ["Folded"]
    assert listed("?show=open&q=first") == ["Hyphae", "Recut"]
    assert listed("?show=nonsense") == ["Folded", "Hyphae", "Recut"]
