"""What is particular to each format."""

import json
import math
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image

from annotations.formats import file_reader
from annotations.formats.limits import Limits
from annotations.formats.records import SlideFrame
from annotations.import_export.converter import convert
from coverslip.errors import CoverslipError
from tests.annotations.formats import samples
from tests.annotations.formats.samples import aperio_layers, aperio_region, ndpa_freehand, ndpa_views, saved

SQUARE = [[0, 0], [100, 0], [100, 100], [0, 100]]
HOLE = [[20, 20], [40, 20], [40, 40], [20, 40]]
POINT = {"type": "Point", "coordinates": [1, 2]}


@pytest.fixture
def read(tmp_path):
    def sheet_of(name, content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
        return file_reader.read(saved(tmp_path, name, text, encoding), Limits())[0]

    return sheet_of


def feature(geometry=POINT, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def kinds_and_areas(sheet):
    return [(each.kind, round(each.geometry.area)) for each in sheet.items]


def coco_with(**annotation):
    listed = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "ring"}]}
    return listed | {"annotations": [{"image_id": 1, "category_id": 1, **annotation}]}


@pytest.mark.parametrize(
    "properties",
    [
        {"classification": {"names": ["Tumor", "Positive"], "color": [200, 0, 0]}},
        {"classification": {"name": "Tumor: Positive", "colorRGB": -3670016}, "name": "Annotation 3"},
        {"classification": {"name": "Positive", "parentClass": {"name": "Tumor"}}},
        {"classification": "Tumor: Positive"},
        {"name": " Tumor: Positive", "measurements": [{"name": "Area", "value": math.nan}]},
    ],
)
def test_qupath_of_any_age_gives_the_same_class(read, properties):
    [item] = read("a.geojson", feature(**properties)).items
    assert (item.name, item.colour or "#c80000") == ("Tumor: Positive", "#c80000")


def test_qupaths_hierarchy_is_read_to_its_leaves(read):
    tree = feature({}, objectType="root", childObjects=[feature(name="a", childObjects=[feature(name="b")])])
    sheet = read("a.json", tree)
    assert ([each.name for each in sheet.items], sheet.report.sentences()) == (["a", "b"], [])


def test_a_shape_without_a_plane_is_on_the_first_only_where_others_have_one(read):
    deeper = feature(POINT | {"plane": {"c": -1, "z": 2, "t": 0}})
    assert [each.plane for each in read("a.json", [feature(), deeper]).items] == [0, 2]
    assert [each.plane for each in read("a.json", [feature()]).items] == [None]


def test_a_windows_code_page_matters_only_in_class_names(read):
    assert read("a.json", feature(name="a", measurements={"Area µm": 1}), "cp1252").items[0].name == "a"
    with pytest.raises(CoverslipError, match="not in UTF-8"):
        read("a.json", feature(name="Hyphä"), "cp1252")


def test_asap_goes_by_order_and_takes_decimal_commas(read):
    vertices = [(0, "0", "0"), (2, "10,5", "10"), (10, "0", "10"), (1, "10,5", "0")]
    coordinates = "".join(f'<Coordinate Order="{order}" X="{x}" Y="{y}"/>' for order, x, y in vertices)
    text = f'<ASAP_Annotations><Annotation Type="Rectangle">{coordinates}</Annotation></ASAP_Annotations>'
    assert kinds_and_areas(read("a.xml", text)) == [("box", 105)]


def test_aperios_vertices_beat_its_types(read):
    regions = [
        (SQUARE, 1),
        (SQUARE + SQUARE[:1], 1),
        ([*SQUARE, [-10, 50]], 1),
        (SQUARE[::2], 2),
        (SQUARE[::2], 4),
        (SQUARE[:1], 5),
    ]
    layer = "".join(aperio_region(ring, f'Type="{named}"') for ring, named in regions)
    sheet = read("a.xml", aperio_layers(('Id="4" Name="" LineColor="255"', layer)))
    assert kinds_and_areas(sheet) == [
        ("box", 10_000),
        ("box", 10_000),
        ("outline", 10_500),
        ("outline", 7851),
        ("line", 0),
        ("point", 0),
    ]
    assert {(each.name, each.colour) for each in sheet.items} == {("layer 4", "#ff0000")}


def test_a_negative_region_cuts_only_its_own_layer(read):
    cut = aperio_region(HOLE, 'NegativeROA="1"') + aperio_region(SQUARE, 'Text="tinea"')
    sheet = read("a.xml", aperio_layers(('Id="1"', cut), ('Id="2" Name="serum"', aperio_region(SQUARE, 'Text="?"'))))
    assert [(each.name, each.geometry.area) for each in sheet.items] == [("tinea", 9600), ("serum", 10_000)]


def test_a_file_drawn_at_another_pixel_size_is_remarked_on(read):
    sheet = read("a.xml", samples.aperio([SQUARE]))
    file_reader.place_on_slide(sheet, SlideFrame("a.svs", 500, 500, mpp=0.5))
    assert "drawn at 0.25 µm to a pixel and a.svs has 0.5" in sheet.report.sentences()[0]


def test_each_kind_of_ndpa_annotation(read):
    text = ndpa_views(
        ndpa_freehand(SQUARE, "<closed>0</closed>"),
        ndpa_freehand(SQUARE, "<closed>1</closed><specialtype>rectangle</specialtype>"),
        '<annotation type="pin"><x>1</x><y>2</y></annotation>',
        '<annotation type="pointer"><x1>1</x1><y1>2</y1><x2>3</x2><y2>4</y2></annotation>',
        "",
    )
    sheet = read("a.ndpa", text)
    assert kinds_and_areas(sheet) == [("line", 0), ("box", 10_000), ("point", 0), ("line", 0)]
    assert (sheet.items[2].geometry.coords[0], sheet.report.counts.total()) == ((1, 2), 1)


def test_cocos_polygons_are_parts_and_never_holes(read):
    parts = [np.ravel(ring).tolist() for ring in (SQUARE, HOLE)]
    assert kinds_and_areas(read("a.json", coco_with(segmentation=parts, area=1))) == [("outline", 10_000)]
    assert kinds_and_areas(read("a.json", coco_with(segmentation=[[]], bbox=[1, 1, 4, 5]))) == [("box", 20)]


def test_runs_go_down_the_columns(read):
    for seed in range(20):
        pixels = np.random.default_rng(seed).random((4, 9)) < seed / 19
        changes = np.flatnonzero(np.diff(np.r_[False, pixels.T.ravel()]))
        runs = np.diff(np.r_[0, changes, pixels.size]).tolist()
        [item] = read("a.json", coco_with(segmentation={"size": [4, 9], "counts": runs})).items
        rows, columns = np.indices(pixels.shape) + 0.5
        assert (shapely.contains_xy(item.geometry, columns, rows) == pixels).all()
        assert item.geometry.area == pixels.sum()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
        ("a.xml", "<annotation><object/></annotation>", "object 1: it has no bndbox"),
        ("a.xml", "<annotations><thing/></annotations>", "NDP.view does not write"),
        ("a.xml", "<things/>", "begins with <things>.*These are read: QuPath"),
        ("a.xml", '<annotations><version/><track label="a"/></annotations>', "CVAT for video"),
        ("a.xml", '<session software="PathCore"/>', "Sedeen"),
        ("a.json", [{"annotations": [{"result": [{"from_name": "label"}]}]}], "Label Studio.*as COCO"),
        ("a.json", [{"image": "a.png", "annotations": [{"coordinates": {"x": 1}}]}], "Create ML"),
        ("a.csv", "filename,region_shape_attributes\n", "VIA's CSV"),
        ("a.txt", "0 10 20 30 40", "line 1: its numbers are not fractions"),
        ("a.txt", "Seen on Monday", "no known format"),
        ("a.xml", samples.aperio([SQUARE]).replace("<Vertex ", "<V "), "vertices are written as <V>"),
        ("a.json", {"shapes": []}, "JSON, but in no known format"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", coco_with(bbox=[1, 1, 2, 2]) | {"categories": []}, "category_id 1 is not listed"),
        ("a.json", coco_with(segmentation={"size": [4, 9], "counts": [5, 5]}), "do not add up"),
        ("a.json", json.dumps(coco_with(category_id="\ud800")), r"category_id \? is not listed"),  # no valid Unicode
        ("a.qpdata", "x", "QuPath's own data file.*Export objects as GeoJSON"),
    ],
)
def test_what_is_no_annotation_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(CoverslipError, match=cause):
        read(name, content)


def test_converting_leaves_out_what_is_mapped_to_skip_in_any_letter_case(tmp_path):
    features = [feature({"type": "Polygon", "coordinates": [SQUARE]}, name=name) for name in ("tinea", "dirt")]
    convert(saved(tmp_path, "a.geojson", json.dumps(features)), tmp_path / "a.xml", "asap", mapping="dirt=Skip")
    assert [each.get("PartOfGroup") for each in ElementTree.parse(tmp_path / "a.xml").iter("Annotation")] == ["tinea"]


def test_other_programs_see_a_hole_as_unfilled_and_asap_finds_its_groups(tmp_path):
    holed = feature({"type": "Polygon", "coordinates": [SQUARE, HOLE]}, name="tinea")
    source = saved(tmp_path, "a.geojson", json.dumps(holed))
    convert(source, tmp_path / "a.xml", "asap")
    convert(source, tmp_path / "a.json", "coco", image="scan.svs")
    root, document = ElementTree.parse(tmp_path / "a.xml"), json.loads((tmp_path / "a.json").read_text())
    [flat] = document["annotations"][0]["segmentation"]
    for ring in (np.reshape(flat, (-1, 2)), [(each.get("X"), each.get("Y")) for each in root.iter("Coordinate")]):
        assert shapely.Polygon(np.array(ring, float)).area == 9600
    assert root.find(".//Annotation").get("PartOfGroup") == root.find(".//Group").get("Name") == "tinea"
    assert document["images"][0]["file_name"] == "scan.svs"


def test_converting_asks_which_image_and_never_replaces_its_source(tmp_path):
    document = coco_with(bbox=[1, 1, 2, 2])
    document["images"].append({"id": 2, "file_name": "b.png"})
    source, out = saved(tmp_path, "two.json", json.dumps(document)), tmp_path / "out.geojson"
    assert [convert(source, out, "geojson", image=name)["shapes"] for name in ("A.png", "b")] == [1, 0]
    for image in ("", "c.png"):
        with pytest.raises(CoverslipError, match=r"a\.png, b\.png.*--image"):
            convert(source, out, "geojson", image=image)
    with pytest.raises(CoverslipError, match="would replace"):
        convert(source, source, "coco")


@pytest.mark.parametrize(("file_format", "written"), [("geojson", 2), ("asap", 1), ("coco", 1)])
def test_what_a_format_cannot_hold_is_reported_and_not_counted(tmp_path, file_format, written):
    features = [feature(), feature({"type": "LineString", "coordinates": HOLE})]
    result = convert(saved(tmp_path, "a.json", json.dumps(features)), tmp_path / "out", file_format)
    assert (result["shapes"], sum("1 shape left out" in note for note in result["notes"])) == (written, 2 - written)


@pytest.mark.parametrize(
    "marks", [{"id": "PathAnnotationObject"}, {"object_type": "annotation"}, {"objectType": "detection"}]
)
def test_qupaths_upright_rectangles_are_boxes(read, marks):
    rings = [[SQUARE], [[[0, 0], [100, 0], [100, 100], [0, 50]]], [SQUARE, HOLE], [[SQUARE[n] for n in (0, 2, 1, 3)]]]
    polygons = [{"type": "Polygon", "coordinates": [[*ring, ring[0]] for ring in each]} for each in rings]
    features = [feature(each) | marks if "id" in marks else feature(each, **marks) for each in polygons]
    features += [feature(polygons[0], objectType="tile"), feature(polygons[0])]
    assert [each.kind for each in read("a.json", features).items] == ["box"] + ["outline"] * 5


@pytest.mark.parametrize("name", ["asap.xml", "aperio.xml"])
def test_a_windows_code_page_in_xml_matters_only_in_class_names(read, name):
    text = samples.SAMPLES[name]([SQUARE], "tinea").replace('Type="0"', 'Type="0" Text="groß"') + "<!-- µm -->"
    assert read(name, text, "cp1252").items[0].name == "tinea"
    with pytest.raises(CoverslipError, match="not in UTF-8"):
        read(name, text := samples.SAMPLES[name]([SQUARE], "Hyphä"), "cp1252")
    assert read(name, '<?xml version="1.0" encoding="ISO-8859-1"?>' + text, "cp1252").items[0].name == "Hyphä"


def test_a_mask_is_turned_as_its_image_is_and_refused_where_part_of_it_would_go_unread(tmp_path):
    values, upside_down = np.zeros((30, 40), np.uint8), Image.Exif()
    values[:10, :10], upside_down[ExifTags.Base.Orientation] = 1, 3
    plain = Image.fromarray(values)
    for image in (plain, plain.convert("P"), Image.merge("LA", [plain, plain])):
        image.save(tmp_path / "a.png", exif=upside_down)
        assert file_reader.read(tmp_path / "a.png", Limits())[0].items[0].geometry.bounds == (30, 20, 40, 30)
    blank = Image.new("L", plain.size)
    blank.save(tmp_path / "pages.tif", save_all=True, append_images=[plain.copy()])
    Image.merge("LA", [blank, plain]).save(tmp_path / "transparency.png")
    for name in ("pages.tif", "transparency.png"):
        with pytest.raises(CoverslipError, match=name[:-4]):
            file_reader.read(tmp_path / name, Limits())
