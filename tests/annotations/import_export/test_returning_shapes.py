"""Shapes that go to QuPath, are edited there, and come back."""

import json
import uuid

import pytest
import shapely

from annotations.import_export import staging
from annotations.import_export.models import AnnotationImport
from annotations.import_export.undo import start_import_undo
from annotations.labels.answers import label_shape
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision, Shape
from coverslip.jobs.waiting import wait_for
from tests.support.annotation_files import areas, bring_in, feature, send_out, write
from tests.support.helpers import draw

ORIGINAL = ("outline", "tinea", 100)


@pytest.fixture
def edited(project, slide, cast, tmp_path):
    """Exports one shape. Returns a function that saves it as QuPath would after an edit."""
    draw(slide, cast.annotator, "tinea", (0, 0, 10, 10))
    send_out(project, tmp_path / "out", "geojson")
    exported = (tmp_path / "out" / "first.geojson").read_text()

    def save(side=10, name="tinea", folder="back", keeps_version=True):
        [returned] = json.loads(exported)["features"]
        returned["geometry"] = to_geojson(shapely.box(0, 0, side, side))
        returned["properties"]["classification"]["name"] = name
        if not keeps_version:
            del returned["properties"]["metadata"]["version"]
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        return write(tmp_path / folder / "first.geojson", returned)

    return save


def edit_here(slide, by, **edit):
    old = Revision.objects.shared().get()
    state = {"kind": old.kind, "geometry": old.geometry, "class_id": old.shape_class_id} | edit
    save_shape(slide=slide, shape_id=old.shape_id, base_version=old.version, by=by, **state)


def undo(result):
    return wait_for(start_import_undo(batch=AnnotationImport.objects.get(pk=result["import"]), by=None)).result


@pytest.mark.parametrize("keeps_version", [True, False])
def test_an_edit_changes_its_original_once_and_undo_restores_it(project, slide, edited, keeps_version):
    path = edited(20, "serum", keeps_version=keeps_version)
    result = bring_in(project, path)
    assert (result["shapes"], result["changed"], Shape.objects.count()) == (0, 1, 1)
    assert result["summary"] == "Changed 1 shape that had been edited elsewhere."
    assert areas(slide) == [("outline", "serum", 400)]
    slide.refresh_from_db()
    assert Revision.objects.shared().get().sequence == slide.edits == 2
    again = bring_in(project, path)
    assert (again["changed"], undo(again)["removed"]) == (0, 0)
    assert (undo(result)["restored"], areas(slide)) == (1, [ORIGINAL])
    assert (bring_in(project, path)["changed"], areas(slide)) == (1, [("outline", "serum", 400)])


@pytest.mark.parametrize("keeps_version", [True, False])
@pytest.mark.parametrize("edit", [{"geometry": to_geojson(shapely.box(0, 0, 5, 5))}, {"deleted": True}])
def test_what_a_colleague_has_changed_meanwhile_stays(project, slide, cast, edited, edit, keeps_version):
    edit_here(slide, cast.admin, **edit)
    theirs = areas(slide)
    assert bring_in(project, edited(keeps_version=keeps_version))["notes"] == []
    result = bring_in(project, edited(20, keeps_version=keeps_version))
    assert (areas(slide), result["conflicts"]) == (theirs, 1)
    assert "changed or deleted here too" in result["notes"][0]


def test_a_colleagues_class_and_the_files_outline_are_both_kept(project, slide, cast, edited):
    edit_here(slide, cast.admin, class_id=project.classes.get(name="serum").pk)
    bring_in(project, edited(20))
    assert areas(slide) == [("outline", "serum", 400)]


def test_a_class_that_people_have_voted_for_stays(project, slide, cast, edited):
    label_shape(shape=Shape.objects.get(), shape_class=project.classes.get(name="tinea"), by=cast.admin)
    assert (bring_in(project, edited(name="serum"))["conflicts"], areas(slide)) == (1, [ORIGINAL])


def test_an_edit_that_is_made_while_the_import_runs_stays(project, slide, cast, edited, monkeypatch):
    publish = staging.StagedImport.publish

    def edit_then_publish(staged):
        monkeypatch.setattr(staging.StagedImport, "publish", publish)
        edit_here(slide, cast.admin, geometry=to_geojson(shapely.box(0, 0, 5, 5)))
        publish(staged)

    monkeypatch.setattr(staging.StagedImport, "publish", edit_then_publish)
    assert (bring_in(project, edited(20))["conflicts"], areas(slide)) == (1, [("outline", "tinea", 25)])


def test_undo_leaves_a_shape_that_was_changed_again(project, slide, cast, edited):
    result = bring_in(project, edited(20))
    edit_here(slide, cast.admin, geometry=to_geojson(shapely.box(0, 0, 5, 5)))
    assert "could not be restored" in str(undo(result)["notes"])
    assert areas(slide) == [("outline", "tinea", 25)]


def test_of_two_files_that_edit_one_shape_the_second_is_reported(project, slide, edited, tmp_path):
    edited(20, folder="both/a")
    edited(30, folder="both/b")
    result = bring_in(project, tmp_path / "both")
    assert (areas(slide), result["conflicts"]) == ([("outline", "tinea", 400)], 1)


def test_a_file_from_qupath_that_is_edited_there_twice_is_undone_step_by_step(project, slide, tmp_path):
    foreign_id = str(uuid.uuid4())
    results = []
    for side in (10, 20, 30):
        path = write(tmp_path / "first.geojson", feature("tinea", shapely.box(0, 0, side, side)) | {"id": foreign_id})
        results.append(bring_in(project, path))
        assert areas(slide) == [("outline", "tinea", side**2)]
    assert "in place of the edit that an earlier import brought" in results[2]["notes"][0]
    for result, left in zip(results[::-1], ([400], [100], []), strict=True):
        undo(result)
        assert [area for _, _, area in areas(slide)] == left
    assert bring_in(project, path)["shapes"] == 1


def test_a_models_answer_about_a_shape_is_no_edit_of_it(project, slide, edited):
    path = edited(name="serum")
    answer = json.loads(path.read_text())[0]
    answer["properties"]["measurements"] = {"score": 0.9}
    assert (bring_in(project, write(path, answer))["changed"], areas(slide)) == (0, [ORIGINAL])
