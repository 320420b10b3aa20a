"""Each format's kinds of shape, and the attributes that change what a shape means."""

import json
import math

import numpy as np
import pytest
import shapely
from roifile import ROI_TYPE, ImagejRoi

from annotations.formats import file_reader
from annotations.formats.limits import Limits
from annotations.formats.records import SlideFrame
from annotations.import_export.converter import convert
from coverslip.errors import CoverslipError
from tests.annotations.formats import samples
from tests.annotations.formats.samples import aperio_layers, aperio_region, halo_layer, halo_region, saved, voc_box

FRAME = SlideFrame("slide.png", 1000, 500)
CROPPED = SlideFrame("slide.mrxs", 2000, 2000, corner=(600, 900), scanned_size=(512, 512))
BOX = voc_box(60, 90, 140, 110)


def square(low, high):
    return [[low, low], [high, low], [high, high], [low, high], [low, low]]


def coco(**annotation):
    listed = {"images": [{"id": 1, "file_name": "a.png"}], "categories": [{"id": 1, "name": "ring"}]}
    return listed | {"annotations": [{"image_id": 1, "category_id": 1, "bbox": [60, 90, 80, 20], **annotation}]}


def feature(**properties):
    return {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}, "properties": properties}


def cvat_box(attributes="", children=""):
    return samples.cvat_image(f'<box label="a" xtl="60" ytl="90" xbr="140" ybr="110" {attributes}>{children}</box>')


def labelme(*shapes):
    return {"imagePath": "a.png", "shapes": [{"label": "a", "points": square(0, 10), **shape} for shape in shapes]}


@pytest.fixture
def read(tmp_path):
    def sheet_of(content, name="a.dat", frame=FRAME):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        [sheet] = file_reader.read(saved(tmp_path, name, text), Limits())
        sheet.items = file_reader.place_on_slide(sheet, frame)
        return sheet

    return sheet_of


def kinds_and_bounds(sheet):
    return [(item.kind, *np.round(item.geometry.bounds).tolist()) for item in sheet.items]


ANGLE = math.radians(30)
SIZED = {"center": [100, 100, 0], "width": 80, "height": 20, "rotation": ANGLE}
TURNED = {
    "coco": coco(attributes={"rotation": 30}),
    "cvat": cvat_box('rotation="30.00"'),
    "cvat ellipse": samples.cvat_image('<ellipse label="a" cx="100" cy="100" rx="40" ry="10" rotation="30"/>'),
    "voc": samples.voc_objects(
        f"{BOX}<attributes><attribute><name>rotation</name><value>30.0</value></attribute></attributes>"
    ),
    "rolabelimg": samples.voc_objects(
        f"<robndbox><cx>100</cx><cy>100</cy><w>80</w><h>20</h><angle>{ANGLE}</angle></robndbox>"
    ),
    "histomics": {"elements": [{"type": "rectangle", **SIZED}]},
    "histomics ellipse": {"elements": [{"type": "ellipse", **SIZED}]},
    "via ellipse": samples.via_regions(
        ({"name": "ellipse", "cx": 100, "cy": 100, "rx": 40, "ry": 10, "theta": ANGLE}, {})
    ),
}


@pytest.mark.parametrize("name", TURNED)
def test_a_rotation_turns_the_shape_clockwise_about_its_middle(read, name):
    sheet = read(TURNED[name])
    [item] = sheet.items
    kind, area = ("outline", math.pi * 400) if "ellipse" in name else ("box", 1600)
    assert (item.kind, item.geometry.area, sheet.report.sentences()) == (kind, pytest.approx(area, rel=1e-3), [])
    assert shapely.contains_xy(item.geometry, [130, 70, 130], [117, 83, 83]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        (coco(iscrowd=1), "crowd"),
        (coco(iscrowd=0), ""),
        (coco(iscrowd=1, segmentation={"size": [2, 2], "counts": [0, 4]}), "crowd"),
        (coco(iscrowd=1, segmentation={"size": [2, 2], "counts": [0, 4]}, attributes={"occluded": False}), ""),
        (samples.voc_objects(f"<difficult>1</difficult>{BOX}"), "difficult"),
        (samples.voc_objects(f"<pose>Unspecified</pose><difficult>0</difficult>{BOX}"), ""),
        (cvat_box(children='<attribute name="difficult">true</attribute>'), "difficult"),
        (cvat_box(children='<attribute name="difficult">false</attribute>'), ""),
        (labelme({"flags": {"iscrowd": True}}), "crowd"),
    ],
)
def test_crowds_and_difficult_objects_are_flagged_and_stay_so_when_converted(read, tmp_path, content, flag):
    sheet = read(content)
    assert ([item.flag for item in sheet.items], sheet.report.sentences()) == ([flag], [])
    for file_format in ("geojson", "asap", "coco"):
        convert(tmp_path / "a.dat", tmp_path / "out", file_format)
        [item] = file_reader.read(tmp_path / "out", Limits())[0].items
        assert (item.name, item.flag) == (sheet.items[0].name, flag)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (coco(score=0.4, attributes={"occluded": True}), "occluded, score"),
        (
            feature(classification="a", name="Nr. 4", measurements={"Area": 1}, metadata={"by": "x"}),
            "by, measurements, name",
        ),
        (samples.voc_objects(f"<truncated>1</truncated>{BOX}<part><name>bud</name></part>"), "part, truncated"),
        (cvat_box('occluded="1"', '<attribute name="stain">PAS</attribute>'), "occluded, stain"),
        (labelme({"description": "unsure", "flags": {"faint": True, "torn": False}}), "description, faint"),
        (samples.via_regions(({"name": "point", "cx": 1, "cy": 1}, {"grade": "2", "Class": "a"})), "grade"),
        ({"elements": [{"type": "point", "center": [1, 1, 0], "user": {"a": 1}}]}, "user"),
        (aperio_layers(('Name="a"', aperio_region(square(0, 9), 'Text="look here"'))), "Text"),
        (
            halo_layer(halo_region(square(0, 9)).replace("</Region>", "<Comments><Comment/></Comments></Region>")),
            "Comments",
        ),
        ("0 0.5 0.5 0.1 0.1 0.93", "confidence"),
    ],
)
def test_other_attributes_are_named(read, content, names):
    assert read(content).report.sentences() == [f"These attributes are not used: {names}."]


ATTRIBUTE = '<Attributes><Attribute Name="{}" Id="0" Value="{}"/></Attributes><Regions>'


@pytest.mark.parametrize(
    "content",
    [
        feature(label="tinea"),
        feature(label={"value": "tinea"}, name="Object 3"),
        feature(classification=None, class_name="tinea"),
        feature(classification='{ "name": "tinea", "color": [ 200, 0, 0 ] }'),
        feature(classification="{'name': 'tinea'}"),
        samples.aperio([square(0, 9)], "").replace("<Regions>", ATTRIBUTE.format("tinea", "")),
        samples.aperio([square(0, 9)], "").replace("<Regions>", ATTRIBUTE.format("Description", "tinea")),
        samples.via_regions(({"name": "point", "cx": 1, "cy": 1}, {"note": "", "kind": {"tinea": True}})),
        {"name": "tinea", "elements": [{"type": "point", "center": [1, 1, 0], "group": "default"}]},
        {"name": "Monday", "elements": [{"type": "point", "center": [1, 1, 0], "label": {"value": "tinea"}}]},
    ],
)
def test_the_class_is_found_where_people_put_it(read, content):
    assert [item.name for item in read(content).items] == ["tinea"]


@pytest.mark.parametrize(
    ("region", "layer"),
    [(aperio_region, lambda regions: aperio_layers(('Name="a"', regions))), (halo_region, halo_layer)],
)
@pytest.mark.parametrize("island", [(40, 50), (75, 81)])
def test_a_region_inside_a_negative_one_stays(read, region, layer, island):
    regions = (
        region(square(0, 100)) + region(square(20, 80), 'Type="Polygon" NegativeROA="1"') + region(square(*island))
    )
    areas = [item.geometry.area for item in read(layer(regions)).items]
    assert areas == [10_000 - 3600, (island[1] - island[0]) ** 2]


def test_on_a_cropped_scan_each_format_counts_from_its_own_corner_and_never_lands_on_unscanned_ground(read):
    ring = square(100, 200)
    assert read(samples.histomics([ring]), frame=CROPPED).items[0].geometry.bounds[:2] == (700, 1000)
    assert read(samples.halo([ring]), frame=CROPPED).items[0].geometry.bounds[:2] == (612, 868)
    assert read(samples.asap([square(950, 1000)]), frame=CROPPED).items[0].geometry.bounds[:2] == (950, 950)
    for content in (samples.asap([ring]), samples.aperio([ring]), samples.geojson([square(600, 700)])):
        with pytest.raises(CoverslipError, match=r"outside the slide.*scanned from x 600, y 900 to x 1,112, y 1,412"):
            read(content, frame=CROPPED)
    with pytest.raises(CoverslipError, match="cropped and turned"):
        read(samples.aperio([square(950, 1000)]), frame=SlideFrame("a.SCN", 2000, 2000, corner=(600, 900)))


def test_cvats_masks_run_along_rows_and_its_groups_are_one_object(read):
    shapes = (
        '<mask label="a" rle="1, 2, 9" left="10" top="20" width="4" height="3"/>'
        '<polygon label="a" points="0,0;9,0;9,9" group_id="1"/>'
        '<polygon label="a" points="20,0;29,0;29,9" group_id="1"/>'
        '<points label="a" points="1,2;3,4"/><polyline label="a" points="0,0;5,5;9,0"/><skeleton label="a"/>'
    )
    sheet = read(samples.cvat_image(shapes))
    assert kinds_and_bounds(sheet) == [
        ("outline", 11, 20, 13, 21),
        ("outline", 0, 0, 29, 9),
        ("point", 1, 2, 1, 2),
        ("point", 3, 4, 3, 4),
        ("line", 0, 0, 9, 5),
    ]
    assert sheet.report.sentences() == ["1 shape left out, being of the kind 'skeleton'."]


def test_labelmes_groups_and_special_labels(read):
    shapes = [{"group_id": 0}, {"group_id": 0, "points": square(20, 30)}, {"label": "__ignore__", "group_id": 0}]
    assert [(item.name, item.geometry.area) for item in read(labelme(*shapes)).items] == [("a", 200), ("ignore", 100)]


def test_the_projects_of_via_1_and_2(read):
    shapes = [{"name": "rect", "x": 1, "y": 2, "width": 3, "height": 4}, {"name": "circle", "cx": 9, "cy": 9, "r": 4}]
    regions = {str(number): {"shape_attributes": shape} for number, shape in enumerate(shapes)}
    project = {"_via_settings": {}, "_via_img_metadata": {"a": {"filename": "a.png", "regions": regions}}}
    assert kinds_and_bounds(read(project)) == [("box", 1, 2, 4, 6), ("outline", 5, 5, 13, 13)]


def test_histomicsuis_holes_lines_and_overlays(read):
    holed = {"type": "polyline", "closed": True, "points": square(0, 10), "holes": [square(2, 4)]}
    sheet = read({"elements": [holed, {"type": "polyline", "points": square(0, 10)}, {"type": "heatmap"}]})
    assert [(item.kind, item.geometry.area) for item in sheet.items] == [("outline", 96), ("line", 0)]
    assert sheet.report.left_out == 1


def test_yolos_fractions_and_lists_of_classes(read, tmp_path):
    text = "1 0.5 0.5 0.2 0.4\r\n\r\n0 0.1 0.2 0.2 0.1 0.3 0.2 0.2 0.3\n"
    sheet = read(text, "set/labels/train/a.txt")
    assert kinds_and_bounds(sheet) == [("box", 400, 150, 600, 350), ("box", 100, 50, 300, 150)]
    assert [item.name for item in sheet.items] == ["1", "0"]
    for names in ("names: [no, ring]", "names:\n  1: ring\n  0: no"):
        saved(tmp_path, "set/data.yaml", names)
        assert [item.name for item in read(text, "set/labels/train/a.txt").items] == ["ring", "no"]
    with pytest.raises(CoverslipError, match="class 2, which the list of classes lacks"):
        read("2 0.5 0.5 0.2 0.4", "set/labels/train/a.txt")
    assert "without objects" in read("", "a.txt").report.sentences()[0]
    with pytest.raises(CoverslipError, match="--slide"):
        read(text, frame=None)


def test_imagejs_kinds_names_and_slices(read):
    bounds = {"left": 10, "top": 20, "right": 30, "bottom": 60}
    path = []
    for ring in (square(0, 10), square(2, 4)):
        path += [0, *ring[0], 1, *ring[1], 1, *ring[2], 1, *ring[3], 4]
    composite = {"multi_coordinates": np.array(path, np.float32), "shape_roi_size": len(path)}
    members = [
        ImagejRoi(roitype=ROI_TYPE.RECT, name="0040-0020", **bounds).tobytes(),
        ImagejRoi(roitype=ROI_TYPE.OVAL, name="0003-0040-0020", group=2, position=3, **bounds).tobytes(),
        ImagejRoi(roitype=ROI_TYPE.RECT, name="tinea", **composite, **bounds).tobytes(),
        samples.roi([[1, 2], [3, 4]], "spore", roitype=ROI_TYPE.POINT),
        samples.roi(square(0, 9), "hypha", roitype=ROI_TYPE.POLYLINE),
        samples.roi(square(0, 9), t_position=2),
    ]
    sheet = read(samples.zipped({f"{number}.roi": data for number, data in enumerate(members)}))
    assert [(item.kind, item.name, item.plane, round(item.geometry.area)) for item in sheet.items] == [
        ("box", "", None, 800),
        ("outline", "group 2", 2, 628),
        ("outline", "tinea", None, 96),
        ("point", "spore", None, 0),
        ("point", "spore", None, 0),
        ("line", "hypha", None, 0),
    ]
    assert sheet.report.sentences() == ["1 shape left out, for belonging to a later time point."]
