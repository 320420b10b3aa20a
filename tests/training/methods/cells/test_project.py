"""A cells project from files to a plan, with no option given. All images are synthetic."""

import pytest

from annotations.formats import geojson
from annotations.import_export.importer import start_annotation_import
from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip_site.demo.cells import CLASSES, make_field, write_slides
from coverslip_site.demo.seeding import import_synthetic_slides
from tests.support.helpers import add_slide, draw
from training.methods.cells.planning import PRESUMED
from training.rounds.proposal import propose_round


@pytest.fixture
def project(cast):
    return create_project(name="Cells", template="cells", by=cast.admin, classes=CLASSES)


def test_imported_cells_can_be_trained_on_where_drawn_ones_need_a_finished_view(project, cast, tmp_path):
    field = make_field(1, width=320, height=240)
    slide = add_slide(project, "field", field.pixels, split="train")
    for cell in field.cells[:4]:
        draw(slide, cast.admin, cell.name, cell.geometry.bounds, kind="box")
    assert [problem.remedy for problem in propose_round(project).problems] == ["review"]

    geojson.write(tmp_path / "field.geojson", field.cells[4:])
    wait_for(start_annotation_import(project=project, paths=[str(tmp_path / "field.geojson")], by=None))
    assert PRESUMED in propose_round(project).plans("standard")["finder"].caveats


def test_the_demo_can_be_trained_with_the_presets_that_its_page_offers(project, cast, signed_in):
    import_synthetic_slides(project, write_slides, wait_for)
    proposal = propose_round(project)
    assert proposal.plans("quick")["finder"].settings["forms"] == ("outline",) * 3
    with pytest.raises(CoverslipError, match="has no preset 'paper'"):
        proposal.plans("paper")
    page = signed_in(cast.admin).get(f"/projects/{project.pk}/rounds/").text
    assert 'value="quick"' in page
    assert 'value="paper"' not in page
