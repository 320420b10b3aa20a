import io
import shutil
import zipfile

import pytest
from PIL import Image

from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.tiles import tile_layout
from tests.support.helpers import SHARED, annotated_slide, at_once, draw, picture, save_png, save_pyramid, train, work
from tests.support.slide_imports import bring_in


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        save_png(tmp_path / "in" / f"{name}.png", picture(120, 90))
    save_pyramid(tmp_path / "in" / "c.tif", picture(700, 600), mpp=0.25)
    return tmp_path / "in"


def test_the_manifest_gives_cases_labels_and_scales(project, folder):
    manifest = "file,case,split,label,lab,mpp\nA.PNG,007,test,positive,North,0.1\nb.png,007,,,,\ngone.png,1,,,,\n"
    result = bring_in(project, folder, manifest=manifest, mpp=0.4)
    rows = project.slides.values_list("name", "case__name", "case__split", "case__lab", "label", "mpp", "stain")
    assert list(rows) == [
        ("a.png", "007", "test", "North", "positive", 0.1, "PAS"),
        ("b.png", "007", "test", "North", "", 0.4, "PAS"),
        ("c.tif", "c", "", "", "", pytest.approx(0.25), "PAS"),
    ]
    assert result["unmatched"] == ["gone.png"]


def test_a_scans_own_pixel_size_counts_when_none_is_given(project, folder):
    bring_in(project, folder)
    assert [slide.mpp for slide in project.slides.all()] == [None, None, pytest.approx(0.25)]


def test_importing_twice_makes_one_slide_and_can_add_the_manifest_later(project, folder):
    bring_in(project, folder)
    shutil.copy(folder / "a.png", folder / "copy.png")
    result = bring_in(project, folder, manifest="file,case,label\na.png,P1,negative\ncopy.png,P2,positive\n")
    assert (result["imported"], result["failed"], project.slides.count()) == ([], [], 3)
    assert project.slides.values_list("case__name", "label").get(name="a.png") == ("P1", "negative")
    assert sorted(project.cases.values_list("name", flat=True)) == ["P1", "b", "c"]
    assert "same file as a.png" in result["notes"][0]


def test_simultaneous_imports_of_one_file_make_one_slide(project, folder):
    outcomes = at_once(
        *[lambda: import_slide(project=project, source=Source(folder / "a.png"), row=ManifestRow(), by=None)] * 4
    )
    assert sorted(created for _, created in outcomes) == [False, False, False, True]
    assert project.slides.get().path.exists()


def test_broken_files_are_named_with_their_cause_and_the_rest_goes_on(project, folder, home, settings):
    settings.MAX_SLIDE_BYTES = 500_000
    Image.effect_noise((300, 300), 50).save(folder / "cut.jpg")
    (folder / "cut.jpg").write_bytes((folder / "cut.jpg").read_bytes()[:9000])
    (folder / "cut.tif").write_bytes((folder / "c.tif").read_bytes()[:900])
    (folder / "empty.svs").touch()
    (folder / "cut.dcm").write_bytes(bytes(128) + b"DICM\x02\x00\x01\x00OB\x00\x00\x02")
    shutil.copy(folder / "a.png", folder / "M\udcfcller.png")
    (folder / "huge.svs").write_bytes(bytes(600_000))
    (folder / "text.png").write_text("<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>")
    (folder / "text.svs").write_text("no slide")
    causes = {failure["file"]: failure["cause"] for failure in bring_in(project, folder, folder / "gone.png")["failed"]}
    expected = {
        "cut.jpg": "damaged or incomplete",
        "cut.tif": "damaged or incomplete",
        "empty.svs": "empty",
        "cut.dcm": "damaged",
        "M?ller.png": "rename it",
        "huge.svs": "the limit is",
        "text.png": "not a PNG",
        "text.svs": "not a slide format",
        "gone.png": "no such file",
    }
    assert {name: expected[name] in cause for name, cause in causes.items()} == dict.fromkeys(expected, True)
    assert project.slides.count() == project.cases.count() == len(list(home.glob("slides/*/*"))) == 3


def test_a_manifest_cannot_move_a_case_to_another_split(project, folder):
    bring_in(project, folder / "a.png", manifest="file,case,split\na.png,1,test\n")
    result = bring_in(project, folder / "b.png", manifest="file,case,split\nb.png,1,train\n")
    assert "is in test, but the manifest says train" in result["failed"][0]["cause"]
    assert project.slides.count() == 1


def test_an_upload_is_imported_predicted_and_then_cleared_away(project, cast, signed_in, folder, home):
    annotated_slide(project, cast.annotator, "learnt")
    train(project)
    manifest = io.BytesIO(b"file;label\na.png;negative\n")
    manifest.name = "list.csv"
    with (folder / "a.png").open("rb") as file:
        answer = signed_in(cast.admin).post(
            f"/api/projects/{project.pk}/slides/", {"files": [file], "manifest": manifest}
        )
    work()
    assert answer.status_code == 202
    assert project.slides.values_list("label", "predictions__call").get(name="a.png") == ("negative", "undetermined")
    assert list((home / "uploads").iterdir()) == []


def test_an_export_is_a_download(project, cast, signed_in, slide):
    draw(slide, cast.annotator, "tinea", (0, 0, 9, 9))
    admin = signed_in(cast.admin)
    job = admin.post(f"/api/projects/{project.pk}/annotation-exports/", {"file_format": "geojson"}).json()
    work()
    archive = zipfile.ZipFile(io.BytesIO(admin.get(f"/api/jobs/{job['id']}/download/").getvalue()))
    assert archive.namelist() == ["first.geojson"]


def test_only_a_slide_that_nobody_worked_on_can_be_deleted(project, cast, signed_in, folder):
    bring_in(project, folder)
    drawn, mistaken, _ = project.slides.all()
    draw(drawn, cast.annotator, "tinea", (0, 0, 9, 9))
    statuses = [signed_in(cast.admin).delete(f"/api/slides/{slide.pk}/").status_code for slide in (drawn, mistaken)]
    work()
    assert (statuses, drawn.path.exists(), mistaken.folder.exists()) == ([400, 204], True, False)


@pytest.mark.shared
def test_every_real_scan_imports_and_serves_tiles(project, cast, signed_in):
    assert len(bring_in(project, SHARED / "slides")["imported"]) == 5
    for slide in project.slides.all():
        tile = signed_in(cast.annotator).get(f"/api/slides/{slide.pk}/tiles/0/0/0/", headers={"Accept": "image/jpeg"})
        side = tile_layout(slide)["tileSize"]
        assert (Image.open(io.BytesIO(tile.content)).size, slide.planes) == ((side, side), 1)


def test_cases_go_by_name_whatever_the_letter_case_and_an_unlisted_file_stays_alone(project, folder):
    save_png(folder / "d.png", picture(50, 50))
    bring_in(project, folder, manifest="file,case\nb.png,Müller\nc.tif,MÜLLER\nd.png,a\n")
    assert list(project.slides.values_list("case__name", flat=True)) == ["a (2)", "Müller", "Müller", "a"]


def test_another_pixel_size_for_a_known_file_is_not_passed_over_in_silence(project, folder):
    bring_in(project, folder / "a.png", mpp=2.5)
    assert "keeps its pixel size of 2.5" in bring_in(project, folder / "a.png", mpp=0.25)["notes"][0]
