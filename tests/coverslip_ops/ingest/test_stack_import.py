import io
import shutil
import uuid

import numpy as np
import pytest
from PIL import Image

from coverslip.imaging.coordinates import Window
from coverslip.imaging.reader import open_slide
from coverslip.projects.models import Project
from tests.support.helpers import class_id, picture, save_png, work
from tests.support.slide_imports import bring_in, causes
from tests.support.stacks import flat_planes, save_imagej, save_pages


def save_planes(folder, greys_by_name, size=(60, 40)):
    for name, grey in greys_by_name.items():
        save_png(folder / name, picture(*size, ground=(grey,) * 3))
    return folder


def greys_of(project):
    return {
        slide.name: open_slide(slide.path).read_planes(Window(20, 20, 1, 1)).ravel().tolist()
        for slide in project.slides.all()
    }


@pytest.mark.parametrize(
    ("manifest", "names"),
    [
        ("file,case,plane\nf1_z2.png,P,1\nf1_z1.png,P,0\nf2_z1.png,P,0\nf2_z2.png,P,1", ("f1", "f2")),
        ("file,plane\nf1_z2.png,2\nf1_z1.png,1\nf2_z1.png,1\nf2_z2.png,2", ("f1", "f2")),
        ("file,case,plane\nf1_z1.png,P,1\nf1_z2.png,,2\nf2_z1.png,Q,1\nf2_z2.png,,2", ("f1", "f2")),
        ("file,stack,plane\nf1_z1.png,A,-1\nf1_z2.png,A,0\nf2_z1.png,B,1.0\nf2_z2.png,B,2.0", ("A", "B")),
    ],
)
def test_numbered_files_become_stacks(project, tmp_path, manifest, names):
    folder = save_planes(tmp_path / "in", {"f1_z1.png": 10, "f1_z2.png": 20, "f2_z1.png": 30, "f2_z2.png": 40})
    result = bring_in(project, folder, manifest=manifest)
    assert greys_of(project) == {f"{names[0]}.png": [10, 20], f"{names[1]}.png": [30, 40]}
    assert (result["failed"], result["unmatched"]) == ([], [])
    assert len(bring_in(project, folder, manifest=manifest)["skipped"]) == 2


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a1.png,1,\na2.png,2,\na3.png,3,", "plane 3 is missing: there is no file a3.png"),
        ("a1.png,1,\na2.png,3,", "plane 2 is missing"),
        ("a1.png,1,\na9.png,2,", "a1.png has 60 x 40 pixels, but a9.png has 61 x 40"),
        ("a1.png,1,\na2.png,1,", "a1.png and a2.png are both plane 1"),
        ("a1.png,1,positive\na2.png,2,negative", "differ in label"),
    ],
)
def test_a_stack_that_does_not_add_up_is_refused_with_the_reason(project, tmp_path, rows, cause):
    folder = save_planes(save_planes(tmp_path / "in", {"a1.png": 10, "a2.png": 20}), {"a9.png": 30}, (61, 40))
    result = bring_in(project, folder, manifest=f"file,plane,label\n{rows}")
    assert cause in causes(result)["a.png"]
    assert not project.slides.filter(planes__gt=1).exists()


def test_the_command_names_its_option_unless_the_project_is_one_of_stacks(project, tmp_path):
    path = save_pages(tmp_path / "a.tif", flat_planes([10, 20]))
    assert "--pages planes" in causes(bring_in(project, path))["a.tif"]
    Project.objects.update(template="focal-stack")
    assert "a.tif: Its 2 pages are taken as focal planes." in bring_in(project, path)["notes"]
    assert greys_of(project) == {"a.tif": [10, 20]}


def test_the_browser_is_asked_and_need_not_upload_again(project, cast, signed_in, tmp_path, home):
    admin = signed_in(cast.admin)
    with save_pages(tmp_path / "a.tif", flat_planes([10, 20])).open("rb") as file:
        job = admin.post(f"/api/projects/{project.pk}/slides/", {"files": [file]}).json()["id"]
    work()
    assert "They are focal planes" in admin.get(f"/jobs/{job}/").text
    statuses = [admin.post(f"/api/jobs/{job}/pages/", {"pages": each}).status_code for each in ("x", "2", "2")]
    work()
    assert (statuses, greys_of(project)) == ([400, 202, 400], {"a.tif": [20]})
    assert "Only page 2 of its 2 is shown" in admin.get(f"/slides/{project.slides.get().pk}/").text
    assert list((home / "uploads").iterdir()) == []


def test_a_slide_without_its_files_gets_them_back_only_as_it_was(project, tmp_path):
    path = save_pages(tmp_path / "a.tif", flat_planes([10, 20]))
    bring_in(project, path, pages="2")
    shutil.rmtree(project.slides.get().folder)
    path = path.rename(tmp_path / "other.tif")
    assert "Only page 2 of its 2" in causes(bring_in(project, path, pages="1"))["other.tif"]
    assert "a.tif has its picture again." in bring_in(project, path, pages="2")["notes"]
    assert greys_of(project) == {"a.tif": [20]}


@pytest.fixture
def stack(project, tmp_path):
    bring_in(project, save_imagej(tmp_path / "a.tif", flat_planes([30, 60, 210])))
    return project.slides.get()


def test_tiles_come_from_the_plane_that_is_asked_for(stack, cast, signed_in):
    client, url = signed_in(cast.annotator), f"/api/slides/{stack.pk}/tiles/0/0/0/"
    tiles = [client.get(url + query).content for query in ("?plane=0", "?plane=2", "")]
    assert [np.asarray(Image.open(io.BytesIO(tile)))[9, 9, 0] for tile in tiles] == [30, 210, 100]
    assert {client.get(f"{url}?plane={plane}").status_code for plane in ("3", "-1", "../x")} == {404}


def test_a_shape_keeps_its_plane_until_it_is_given_another(stack, cast, signed_in):
    client, url = signed_in(cast.annotator), f"/api/slides/{stack.pk}/shapes/{uuid.uuid4()}/"
    shape = {"kind": "point", "class_id": class_id(stack.project, "tinea")}
    shape["geometry"] = {"type": "Point", "coordinates": [5, 5]}

    def put(version, **plane):
        return client.put(url, shape | plane | {"base_version": version}, "application/json").json()

    assert "has 3 planes" in put(0, plane=3)["detail"]
    assert [put(0, plane=2)["plane"], put(1)["plane"], put(2, plane=None)["plane"]] == [2, 2, None]


def test_the_name_of_a_stack_is_never_a_path(project, tmp_path):
    folder = save_planes(tmp_path / "in", {"a1.png": 10, "a2.png": 20})
    bring_in(project, folder, manifest="file,stack,plane\na1.png,../12/26,1\na2.png,../12/26,2")
    assert project.slides.get().name == "..-12-26.png"
