"""Slides that came without a case, and making them one patient."""

import pytest

from coverslip.projects.models import Case
from coverslip.slides.manifest import ManifestRow
from coverslip_ops.catalog.corrections import apply_row
from tests.support.helpers import add_slide, annotated_slide, picture
from training.rounds.proposal import PATIENTS_UNKNOWN, propose_round


@pytest.fixture
def join(project, cast, signed_in):
    def post(*slides, **more):
        body = {"case_ids": [slide.case_id for slide in slides], **more}
        return signed_in(cast.admin).post(f"/api/projects/{project.pk}/joined-cases/", body).json()

    return post


def test_a_round_says_that_patients_are_unknown_until_they_are_joined(project, cast, join):
    def caveats():
        return propose_round(project, "darkness").plans("quick")["segmenter"].caveats

    annotated_slide(project, cast.annotator, "listed", case="listed")
    assert caveats() == []
    first = annotated_slide(project, cast.annotator, "scan")
    second = annotated_slide(project, cast.annotator, "scan", "validation", lab="North")
    assert caveats() == [PATIENTS_UNKNOWN]
    assert "Another case is named Listed" in join(first, second, name="Listed")["detail"]
    joined = join(first, second, name="patient")
    assert (joined["split"], joined["lab"], caveats()) == ("validation", "North", [])
    assert [(case.name, case.slides.count()) for case in project.cases.all()] == [("listed", 1), ("patient", 2)]


def test_joining_moves_no_slide_out_of_its_split_nor_out_of_hiding(project, cast, join):
    learnt, reserved, hidden = (
        add_slide(project, f"{each} scan", picture(20, 20), split=each) for each in ("train", "test", "")
    )
    hidden.embargoes.create(user=cast.admin, holder="study:1")
    assert "not in this project" in join(learnt, hidden)["detail"]
    assert "Put them into one split" in join(learnt, reserved)["detail"]
    Case.objects.update(split_fixed=True)
    assert "flatter" in join(learnt, reserved)["detail"]
    assert project.cases.count() == 3


def test_a_table_confirms_a_case_but_saving_other_details_does_not(project, slide, cast, signed_in):
    signed_in(cast.admin).patch(f"/api/slides/{slide.pk}/", {"case": "first", "mpp": 0.5}, "application/json")
    assert project.cases.filter(assumed=True, slides__mpp=0.5).exists()
    apply_row(slide, ManifestRow(case="first"), None)
    assert not project.cases.get().assumed
