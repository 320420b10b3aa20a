import io
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest

from annotations.labels.answers import label_slide
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip_ops.erasure.eraser import erase
from coverslip_site.cli import evaluation as commands
from tests.support.archives import no_trial  # noqa: F401
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import add_slide, annotated_slide, draw, picture, train, work
from tests.support.studies import labelled_slide, opened
from tests.support.training.evaluations import evaluated
from tests.support.wording import PageText, about_calls
from training.import_export.model_export import start_model_export
from training.import_export.model_import import start_model_import
from training.model_report.checklist import IF_LACKING, checklist_items
from training.model_report.cohort import Cohort
from training.model_report.export import start_model_report
from training.model_report.methods_paragraph import FORECAST
from training.model_report.report import ModelReport

pytestmark = pytest.mark.long
ODD_LAB = "=1+1 <b>&"


def report_of(version, stored=None):
    version.refresh_from_db()
    return ModelReport(Cohort(version, stored))


def rows(report, title):
    table = next(table for table in report.tables if table.title.endswith(title))
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def flow(report):
    return {row["Step"] or row["Of these"]: row["Cases"] for row in rows(report, "Flow of cases")}


def text_of(report):
    return " ".join(PageText(report.document().decode()).pieces)


@pytest.fixture
def version(project, cast):
    """Each box of tinea has 1,800 pixels of 0.5 µm."""
    cases = [
        ("Mustermann", "train", "Essen"),
        ("Mustermann", "train", "Essen"),
        ("Beispiel", "train", ODD_LAB),
        ("Exempel", "validation", "essen"),
        ("Probst", "test", "Salzburg"),
    ]
    for number, (case, split, lab) in enumerate(cases):
        slide = annotated_slide(project, cast.annotator, f"{case}-{number}", split, case=case, lab=lab, mpp=0.5)
        slide.case_details.create(title="Sex", value="f", private=False)
        slide.case_details.create(title="Remark", value=f"Mother of {case}", private=False)
        slide.case_details.create(title="First name", value="Erika", private=True)
        label_slide(slide=slide, answer="positive", by=cast.admin)
    first = project.slides.get(name="Mustermann-0.png")
    draw(first, cast.admin, "tinea", (100, 100, 160, 130))
    draw(first, cast.admin, "serum", (0, 0, 60, 10))
    labelled_slide(project, "Fehler", "negative", dark=[(20, 20, 120, 120)], lab="Salzburg", mpp=0.5, case="Fehler")
    add_slide(project, "Leer", picture(400, 300), split="test", mpp=0.5)
    add_slide(project, "Offen", picture(400, 300), mpp=0.5)
    return train(project)


def test_cohort_annotations_and_flow_are_those_of_the_version(version, cast):
    project = version.project
    stored = evaluated(project)
    draw(project.slides.get(name="Beispiel-2.png"), cast.admin, "tinea", (200, 200, 300, 280))
    annotated_slide(project, cast.admin, "later", "train", lab="Mainz", mpp=0.5)
    project.cases.filter(name="Beispiel").update(lab="Renamed")
    report = report_of(version, stored)

    by_lab = {row.pop("Laboratory"): list(row.values()) for row in rows(report, "Cohort by split and laboratory")}
    assert by_lab == {
        ODD_LAB: [1, 1, 0, 0, 0, 0, 1, 1],
        "Essen": [1, 2, 1, 1, 0, 0, 2, 3],
        "Salzburg": [0, 0, 0, 0, 2, 2, 2, 2],
        "All": [2, 3, 1, 1, 2, 2, 5, 6],
    }
    tinea, serum, *_ = rows(report, "objects: training")
    assert (tinea["Class"], tinea["Cases"], tinea["Outlines"], serum["Outlines"]) == ("tinea", 2, 4, 1)
    assert (tinea["Area (mm²)"], tinea["Share of area"]) == pytest.approx((3 * 1800 * 0.25 / 1e6, 0.9))
    people = {row["Who"]: (row["Shapes: training"], row["Slide labels: test"]) for row in rows(report, "Who annotated")}
    assert people == {"admin": (2, 1), "annotator": (6, 0), "Imported from files": (0, 1)}
    by_column = {(row["Property"], row["Value"]): row["All"] for row in rows(report, "Cases of each split")}
    assert by_column == {
        ("Sex", "f"): "4 (80.0%)",
        ("Sex", "not recorded"): "1 (20.0%)",
        ("Remark", "other"): "4 (80.0%)",
        ("Remark", "not recorded"): "1 (20.0%)",
    }
    assert flow(report) == {
        "In the project": 7,
        "Excluded": 2,
        "Test case left out. The slide has nothing to score against": 1,
        "Not yet labelled or annotated when the version was trained": 1,
        "Included": 5,
        "Training": 2,
        "Validation": 1,
        "Test": 2,
    }
    text = text_of(report)
    assert "look 1 at the test cases, of 1" in text
    assert "Only test cases came from Salzburg" in text
    assert "not as they are today" in text


def test_a_version_counts_the_slides_that_only_its_ancestor_had(version):
    project = version.project
    later = train(project)
    snapshot = later.round.snapshot
    without = replace(snapshot, slides=[entry for entry in snapshot.slides if entry.lab != ODD_LAB])
    project.rounds.filter(version=later).update(snapshot=without)
    assert flow(report_of(later))["Training"] == 1
    project.rounds.filter(version=later).update(earlier=version)
    report = report_of(later)
    assert flow(report)["Training"] == 2
    assert flow(report)["Test case that is not scored in this report"] == 3
    assert "Version 2 went on from version 1" in text_of(report)
    assert "has not been scored on test cases" in report.headline


def test_the_download_has_pseudonyms_alone_and_keeps_text_as_text(version, cast, signed_in):
    project = version.project
    project.synthetic = True
    project.save()
    evaluated(project)
    client = signed_in(cast.admin)
    assert "Model report" in client.get(f"/rounds/{version.round_id}/").text
    job = client.post(f"/api/versions/{version.pk}/report/").json()
    work()
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/api/jobs/{job['id']}/download/").getvalue()))
    workbook = openpyxl.load_workbook(io.BytesIO(archive.read("tables.xlsx")))
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row if cell.value is not None]
    files = {name: archive.read(name).decode() for name in archive.namelist() if name != "tables.xlsx"}
    files["tables.xlsx"] = " ".join(str(cell.value) for cell in cells)

    for name, content in files.items():
        assert not re.search("Mustermann|Beispiel|Exempel|Probst|Fehler|Leer|Offen|Erika|\ufdd0", content), name
        assert "ynthetic" in content, name
        if name.endswith(".svg"):
            ElementTree.fromstring(content)
    assert project.slides.get(name="Fehler.png").pseudonym in files["report.html"]
    assert "data:image/jpeg" in files["report.html"]
    assert {"figures/figure-1-flow-of-cases.svg", "methods.txt"} < set(files)
    assert "=1+1 &lt;b&gt;&amp;" in files["report.html"]
    assert ODD_LAB not in files["report.html"]
    assert {cell.data_type for cell in cells if cell.value == ODD_LAB} == {"s"}
    assert any(cell.value == pytest.approx(0.9) for cell in cells if cell.data_type == "n")
    assert Event.objects.filter(action="exported model report", actor=cast.admin).count() == 1

    erased = project.cases.get(name="Beispiel")
    wait_for(erase(subject=erased, by=None))
    assert client.get(f"/api/jobs/{job['id']}/download/").status_code == 404
    report = report_of(version, project.evaluations.get())
    assert flow(report)["Training"] == 1
    assert ODD_LAB not in text_of(report)
    assert "1 erasure" in text_of(report)
    wait_for(erase(subject=project.cases.get(name="Fehler"), by=None))
    assert "Some test cases have been erased" in text_of(report_of(version, project.evaluations.get()))


def test_an_admin_who_reads_blind_gets_no_report(version, cast):
    project = version.project
    queued = start_model_report(version=version, stored=evaluated(project), by=cast.admin)
    opened(project, [project.slides.get(name="Fehler.png")], [cast.admin, "B"], version=None)
    with pytest.raises(CoverslipError, match="judge blind"):
        start_model_report(version=version, stored=None, by=cast.admin)
    work()
    assert "judge blind" in Job.objects.get(pk=queued.pk).cause


def test_the_command_chooses_the_format_by_the_suffix(version, tmp_path):
    project = version.project

    def run(name):
        commands.evaluate.main([project.name, "--report", str(tmp_path / name)], standalone_mode=False)
        return tmp_path / name

    with pytest.raises(Exception, match=r"End it in \.html"):
        run("report.pdf")
    assert not project.evaluations.exists()  # a slip in the name costs no look at the test cases
    assert run("report.HTML").read_text().startswith("<!doctype html>")
    assert openpyxl.load_workbook(run("tables.xlsx")).sheetnames[:2] == ["Contents", "Table 1"]
    assert "report.html" in zipfile.ZipFile(run("all.zip")).namelist()


@pytest.mark.usefixtures("no_trial")
def test_an_imported_model_says_what_is_unknown(version, cast, tmp_path):
    wait_for(start_model_export(version=version, by=None, out=tmp_path / "model.zip"))
    other = create_project(name="Other", template="nail-histology", by=cast.admin)
    for split in ("train", "validation", "test"):
        annotated_slide(other, cast.admin, split, split, mpp=0.5, lab="Mainz")
    wait_for(start_model_import(project=other, path=tmp_path / "model.zip", by=None))
    imported = other.versions.get()
    report = report_of(imported, evaluated(other, version=imported.number))
    assert flow(report) == {
        "In the project": 3,
        "Excluded": 1,
        "Not needed to check the imported version": 1,
        "Included": 2,
        "Test": 1,
        "Held out to check it after import": 1,
    }
    text = text_of(report)
    assert "annotators there are unknown" in text
    assert "it learnt from 2 cases there, and was checked on 1." in text
    assert rows(report, "CLAIM checklist")[24]["Answered"] == "Only by you"


@pytest.mark.parametrize(("make", "make_slide"), [(regions_project, layered_slide), (cells_project, slide_of_cells)])
def test_the_report_of_a_general_template_speaks_of_no_calls(cast, make, make_slide):
    project = make(cast.admin)
    for split in ("train", "validation", "test"):
        make_slide(project, split, cast.admin, split=split)
    version = train(project, project.method)
    report = report_of(version, evaluated(project))
    assert about_calls(PageText(report.document().decode()).pieces) == set()
    assert "Area (mm²)" not in rows(report, "objects: test")[0]


def test_every_claim_item_is_answered_or_left_to_the_author():
    for available in (IF_LACKING, ()):
        items = checklist_items(available)
        assert [item.number for item in items] == list(range(1, 45))
        assert all(item.where or item.yours for item in items)


def test_a_plan_is_quoted_without_its_forecast_of_time():
    summary = "A U-Net at 0.5 µm a pixel: about 8 minutes on this machine's processor, less on a card. It maps serum."
    assert FORECAST.sub("", summary) == "A U-Net at 0.5 µm a pixel. It maps serum."
