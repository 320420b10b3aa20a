"""Reader studies in projects of regions and cells, whose slides have no label and no call."""

import pytest

from annotations.shapes.models import Revision
from coverslip.errors import CoverslipError
from studies.design.candidates import Candidates
from studies.design.cases import add_cases
from studies.design.drafts import create_study
from studies.design.stages import close_study, open_study, predict_cases
from studies.reading.voting import hand_in
from studies.reports.study_data import study_results
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import train, work
from tests.support.studies import draft, reading_of, vote


def taught(make_project, add, by):
    project = make_project(by)
    add(project, "taught", by, split="train")
    train(project, "")
    return project


def run(study, answers):
    predict_cases(study=study)
    work()
    open_study(study=study, by=None)
    for reader in study.readers.all():
        vote(study, reader.name, answers)
        hand_in(reading=reading_of(study, reader.name))
    close_study(study=study, by=None)


@pytest.mark.parametrize(
    ("make_project", "add", "main_class"),
    [(regions_project, layered_slide, "dermis"), (cells_project, slide_of_cells, "lymphocyte")],
)
def test_a_panel_and_the_model_say_which_class_predominates(cast, signed_in, make_project, add, main_class):
    project = taught(make_project, add, cast.admin)
    study = draft(project, [add(project, "unseen", split="test")])
    assert study.answers == [each.name for each in project.classes.all()]
    run(study, [main_class])
    assert (study.items.get().model_answer, study_results(study).models[0].cases) == (main_class, 1)
    assert signed_in(cast.admin).get(f"/studies/{study.pk}/", follow=True).status_code == 200


def test_the_model_types_the_cells_that_readers_type(cast):
    project = taught(cells_project, slide_of_cells, cast.admin)
    slide = slide_of_cells(project, "unseen", cast.admin, split="test")
    study = draft(project, readers="A", design="objects")
    cells = list(Revision.objects.classed().filter(slide=slide).order_by("id"))
    add_cases(study=study, sources=[f"shape-{cell.shape_id}" for cell in cells], by=None)
    types = [cell.shape_class.name for cell in cells]
    run(study, types)
    assert sorted(item.model_answer for item in study.items.all()) == sorted(types)


def test_a_region_is_no_finding_to_read(cast):
    project = taught(regions_project, layered_slide, cast.admin)
    work()
    assert project.slides.get().predictions.get().findings.exists()
    assert len(Candidates(draft(project, unit="findings"), None)) == 0


def test_no_design_needs_labels(home):
    with pytest.raises(CoverslipError, match="gives its slides no labels"):
        create_study(project=regions_project(), name="Trial", design="screening", by=None)
