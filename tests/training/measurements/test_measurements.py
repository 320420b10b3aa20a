"""The figures of synthetic slides, through the API, the page and the export."""

import csv
import io
import json
import uuid

import openpyxl
import pytest
import shapely
from click.testing import CliRunner

from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job
from coverslip.projects.classes import add_class
from coverslip.projects.models import Membership, Project, Role
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Embargo, Exposure
from coverslip.tables import writer
from coverslip_site.cli.measurements import measure
from tests.support.general import (
    CELLS,
    COLOURS,
    LAYERS,
    cells_project,
    layered_slide,
    painted,
    regions_project,
    slide_of_cells,
)
from tests.support.helpers import add_slide, annotated_slide, class_id, draw, picture, save_png, train, work
from training.measurements import filling
from training.measurements.measurer import Measurer
from training.measurements.models import CachedMeasurement
from training.measurements.rows import ADDED_TO_IMPORT
from training.methods.quality.flaws import OTHER_COLOURS

MM2 = 0.5**2 / 1e6  # of a pixel of the slides of cells


def rows_of(text, key):
    return {row[key]: row for row in csv.DictReader(io.StringIO(text))}


def table(client, project, by="slide", **query):
    answer = client.get(f"/api/projects/{project.pk}/measurements/", {"by": by, **query})
    return rows_of(answer.content.decode("utf-8-sig"), "file" if by == "slide" else "case")


def numbers(row, *keys):
    return [float(row[key]) if row[key] else None for key in keys]


def by_class(answer, member):
    return {entry["name"]: entry[member] for entry in answer.json()["classes"]}


def run_measure(*arguments):
    result = CliRunner().invoke(measure, [*map(str, arguments), "--json"])
    return json.loads(result.stdout)


def save_measurement(slide, by, kind, geometry, name):
    geometry = to_geojson(geometry)
    return save_shape(
        slide=slide, shape_id=uuid.uuid4(), base_version=0, kind=kind, geometry=geometry, by=by, name=name
    )


@pytest.mark.parametrize("targets", [[], ["mitosis"]])
def test_a_slides_flaws_stand_beside_its_figures_with_or_without_a_call(cast, signed_in, targets):
    project = cells_project(cast.admin, targets=targets)
    slide_of_cells(project, "taught", cast.admin, split="train", mpp=0.5)
    add_slide(project, "green", painted(CELLS, ground=(60, 170, 90)), split="train", mpp=0.5)
    train(project, "")
    work()
    assert OTHER_COLOURS in table(signed_in(cast.admin), project)["green.png"]["note"]


def test_layers_have_their_known_areas_and_follow_her_strokes(skin, cast, signed_in):
    client, slide = signed_in(cast.admin), skin.slides.get(name="new.png")
    url = f"/api/slides/{slide.pk}/measurements/"
    whole = client.get(url)
    assert by_class(whole, "area") == pytest.approx({"epidermis": 0.128, "dermis": 0.288}, rel=0.005)
    assert by_class(whole, "share") == pytest.approx({"epidermis": 80 / 260, "dermis": 180 / 260}, rel=0.005)
    assert (whole.json()["source"], whole.json()["count"], by_class(whole, "count")["dermis"]) == (
        "Version 1",
        None,
        None,
    )

    draw(slide, cast.admin, "epidermis", (0, 120, 100, 220))
    assert by_class(client.get(url), "area") == pytest.approx({"epidermis": 0.168, "dermis": 0.248}, rel=0.005)
    inside = client.post(url, {"geometry": to_geojson(shapely.box(200, 0, 300, 140))}, "application/json")
    assert by_class(inside, "share") == pytest.approx({"epidermis": 0.8, "dermis": 0.2}, rel=0.005)
    assert inside.json()["size"] == {"area": 56000, "length": 280, "width": 200}
    assert (inside.json()["source"], inside.json()["region_area"]) == (
        "Version 1, corrected by people",
        pytest.approx(0.056),
    )


def test_strokes_without_a_model_are_a_drawn_area_and_no_share(cast, signed_in):
    project = regions_project(cast.admin)
    layered_slide(project, "strokes", cast.admin, mpp=2)
    layered_slide(project, "bare", mpp=2)
    rows = table(signed_in(cast.admin), project)
    keys = ("drawn_area_mm2_dermis", "area_mm2_dermis", "share_dermis")
    assert (numbers(rows["strokes.png"], *keys), rows["strokes.png"]["made_by"]) == ([0.018, None, None], "People")
    assert numbers(rows["bare.png"], *keys) == [None, None, None]


def test_one_box_among_clicked_cells_is_not_their_drawn_area(cast, signed_in):
    project = cells_project(cast.admin)
    slide = slide_of_cells(project, "clicked", mpp=0.5)
    draw(slide, cast.admin, *CELLS[0])
    draw(slide, cast.admin, *CELLS[3])
    point = {"kind": "point", "geometry": to_geojson(shapely.Point(148, 208))}
    lymphocyte = class_id(project, "lymphocyte")
    save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=cast.admin, class_id=lymphocyte, **point)
    row = table(signed_in(cast.admin), project)["clicked.png"]
    keys = ("drawn_count_lymphocyte", "drawn_area_mm2_lymphocyte", "drawn_area_mm2_mitosis")
    assert numbers(row, *keys) == [2, None, pytest.approx(600 * MM2)]


def test_counts_follow_corrections_and_agree_with_the_page_of_counts(cells, cast, signed_in):
    client, slide = signed_in(cast.admin), cells.slides.get(name="new.png")
    keys = ("count_lymphocyte", "count_mitosis")
    corrections = [
        (lambda: None, [3, 1]),
        (lambda: draw(slide, cast.admin, "lymphocyte", CELLS[0][1], origin="accepted"), [3, 1]),
        (lambda: draw(slide, cast.admin, "mitosis", CELLS[1][1]), [2, 2]),
        (lambda: draw(slide, cast.admin, "mitosis", CELLS[2][1], origin="rejected", class_id=None), [1, 2]),
        (lambda: draw(slide, cast.admin, None, (200, 0, 400, 150)), [1, 1]),
    ]
    for correct, expected in corrections:
        correct()
        counted = rows_of(client.get(f"/api/projects/{cells.pk}/counts/").content.decode("utf-8-sig"), "case")["P1"]
        measured = table(client, cells, "case")["P1"]
        assert numbers(measured, *keys, "objects") == numbers(counted, *keys, "count") == [*expected, sum(expected)]
    assert numbers(measured, "density_per_mm2_mitosis", "fraction_mitosis") == pytest.approx([1 / (120_000 * MM2), 0.5])


def test_a_case_pools_sums_over_two_pixel_sizes_and_never_over_pixels(cells, cast, signed_in):
    client = signed_in(cast.admin)
    add_slide(cells, "coarse", painted(CELLS[3:], ground=COLOURS["dermis"]), mpp=1, case="P1")
    keys = ("tissue_area_mm2", "density_per_mm2_mitosis", "fraction_mitosis", "ratio_mitosis/lymphocyte")
    ratio = {"numerator": class_id(cells, "mitosis"), "denominator": class_id(cells, "lymphocyte")}
    waiting = table(client, cells, **ratio)["coarse.png"]
    assert (numbers(waiting, "count_mitosis", *keys[1:]), waiting["note"]) == (
        [None] * 4,
        "Version 1 has not predicted it yet.",
    )
    assert "1 of its 2 slides" in table(client, cells, "case")["P1"]["note"]

    train(cells, "")
    work()
    assert numbers(table(client, cells, "case", **ratio)["P1"], *keys) == pytest.approx([0.15, 2 / 0.15, 0.4, 2 / 3])

    cells.slides.filter(name="coarse.png").update(mpp=None)
    assert numbers(table(client, cells, "case", **ratio)["P1"], *keys) == [None, None, 0.4, pytest.approx(2 / 3)]
    in_pixels = table(client, cells)["coarse.png"]
    assert numbers(in_pixels, "tissue_area_mm2", "tissue_area_px2") == [None, 120_000]
    assert "in pixels" in in_pixels["note"]


def test_a_version_that_is_not_promoted_gives_no_figures(cells, cast, signed_in):
    client = signed_in(cast.admin)
    assert table(client, cells)["new.png"]["objects"] == "4"
    cells.versions.update(promoted=False)
    rows = table(client, cells)
    assert (rows["new.png"]["objects"], rows["taught.png"]["objects"], rows["taught.png"]["made_by"]) == (
        "",
        "4",
        "People",
    )


def test_a_test_slide_shows_no_prediction_until_it_is_labelled(project, cast, signed_in):
    annotated_slide(project, cast.annotator, "taught", "train")
    slide = add_slide(project, "test", picture(400, 300, [(20, 20, 60, 60)]), split="test")
    train(project)
    work()
    client = signed_in(cast.annotator)
    assert slide.predictions.finished().exists()
    assert by_class(client.get(f"/api/slides/{slide.pk}/measurements/"), "count")["tinea"] is None
    assert table(client, project)["test.png"]["count_tinea"] == ""
    assert not Exposure.objects.filter(slide=slide).exists()
    for answer, count in (("positive", "1"), ("negative", "0")):
        label_slide(slide=slide, answer=answer, by=cast.annotator)
        assert table(client, project)["test.png"]["count_tinea"] == count
    assert Exposure.objects.filter(slide=slide, user=cast.annotator).exists()


@pytest.fixture
def twins(cells, skin, tmp_path):
    """The same file in both projects: two lymphocytes in epidermis, one in dermis. Only `cells` has predicted it."""
    spots = [("lymphocyte", (x, y, x + 16, y + 16)) for x, y in ((40, 60), (140, 60), (300, 240))]
    source = Source(save_png(tmp_path / "both.png", painted(LAYERS + spots)))
    slide = import_slide(project=cells, source=source, row=ManifestRow(mpp=2), by=None)[0]
    train(cells, "")
    work()
    return slide, import_slide(project=skin, source=source, row=ManifestRow(mpp=2), by=None)[0]


def test_cells_are_counted_inside_the_regions_that_another_project_predicts(twins, cells, skin, cast, signed_in):
    client, inside = signed_in(cast.admin), class_id(skin, "dermis")
    rows = table(client, cells, inside=inside)
    assert rows["new.png"]["note"] == "Skin has no slide with this file that is open to you."
    assert (rows["both.png"]["objects"], rows["both.png"]["note"]) == (
        "",
        "In Skin: Version 1 has not predicted it yet.",
    )

    train(skin, "")
    work()
    draw(twins[1], cast.admin, "dermis", (280, 220, 340, 280))  # the map has a hole where the cell is
    row = table(client, cells, inside=inside)["both.png"]
    assert numbers(row, "count_lymphocyte", "tissue_area_mm2") == pytest.approx([1, 0.288], rel=0.005)
    assert (row["inside"].startswith("Skin:dermis (Version"), Exposure.objects.filter(slide=twins[1]).count()) == (
        True,
        1,
    )

    Embargo.objects.create(slide=twins[1], user=cast.admin, holder="study:1")
    assert table(client, cells, inside=inside)["both.png"]["note"] == rows["new.png"]["note"]


@pytest.mark.parametrize("method", ["ensemble", "a-removed-plugin"])
def test_classes_that_lie_nowhere_are_not_offered_to_measure_inside(twins, cells, skin, cast, signed_in, method):
    Project.objects.filter(pk=skin.pk).update(method=method)
    page = signed_in(cast.admin).get(f"/projects/{cells.pk}/measurements/").text
    assert "Inside dermis" not in page
    assert "Inside mitosis" in page


def test_another_projects_regions_are_only_for_somebody_who_may_see_both(twins, cells, skin, cast, signed_in):
    Membership.objects.create(project=cells, user=cast.annotator, role=Role.ADMIN)
    stranger, chosen = signed_in(cast.annotator), {"inside": class_id(skin, "dermis")}
    exports = f"/api/projects/{cells.pk}/measurement-exports/"
    assert stranger.get(f"/projects/{cells.pk}/measurements/", chosen).status_code == 404
    assert stranger.get(f"/api/projects/{cells.pk}/measurements/", chosen).status_code == 404
    assert stranger.post(exports, chosen).status_code == 404
    assert "Inside dermis" not in stranger.get(f"/projects/{cells.pk}/measurements/").text
    assert "Inside dermis" in signed_in(cast.admin).get(f"/projects/{cells.pk}/measurements/").text

    download = f"/api/jobs/{signed_in(cast.admin).post(exports, chosen).json()['id']}/download/"
    work()
    assert (signed_in(cast.admin).get(download).status_code, stranger.get(download).status_code) == (200, 403)


def test_a_slide_under_embargo_is_in_no_table(cells, cast, signed_in):
    client, slide = signed_in(cast.admin), cells.slides.get(name="new.png")
    Embargo.objects.create(slide=slide, user=cast.admin, holder="study:1")
    assert list(table(client, cells)) == ["taught.png"]
    assert client.get(f"/api/slides/{slide.pk}/measurements/").status_code == 404
    assert "P1" not in client.get(f"/projects/{cells.pk}/measurements/?by=case").text


def test_slow_slides_are_measured_by_a_job_and_then_never_again(cells, cast, signed_in, monkeypatch):
    client, page = signed_in(cast.admin), f"/projects/{cells.pk}/measurements/"
    monkeypatch.setattr(filling, "MAX_PIXELS_IN_REQUEST", 0)
    assert "0 of 2 slides measured" in client.get(page).text
    assert client.get(f"/api{page}").json() == {"waiting": 2}
    assert Job.objects.filter(kind="measure-slides").count() == 1
    work()
    monkeypatch.delattr(Measurer, "measure")
    assert "slides measured" not in client.get(page).text
    assert table(client, cells)["new.png"]["objects"] == "4"
    draw(cells.slides.get(name="new.png"), cast.admin, "mitosis", (5, 5, 20, 20))
    assert "1 of 2 slides measured" in client.get(page).text


def test_a_file_that_cannot_be_read_has_no_figures_and_stops_no_other(cells, cast, signed_in):
    slide = cells.slides.get(name="new.png")
    cells.slides.filter(pk=slide.pk).update(pixels_file="gone.tif")
    rows = table(signed_in(cast.admin), cells)
    assert (rows["new.png"]["note"], rows["new.png"]["objects"], rows["taught.png"]["objects"]) == (
        "Its file cannot be read.",
        "",
        "4",
    )


def test_a_slide_is_measured_once_its_file_is_back(cells, cast, signed_in):
    slide = cells.slides.get(name="new.png")
    cells.slides.filter(pk=slide.pk).update(pixels_file="later.png")
    assert table(signed_in(cast.admin), cells)["new.png"]["objects"] == ""
    slide.path.rename(slide.folder / "later.png")
    assert table(signed_in(cast.admin), cells)["new.png"]["objects"] == "4"


def test_the_page_sorts_undefined_figures_last_and_plots_cases_by_group(cells, cast, signed_in):
    few = add_slide(cells, "few", painted(CELLS[:1], ground=COLOURS["dermis"]), mpp=0.5)
    few.case_details.create(title="Site", value="<b>arm", private=False)
    train(cells, "")
    work()
    slide_of_cells(cells, "a-waiting", mpp=0.5)
    for sort, expected in (("objects", ["few", "new", "a-waiting"]), ("-objects", ["new", "few", "a-waiting"])):
        query = {"sort": sort, "figure": "objects", "group": "case_Site"}
        page = signed_in(cast.admin).get(f"/projects/{cells.pk}/measurements/", query).text
        rows = page.partition("<table")[2]
        assert sorted(expected, key=lambda name: rows.index(f">{name}.png")) == expected
    for words in ("&lt;b&gt;arm", ">1 case<", ">2 cases<", "median 1<", "median 4<", "undefined for 1 case"):
        assert words in page


def test_the_command_writes_every_table_and_text_stays_text(cells, cast, tmp_path):
    slide = cells.slides.get(name="new.png")
    save_measurement(slide, cast.admin, "distance", shapely.LineString([(0, 0), (300, 0)]), "=depth")
    save_measurement(slide, cast.admin, "measuring", shapely.box(0, 0, 200, 300), "left")
    slide.case_details.create(title="Surname", value="Private", private=True)
    result = run_measure("cells", "--out", tmp_path / "out", "--ratio", "mitosis/mitosis,lymphocyte")
    assert (result["slides"], result["objects"], result["version"], result["failed"]) == (2, 8, 1, [])

    texts = {path.stem: path.read_text("utf-8-sig") for path in (tmp_path / "out").glob("*.csv")}
    assert "Private" not in "".join(texts.values())
    assert rows_of(texts["cases"], "case")["P1"]["ratio_mitosis/mitosis,lymphocyte"] == "0.25"
    assert rows_of(texts["distances"], "name")["'=depth"]["length_um"] == "150.0"
    left = rows_of(texts["regions"], "name")["left"]
    assert numbers(left, "area_um2", "count_lymphocyte", "count_mitosis") == [15000, 2, 0]
    mitoses = [row for row in csv.DictReader(io.StringIO(texts["objects"])) if row["class"] == "mitosis"]
    assert [row["made_by"] for row in mitoses] == ["Version 1", "People"]
    for row in mitoses:
        assert numbers(row, "area_um2", "length_um", "width_um") == pytest.approx([150, 15, 10], rel=0.01)
    workbook = openpyxl.load_workbook(tmp_path / "out" / "measurements.xlsx")
    assert workbook.sheetnames == ["slides", "cases", "regions", "distances", "objects"]
    assert (workbook["distances"]["C2"].value, workbook["distances"]["C2"].data_type) == ("=depth", "s")


def test_the_command_counts_inside_a_drawn_class(cells, cast, tmp_path):
    add_class(project=cells, by=None, name="tumour", colour="#123456")
    draw(cells.slides.get(name="new.png"), cast.admin, "tumour", (20, 40, 80, 100))
    run_measure("cells", "--out", tmp_path, "--inside", "Cells:tumour", "--no-objects")
    rows = rows_of((tmp_path / "slides.csv").read_text("utf-8-sig"), "file")
    assert numbers(rows["new.png"], "objects", "objects_per_mm2") == pytest.approx([1, 1 / (3600 * MM2)])
    assert (rows["taught.png"]["objects"], rows["taught.png"]["note"]) == ("", "No tumour is drawn on it.")
    assert "has no class 'fat'" in run_measure("cells", "--out", tmp_path, "--inside", "fat")["error"]
    assert CachedMeasurement.objects.filter(inside=class_id(cells, "tumour")).count() == 2


def test_a_table_beyond_excels_limit_goes_on_in_another_sheet(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_SHEET_ROWS", 2)
    writer.save_workbook(tmp_path / "a.xlsx", [writer.Sheet("rows", ["n"], [[1], [2], ["bell\a"]])])
    sheets = {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(tmp_path / "a.xlsx")}
    assert sheets == {"rows": [("n",), (1,), (2,)], "rows 2": [("n",), ("bell?",)]}


@pytest.mark.parametrize("body", [{}, {"geometry": 3}, {"geometry": to_geojson(shapely.box(900, 900, 950, 950))}])
def test_a_selection_that_is_none_is_refused(slide, cast, signed_in, body):
    assert (
        signed_in(cast.annotator).post(f"/api/slides/{slide.pk}/measurements/", body, "application/json").status_code
        == 400
    )


def test_a_class_of_which_the_version_saw_no_example_is_undefined_and_not_zero(cast, signed_in):
    cells = cells_project(cast.admin)
    slide_of_cells(cells, "taught", cast.admin, split="train")
    slide_of_cells(cells, "new", split="train")
    add_class(project=cells, by=None, name="mite", colour="#123456")
    assert train(cells, "").promoted
    work()
    rows = table(signed_in(cast.admin), cells)
    assert numbers(rows["new.png"], "count_mite", "count_mitosis") == [None, 1]
    assert numbers(rows["taught.png"], "count_mite", "count_mitosis") == [0, 1]  # it is fully annotated
    counted = rows_of(signed_in(cast.admin).get(f"/api/projects/{cells.pk}/counts/?by=slide").text, "file")
    assert numbers(counted["new.png"], "count_mite", "count_mitosis") == [None, 1]


def test_an_area_drawn_closely_around_cells_leaves_them_but_one_cell_can_be_retyped(cells, cast, signed_in):
    client, slide = signed_in(cast.admin), cells.slides.get(name="new.png")
    area = add_class(project=cells, by=None, name="nest", colour="#123456")
    cells.classes.filter(pk=area.pk).update(is_learnt=False)
    for box, expected in [((10, 30, 90, 110), 3), (CELLS[1][1], 2)]:
        draw(slide, cast.admin, "nest", box)
        counted = rows_of(client.get(f"/api/projects/{cells.pk}/counts/?by=slide").text, "file")["new.png"]
        measured = table(client, cells)["new.png"]
        assert numbers(counted, "count_lymphocyte") == numbers(measured, "count_lymphocyte") == [expected]
        assert numbers(measured, "area_mm2_lymphocyte") == pytest.approx([expected * 256 * MM2], rel=0.05)


def test_a_row_says_that_findings_are_added_to_an_import_until_it_is_called_complete(cells, cast, signed_in):
    client, slide = signed_in(cast.admin), cells.slides.get(name="new.png")
    draw(slide, cast.admin, *CELLS[0], origin="imported")
    draw(slide, cast.admin, None, (0, 0, 100, 100))
    row = table(client, cells)["new.png"]
    assert (row["objects"], row["note"]) == ("4", ADDED_TO_IMPORT)
    draw(slide, cast.admin, None, (0, 0, 400, 300))
    row = table(client, cells)["new.png"]
    assert (row["objects"], row["note"]) == ("1", "")


def test_a_table_is_written_as_its_rows_come():
    file = io.StringIO()
    writer.write_table(file, ["written"], ([file.tell()] for _ in range(2)))
    assert file.getvalue().split() == ["written", "9", "12"]
