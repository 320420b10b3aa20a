import json
import re
from pathlib import Path

import pytest

from coverslip.imaging.errors import UnreadableSlide
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from coverslip.projects.pseudonyms import WORDS, draw_case_pseudonym, next_slide_pseudonym
from coverslip.references import Reference
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import FileNote, Slide
from coverslip.slides.names import with_names
from coverslip_ops.catalog.corrections import correct_slides, join_cases
from tests.support.archives import archive_of, import_archive, repacked
from tests.support.helpers import add_slide, picture

AWKWARD = 'O\'Neil </script> "Müller" & Co\\'


@pytest.fixture
def slides(project):
    """Two of one patient, and one of another."""
    Project.objects.update(shows_names=False)
    cases = {"anna-he": "Anna Roth", "anna-pas": "Anna Roth", "bernd-pas": "Bernd Voss"}
    return [add_slide(project, name, picture(64, 64), case=case) for name, case in cases.items()]


def pseudonyms(project):
    return list(project.slides.order_by("name").values_list("pseudonym", flat=True))


def found(client, project, **query):
    return [row["name"] for row in client.get(f"/api/projects/{project.pk}/slides/", query).json()["results"]]


def test_new_projects_show_pseudonyms(home, settings):
    settings.SHOW_NAMES = False
    assert not create_project(name="New", template="nail-histology", by=None).shows_names


def test_a_pseudonym_shows_which_slides_belong_to_one_case(slides):
    anna = slides[0].case.pseudonym
    bernd = slides[2].case.pseudonym
    assert re.fullmatch(r"[A-Z][a-z]+-\d{3}", anna)
    assert [slide.pseudonym for slide in slides] == [f"{anna}-A", f"{anna}-B", f"{bernd}-A"]


def test_pseudonyms_do_not_run_out():
    word, number = draw_case_pseudonym(lambda drawn: len(drawn.split("-")[1]) == 3).split("-")
    assert (word in WORDS, len(number)) == (True, 4)
    taken = []
    for _ in range(28):
        taken.append(next_slide_pseudonym("Otter-482", taken))
    assert taken[25:] == ["Otter-482-Z", "Otter-482-AA", "Otter-482-AB"]


def test_annotators_find_slides_by_pseudonym_alone_and_admins_by_both(slides, project, cast, signed_in):
    annotator = signed_in(cast.annotator)
    admin = signed_in(cast.admin)
    case = slides[0].case.pseudonym
    as_heard = slides[1].pseudonym.lower().replace("-", " ")
    assert found(annotator, project, q=as_heard) == [f"{case}-B"]
    assert found(annotator, project, case=case) == [f"{case}-A", f"{case}-B"]
    assert found(annotator, project, q="anna") == found(annotator, project, case="Anna Roth") == []
    assert found(admin, project, q=as_heard) == ["anna-pas.png"]
    assert found(admin, project, q=case) == found(admin, project, q="anna") == ["anna-he.png", "anna-pas.png"]
    assert found(admin, project, q=case[:-1]) == []


def test_one_setting_shows_the_names(slides, project, cast, signed_in):
    signed_in(cast.admin).patch(f"/api/projects/{project.pk}/", {"shows_names": True}, "application/json")
    assert found(signed_in(cast.annotator), project, q="bernd") == ["bernd-pas.png"]


def test_an_admin_sees_pseudonyms_only_where_somebody_else_does(slides, project, cast, signed_in):
    admin = signed_in(cast.admin)
    pages = [f"/projects/{project.pk}/", f"/projects/{project.pk}/cases/", f"/slides/{slides[0].pk}/"]
    assert all(slides[0].case.pseudonym in admin.get(page).text for page in pages)
    cast.annotator.memberships.all().delete()
    assert not any(slides[0].case.pseudonym in admin.get(page).text for page in pages)


def test_the_admin_of_another_project_is_an_annotator_here(slides, project, cast):
    project.memberships.create(user=cast.outsider, role="annotator")
    note = FileNote.objects.create(project=project, text="anna.svs is broken")
    text = f"{slides[0]}: {Reference('file', note.pk)}"
    assert with_names(text, cast.outsider) == f"{slides[0].pseudonym}: [a file]"
    assert with_names(text, cast.admin) == "anna-he.png: anna.svs is broken"


def test_a_name_stays_text_in_scripts_and_links(slides, project, cast, signed_in):
    Slide.objects.update(name=AWKWARD)
    correct_slides(slides=[slides[2]], row=ManifestRow(case=AWKWARD), by=cast.admin)
    admin = signed_in(cast.admin)
    setup = re.search(r'id="setup"[^>]*>(.*?)</script>', admin.get(f"/slides/{slides[0].pk}/").text)[1]
    assert json.loads(setup)["slide"]["name"] == AWKWARD
    assert "?case=O%27Neil%20%3C%2Fscript%3E" in admin.get(f"/projects/{project.pk}/counts/").text


def test_a_typed_imitation_of_a_reference_stays_as_typed(slides, project, cast, signed_in):
    for typed in (f"\\ufdd0slide:{slides[0].pk}\\ufdd1", f"\\ufdd0slide:{slides[0].pk}\ufdd1"):
        Project.objects.update(question=typed)
        assert signed_in(cast.annotator).get(f"/api/projects/{project.pk}/").json()["question"] == typed


def test_a_reading_error_does_not_name_the_file(slides, cast, signed_in):
    error = UnreadableSlide("cannot open /data/anna.svs; anna.svs is cut off", Path("/data/anna.svs"))
    assert "anna" not in str(error)
    slides[0].path.unlink()
    page = signed_in(cast.annotator).get(f"/slides/{slides[0].pk}/").text
    assert f"{slides[0].pseudonym} cannot be shown" in page
    assert "anna" not in page.lower()


def test_a_renamed_case_keeps_its_pseudonyms(slides, project, cast):
    before = pseudonyms(project)
    correct_slides(slides=slides[1::-1], row=ManifestRow(case="Anna Rot"), by=cast.admin)
    assert pseudonyms(project) == before
    assert project.cases.get(name="Anna Rot").pseudonym == before[0].removesuffix("-A")


def test_a_moved_slide_takes_the_pseudonym_of_its_new_case_and_is_found_by_the_old(slides, project, cast, signed_in):
    first, moved, other = pseudonyms(project)
    correct_slides(slides=[slides[1]], row=ManifestRow(case="Bernd Voss"), by=cast.admin)
    assert pseudonyms(project) == [first, other[:-1] + "B", other]
    assert found(signed_in(cast.annotator), project, q=moved) == [other[:-1] + "B"]
    assert add_slide(project, "anna-new", picture(64, 64), case="Anna Roth").pseudonym == first[:-1] + "C"
    correct_slides(slides=[slides[1]], row=ManifestRow(case="Anna Roth"), by=cast.admin)
    assert slides[1].pseudonym == moved


def test_cases_joined_under_a_new_name_share_the_first_pseudonym(slides, project, cast):
    anna = slides[0].case.pseudonym
    join_cases(project=project, case_ids=[slides[0].case_id, slides[2].case_id], by=cast.admin, name="Joined")
    assert pseudonyms(project) == [f"{anna}-A", f"{anna}-B", f"{anna}-C"]


@pytest.mark.long
def test_an_archive_keeps_pseudonyms_and_an_older_one_keeps_showing_names(slides, project, tmp_path):
    archive = archive_of(project, tmp_path / "nails.zip")
    copy = import_archive(archive)
    assert (pseudonyms(copy), copy.shows_names) == (pseudonyms(project), False)

    def as_before(row):
        for column in ("pseudonym", "former_pseudonyms", "shows_names"):
            row.pop(column, None)

    tables = [f"tables/{table}.jsonl" for table in ("projects.project", "projects.case", "slides.slide")]
    older = import_archive(repacked(archive, dict.fromkeys(tables, as_before)), name="Older")
    older.refresh_from_db()
    anna = older.cases.get(name="Anna Roth").pseudonym
    assert (pseudonyms(older)[:2], older.shows_names) == ([f"{anna}-A", f"{anna}-B"], True)
