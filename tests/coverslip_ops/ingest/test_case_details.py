import pytest

from coverslip.errors import CoverslipError
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.models import CaseDetail
from coverslip_ops.catalog.corrections import join_cases
from tests.support.archives import archive_of, import_archive
from tests.support.general import regions_project
from tests.support.helpers import picture, save_png
from tests.support.slide_imports import bring_in

TABLE = """file,Last name,First name,Age,Site,Born
a,Placeholder,One,61,toe,1.2.1965
b,PLACEHOLDER,One,61,thumb,1.2.1965
c,Placeholder,Two,47,toe,
"""


@pytest.fixture
def folder(project, tmp_path):
    for side, name in enumerate("abc", 50):
        save_png(tmp_path / "in" / f"{name}.png", picture(side, side))
    bring_in(project, tmp_path / "in", manifest=TABLE)
    return tmp_path / "in"


def case_of(project, name):
    return project.slides.get(name=f"{name}.png").case


def details(client, case):
    shown = client.get(f"/api/cases/{case.pk}/details/").json()["details"]
    return {detail["title"]: detail["values"] for detail in shown}


def test_a_case_has_the_values_of_all_its_slides_and_only_admins_see_who_it_is(project, cast, signed_in, folder):
    case = case_of(project, "a")
    assert case == case_of(project, "b") != case_of(project, "c")
    clinical = {"Age": ["61"], "Site": ["toe", "thumb"]}
    assert details(signed_in(cast.annotator), case) == clinical
    assert details(signed_in(cast.admin), case) == clinical | {
        "Born": ["1.2.1965"],
        "Patient name": ["Placeholder One"],
    }
    assert "Placeholder One" in signed_in(cast.admin).get(f"/projects/{project.pk}/cases/").text
    for address in ("/projects/{}/cases/", "/projects/{}/", "/api/projects/{}/slides/", "/api/projects/{}/cases/"):
        text = signed_in(cast.annotator).get(address.format(project.pk)).text
        assert case.name in text
        assert "placeholder one" not in text.lower()
        assert "1.2.1965" not in text


def test_an_admin_who_judges_blind_sees_nothing_of_that_case_and_nobodys_identity(project, cast, signed_in, folder):
    project.slides.get(name="b.png").embargoes.create(user=cast.admin, holder="study:1")
    admin = signed_in(cast.admin)
    assert admin.get(f"/api/cases/{case_of(project, 'a').pk}/details/").status_code == 404
    assert details(admin, case_of(project, "c")) == {"Age": ["47"], "Site": ["toe"]}


def test_a_later_table_replaces_what_it_states_and_opens_nothing_unasked(project, cast, signed_in, folder):
    bring_in(project, folder, manifest="file,Age\nc,47\n", choices=Choices(columns={"Age": "private"}))
    result = bring_in(project, folder, manifest="file,age,Site,PCR\nc,48,,negative\n")
    assert "c.png: The table replaced the earlier value of age." in result["notes"]
    assert details(signed_in(cast.annotator), case_of(project, "c")) == {"Site": ["toe"], "PCR": ["negative"]}
    assert details(signed_in(cast.admin), case_of(project, "c"))["age"] == ["48"]


def test_details_and_patients_are_still_known_after_a_join_and_an_archive(project, cast, signed_in, folder, tmp_path):
    join_cases(project=project, case_ids=list(project.cases.values_list("pk", flat=True)), by=cast.admin, name="J1")
    assert details(signed_in(cast.annotator), case_of(project, "a"))["Age"] == ["61", "47"]
    copy = import_archive(archive_of(project, tmp_path / "a.zip"))
    bring_in(copy, save_png(folder / "d.png", picture(60, 60)), manifest="file,Patient name\nd,placeholder two\n")
    assert case_of(copy, "d").name == "J1"
    assert copy.slides.get(name="a.png").case_details.get(title="Born").private


def test_a_name_that_two_cases_share_finds_neither(project, folder):
    bring_in(project, folder, manifest="file,Patient ID,Patient name\na,1,Same Name\nb,2,Same Name\n")
    with pytest.raises(CoverslipError, match="line 2: Several cases have a patient named Same Name"):
        bring_in(project, folder, manifest="file,Patient name\nc,Same Name\n")


@pytest.mark.parametrize("title", ["label", "Diagnosis"])
@pytest.mark.parametrize("columns", ["file", "file,case"])
def test_without_a_call_a_diagnosis_is_kept_with_the_case(home, tmp_path, columns, title):
    project = regions_project()
    paths = [save_png(tmp_path / f"{name}.png", picture(30, 30)) for name in "ab"]
    rows = [",".join([name] * len(columns.split(",")) + ["psoriasis"]) for name in "ab"]
    result = bring_in(project, *paths, manifest="\n".join([f"{columns},{title}", *rows]))
    assert list(project.slides.values_list("label", flat=True)) == ["", ""]
    assert list(CaseDetail.objects.values_list("title", "value")) == [(title, "psoriasis")] * 2
    assert "gives a label" not in " ".join(result["notes"])
