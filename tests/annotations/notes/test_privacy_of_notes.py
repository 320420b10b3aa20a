"""Notes obey blinding, pseudonyms, erasure and archives, and follow their case."""

import uuid
from urllib.parse import quote

import pytest

from annotations.notes.models import Note
from annotations.notes.questions import open_questions_for
from coverslip.errors import CoverslipError
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.names import with_names
from coverslip_ops.catalog.corrections import correct_slides, join_cases
from coverslip_ops.erasure.eraser import erase, remove_slide
from coverslip_ops.erasure.projects import delete_project
from tests.support.archives import archive_of, import_archive, no_trial  # noqa: F401
from tests.support.helpers import add_slide, picture

PATIENT = "Vera Zwölfer"


@pytest.fixture
def hers(project):
    return [add_slide(project, f"Z-17 {stain}", picture(40, 30), case=PATIENT) for stain in ("HE", "PAS")]


@pytest.fixture
def pseudonyms(project):
    project.shows_names = False
    project.save()


def test_an_embargo_hides_the_slides_notes_and_those_of_its_case(project, hers, lead, annotator):
    hidden, shown = hers
    hidden.embargoes.create(user=annotator.user, holder="assignment:1")
    threads = [lead.write(subject, "@annotator positive?", is_question=True) for subject in (hidden, hidden.case)]
    assert [thread["warnings"] for thread in threads] == [
        [f"Zweite Ärztin is judging this {noun} blind, and will see your note only after that."]
        for noun in ("slide", "case")
    ]
    assert lead.write(shown, "@annotator unlike Z-17 HE.png", is_question=True)["warnings"] == []
    assert annotator.texts(shown) == annotator.texts(project) == ["@Zweite Ärztin unlike [hidden slide]"]
    assert open_questions_for(annotator.user).count() == 1
    assert annotator.user.notifications.filter(slide=hidden).count() == 2
    for thread in threads:
        assert annotator.client.get(f"/notes/{thread['id']}/").status_code == 404
        assert annotator.put(f"/api/notes/{thread['id']}/replies/{uuid.uuid4()}/", text="x").status_code == 404
    hidden.embargoes.all().delete()
    assert open_questions_for(annotator.user).count() == 3


@pytest.mark.usefixtures("pseudonyms")
def test_names_that_an_admin_types_are_pseudonyms_for_an_annotator(slide, hers, lead, annotator):
    lead.write(slide, "Tinea as in z-17 pas, of Zwoelfer, Vera.")
    assert lead.texts(slide) == ["Tinea as in Z-17 PAS.png, of Vera Zwölfer."]
    assert annotator.texts(slide) == [f"Tinea as in {hers[1].pseudonym}, of {hers[1].case.pseudonym}."]


@pytest.mark.usefixtures("pseudonyms")
def test_an_annotator_learns_no_name_or_pseudonym_by_typing(slide, hers, lead, annotator):
    text = f"{PATIENT} and {hers[0].pseudonym}"
    assert annotator.write(slide, text)["text"] == text
    assert lead.texts(slide) == [f"{PATIENT} and Z-17 HE.png"]


def test_references_and_mentions_cannot_be_typed(slide, hers, lead, annotator):
    assert annotator.write(slide, f"{hers[0].reference} \ufdd2 @admin")["text"] == f"slide:{hers[0].pk}  @admin"
    for forged in (quote(hers[0].reference), ascii(hers[0].reference)):
        assert annotator.put(f"/api/slides/{slide.pk}/notes/{uuid.uuid4()}/", text=forged).status_code == 400


def test_a_summary_never_ends_inside_a_reference(slide, hers, lead):
    lead.write(slide, f"{'x' * 195} {PATIENT} and more")
    assert Note.objects.get().summary == f"{'x' * 195}  …"


def test_notes_follow_a_case_that_is_renamed_or_joined(project, slide, hers, lead):
    thread = lead.write(hers[0].case, "On her")
    lead.reply(thread, "Reply")
    lead.write(slide.case, f"Same as {PATIENT}")
    lead.write(hers[0], "On the HE")
    correct_slides(slides=hers[:1], row=ManifestRow(case="Somebody Else"), by=lead.user)
    assert (lead.texts(hers[0].case), lead.texts(hers[1].case)) == (["On the HE"], ["On her"])
    case = join_cases(project=project, case_ids=[hers[1].case_id, slide.case_id], name="Joined", by=lead.user)
    assert lead.texts(case) == ["On her", "Same as Joined"]
    assert case.notes.filter(body__contains=case.reference).exists()
    assert len(lead.read(case)[0]["replies"]) == 1
    assert lead.client.get(f"/notes/{thread['id']}/").url == f"/cases/{case.pk}/?note={thread['id']}"


def test_an_erasure_takes_its_notes_and_its_names_in_other_notes(slide, hers, lead, annotator):
    case = hers[0].case
    for subject in (*hers, case):
        annotator.reply(lead.write(subject, "@annotator hers"), "Yes")
    for person in (lead, annotator):
        person.write(slide, "@admin As in Vera Zwoelfer")
    erase(subject=hers[0], by=None)
    assert len(lead.read(case)) == 2
    assert "4 notes" in erase(subject=case, by=None).arguments["result"]["summary"]
    assert lead.texts(slide) == [f"@admin As in [erased case {case.pk}]"] * 2
    assert (Note.objects.count(), annotator.told()) == (2, [])


def test_notes_go_only_by_an_erasure(project, slide, lead):
    lead.write(slide.case, "Keep this")
    with pytest.raises(CoverslipError, match="notes"):
        remove_slide(slide=slide, by=lead.user)
    with pytest.raises(CoverslipError, match="notes"):
        delete_project(project=project, by=None)


@pytest.mark.usefixtures("no_trial")
def test_an_archive_carries_notes_with_their_people_and_references(project, slide, hers, lead, annotator, tmp_path):
    thread = lead.write(slide, f"@annotator @admin like {PATIENT}?", is_question=True, spot={"x": 3, "y": 4})
    annotator.resolve(annotator.reply(thread, "Yes"))
    lead.write(hers[0].case, "On her")
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    question, reply, on_case = copy.notes.all()
    assert with_names(question.text, None) == f"@Zweite Ärztin @admin like {PATIENT}?"
    assert copy.cases.get(name=PATIENT).reference in question.body
    assert (question.slide.project, question.x, str(question.resolved_by)) == (copy, 3, "Zweite Ärztin")
    assert (reply.parent, on_case.case.project) == (question, copy)
