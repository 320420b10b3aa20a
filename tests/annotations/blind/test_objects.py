"""Assignments in which people mark single objects."""

import pytest
import shapely

from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from tests.support.archives import archive_of, import_archive
from tests.support.general import cells_project, slide_of_cells
from tests.support.helpers import draw

MARKS = [
    [("lymphocyte", 50, 50), ("lymphocyte", 150, 50), ("mitosis", 250, 50)],
    [("lymphocyte", 56, 50), ("mitosis", 150, 50), ("mitosis", 250, 58), ("lymphocyte", 50, 200)],
]


@pytest.fixture
def project(home):
    return cells_project()


@pytest.fixture
def slide(project):
    return slide_of_cells(project, "field", mpp=0.5)


def compare(team, slide, **settings):
    team.start(slide, people=2, classes=("lymphocyte", "mitosis"), compares="objects", **settings)
    for person, marks in enumerate(MARKS):
        for name, x, y in marks:
            point = {"kind": "point", "geometry": to_geojson(shapely.Point(x, y))}
            assert team.draw(person, slide, (0, 0, 1, 1), name, **point).status_code == 200
        team.outline(slide, *[[]] * (person + 1))
    team.close()


def figures(client, assignment_id):
    rows = client.get(f"/api/assignments/{assignment_id}/agreement/").json()
    return {row["class_name"]: row["dice"]["estimate"] for row in rows if row["a"] is None}


def test_marks_are_matched_one_to_one(team, slide):
    compare(team, slide)
    assert figures(team.admin, team.id) == pytest.approx({None: 6 / 7, "lymphocyte": 2 / 4, "mitosis": 2 / 3})
    page = team.admin.get(f"/assignments/{team.id}/").text
    assert ("<th>F1</th>" in page, "Any class" in page, "same class <b>67%</b>" in page) == (True, True, True)
    assert team.assigned()[0]["disputed_share"] == 0.5


def test_the_reach_of_points_is_in_micrometres(team, slide):
    compare(team, slide, reach_um=3.5)
    assert figures(team.admin, team.id)[None] == pytest.approx(4 / 7)


def test_adopting_stores_whole_objects_and_leaves_ties_unknown(team, slide, cast):
    draw(slide, cast.admin, "mitosis", (40, 40, 60, 60))
    compare(team, slide)
    team.adopt()
    objects = Revision.objects.classed().filter(slide=slide).order_by("shape_class")
    assert [(each.kind, each.shape_class.name) for each in objects] == [("point", "lymphocyte"), ("point", "mitosis")]
    reviewed = from_geojson(Revision.objects.live().get(slide=slide, kind="reviewed").geometry)
    inside = [reviewed.contains(shapely.Point(x, y)) for x, y in [(50, 50), (150, 50), (50, 200), (300, 250)]]
    assert inside == [True, False, False, True]


def test_one_class_of_two_makes_no_area_fully_annotated(team, slide):
    team.start(slide, people=2, classes=("mitosis",), compares="objects")
    team.outline(slide, [], [])
    team.close()
    team.adopt()
    assert not Revision.objects.live().filter(slide=slide).exists()


def test_an_archive_keeps_the_figures(team, slide, project, cast, signed_in, tmp_path):
    compare(team, slide)
    copy = import_archive(archive_of(project, tmp_path / "project.zip"))
    copy.memberships.update_or_create(user=cast.admin, defaults={"role": "admin"})
    assert figures(signed_in(cast.admin), copy.assignments.get().pk) == figures(team.admin, team.id)


def test_a_project_of_cells_proposes_to_compare_objects(team, project):
    assert 'value="objects" checked' in team.admin.get(f"/projects/{project.pk}/assignments/").text
