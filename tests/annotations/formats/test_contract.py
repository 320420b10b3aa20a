"""What every format must do."""

import gzip

import numpy as np
import pytest
import shapely

from annotations.formats import coco, file_reader, file_writer, masks
from annotations.formats.limits import Limits
from annotations.formats.records import AnnotationItem, AnnotationSet, ShapeReport, SlideFrame
from annotations.formats.repair import repair_items
from coverslip.errors import CoverslipError
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from tests.annotations.formats.samples import NAME, SAMPLES, roi, roi_set, saved, yolo, zipped
from tests.support.annotations.qupath_rules import load_as_qupath

SQUARE = [[10, 10], [30.5, 10], [30.5, 30], [10, 30]]
FRAME = SlideFrame("slide.png", 700, 500, corner=(37, 61), planes=5)
NAMES = ["tinea", "Tumor: Positive", 'Hyphä "& <Co>', "菌丝", "007", ""]
every_reader = pytest.mark.parametrize("name", SAMPLES)


def read(path, **limits):
    [sheet] = file_reader.read(path, Limits(**limits))
    return sheet


def circle(vertices):
    angles = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    return (np.stack([np.cos(angles), np.sin(angles)], axis=1) * 90 + 100).round(2).tolist()


@every_reader
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_reads_shapes_and_classes_in_their_order(tmp_path, name, encoding):
    items = read(saved(tmp_path, name, SAMPLES[name]([SQUARE, SQUARE[:3]]), encoding)).items
    expected = "#ff0000" if name.endswith(".ndpa") else NAME
    assert [(each.kind, each.name, each.geometry.area) for each in items] == [
        ("outline", expected, 410),
        ("outline", expected, 205),
    ]


@every_reader
def test_a_file_without_shapes_is_no_error(tmp_path, name):
    assert read(saved(tmp_path, name, SAMPLES[name]([]))).items == []


@every_reader
def test_a_file_that_is_cut_off_anywhere_is_refused(tmp_path, name):
    text = SAMPLES[name]([SQUARE])
    for length in range(0, len(text), 7):
        with pytest.raises(CoverslipError, match=r"not valid|empty"):
            read(saved(tmp_path, name, text[:length]))


@every_reader
@pytest.mark.parametrize("value", [float("nan"), float("inf"), 1e300, "left", None])
def test_a_coordinate_that_is_no_position_is_refused_with_its_place(tmp_path, name, value):
    with pytest.raises(CoverslipError, match=r"^(feature|annotation|region|object|shape|element) 2( of slide.png)?: "):
        read(saved(tmp_path, name, SAMPLES[name]([SQUARE, [*SQUARE, [5, value]]])))


@every_reader
def test_repairs_keep_the_area_and_are_reported(tmp_path, name):
    bow_tie, stroke = [[0, 0], [20, 20], [20, 0], [0, 20]], [[5, 5], [9, 9], [13, 13]]
    sheet = read(saved(tmp_path, name, SAMPLES[name]([bow_tie, stroke])))
    [item] = repair_items(sheet.items, lambda xy: xy, None, sheet.report)
    assert (item.geometry.is_valid, item.geometry.area) == (True, 200)
    assert sheet.report.counts == {"repaired, for crossing itself": 1, "left out, for having no area": 1}


@every_reader
@pytest.mark.parametrize(
    ("limit", "message"),
    [({"shapes": 2}, "more shapes"), ({"vertices": 100}, "more vertices"), ({"file_bytes": 999}, "MB")],
)
def test_each_limit_is_refused_before_the_file_is_parsed(tmp_path, name, limit, message):
    text = SAMPLES[name]([SQUARE, circle(101), SQUARE])
    assert len(read(saved(tmp_path, name, text), shapes=3, vertices=102).items) == 3
    with pytest.raises(CoverslipError, match=f"{message}.*limit"):
        read(saved(tmp_path, name, text[:-1]), **limit)  # parsing would find that it is cut off


@every_reader
@pytest.mark.parametrize("packing", ["renamed", "gzip", "zip"])
def test_it_is_found_by_its_content_also_when_packed(tmp_path, name, packing):
    data = SAMPLES[name]([SQUARE] * 20).encode()
    packed = {"renamed": data, "gzip": gzip.compress(data), "zip": zipped({f"in/{name}": data, "__MACOSX/._a": "x"})}
    path = saved(tmp_path, "export.dat", packed[packing])
    sheet = read(path)
    assert ([item.geometry.area for item in sheet.items], sheet.unread) == ([410] * 20, [])
    with pytest.raises(CoverslipError, match=r"MB.*limit"):
        read(path, file_bytes=len(data) - 1)
    with pytest.raises(CoverslipError, match="more shapes"):
        read(path, shapes=19)
    with pytest.raises(CoverslipError, match="not valid"):
        read(saved(tmp_path, "cut.dat", packed[packing][:-9]))


# Neither has an encoding or a structure that the tests above could vary.
PLAIN_SAMPLES = {"slide.txt": yolo, "RoiSet.zip": roi_set}
plain_reader = pytest.mark.parametrize("name", PLAIN_SAMPLES)


@plain_reader
def test_yolo_and_imagej_read_shapes_and_classes_in_their_order_and_report_repairs(tmp_path, name):
    saved(tmp_path, "classes.txt", f"{NAME}\r\n", "utf-8-sig")
    bow_tie = [[0, 0], [20, 20], [20, 0], [0, 20]]
    sheet = read(saved(tmp_path, name, PLAIN_SAMPLES[name]([SQUARE, SQUARE[:3], bow_tie])))
    items = file_reader.place_on_slide(sheet, SlideFrame("slide.png", 1000, 1000))
    assert [(item.kind, item.name, item.geometry.area) for item in items] == [
        ("outline", NAME, area) for area in (410, 205, 200)
    ]
    assert sheet.report.counts == {"repaired, for crossing itself": 1}


@plain_reader
@pytest.mark.parametrize(
    ("limit", "message"),
    [({"shapes": 2}, "more shapes"), ({"vertices": 100}, "more vertices"), ({"file_bytes": 999}, "MB")],
)
def test_yolo_and_imagej_keep_the_limits(tmp_path, name, limit, message):
    path = saved(tmp_path, name, PLAIN_SAMPLES[name]([SQUARE, circle(101), SQUARE]))
    assert len(read(path, shapes=3, vertices=103).items) == 3
    with pytest.raises(CoverslipError, match=f"{message}.*limit"):
        read(path, **limit)


def test_a_roi_that_is_cut_off_anywhere_is_refused(tmp_path):
    data = roi(SQUARE)
    for length in range(4, len(data)):
        with pytest.raises(CoverslipError, match="not valid"):
            read(saved(tmp_path, "a.roi", data[:length]))


def random_area(random):
    """Blobs with holes and islands: some blots, less some others."""
    centre = random.uniform((150, 150), (550, 350))

    def blots(count, radius):
        places = shapely.points(centre + random.normal(0, 25, (count, 2)))
        return shapely.union_all(shapely.buffer(places, random.uniform(2, radius, count), quad_segs=3))

    return blots(4, 40) - blots(random.integers(0, 12), 7)


def random_items(seed):
    random, items = np.random.default_rng(seed), []
    for _ in range(12):
        x, y = random.uniform((0, 0), (600, 400))
        kind, geometry = [
            ("outline", random_area(random)),
            ("outline", random_area(random)),
            ("box", shapely.box(x, y, x + random.uniform(1, 90), y + random.uniform(1, 90))),
            ("point", shapely.Point(x, y)),
            ("line", shapely.LineString([(x, y), (x + 30, y + 9)])),
        ][random.integers(5)]
        plane = [None, 0, 1, 4][random.integers(4)] if seed % 2 else None
        items.append(AnnotationItem(kind, NAMES[random.integers(len(NAMES))], geometry, plane=plane))
    return repair_items(items, lambda xy: xy, FRAME, ShapeReport())


@pytest.mark.parametrize("file_format", file_writer.SUFFIXES)
def test_what_is_written_is_read_back_the_same(tmp_path, file_format):
    path = tmp_path / f"slide{file_writer.SUFFIXES[file_format]}"
    for seed in range(40):
        items, report = random_items(seed), ShapeReport()
        if file_format == "coco":
            coco.write(path, [AnnotationSet(items, FRAME.name, (FRAME.width, FRAME.height), report=report)])
            lines, items = len(items), [item for item in items if item.kind != "line"]
            assert report.counts.total() == lines - len(items)
        else:
            file_writer.write(path, file_format, items, FRAME.corner, report)
        if file_format == "geojson":
            assert len(load_as_qupath(path)) == len(items), seed
        back = file_reader.place_on_slide(sheet := read(path), FRAME)
        assert [(each.kind, each.name, each.plane) for each in back] == [(e.kind, e.name, e.plane) for e in items], seed
        assert all(a.geometry.equals(b.geometry) for a, b in zip(items, back, strict=True)), seed
        assert sheet.report.sentences() == [], seed


def test_a_mask_is_read_back_with_every_pixel_in_its_class(tmp_path):
    def painted(items):
        pixels = np.zeros((FRAME.height, FRAME.width), "U5")
        for item in sorted(items, key=lambda each: -each.geometry.area):
            area, inside = rasterize(item.geometry, Window(0, 0, FRAME.width, FRAME.height))
            pixels[area][inside] = item.name
        return pixels

    for seed in range(6):
        random = np.random.default_rng(seed)
        items = [AnnotationItem("outline", name, random_area(random)) for name in ("tinea", "serum") * 3]
        masks.write(
            tmp_path / "a.png", items, (FRAME.width, FRAME.height), masks.legend(["tinea", "serum"]), ShapeReport()
        )
        [sheet] = file_reader.read(tmp_path / "a.png", Limits(), {"1": "tinea", "2": "serum"})
        assert (painted(file_reader.place_on_slide(sheet, FRAME)) == painted(items)).all(), seed
