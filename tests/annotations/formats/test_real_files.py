"""Files that other programs saved, against figures that were worked out without Coverslip."""

import base64
import io
import json
import math
import struct
from collections import Counter

import numpy as np
import pytest
import shapely
from PIL import Image

from annotations.formats import file_reader, file_writer
from annotations.formats.limits import Limits
from annotations.formats.repair import EXACT_DECIMALS, repair_items
from annotations.import_export.converter import convert, read_slide_frame
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import Source
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from tests.annotations.formats.samples import ndpa_views, saved
from tests.support.annotation_files import bring_in, shapes_of
from tests.support.annotations.qupath_rules import load_as_qupath
from tests.support.helpers import SHARED

pytestmark = pytest.mark.shared
FILES = SHARED / "annotation-files"
LOOKALIKE = FILES / "aperio-xml" / "script-written-lookalike.xml"
NDPA = FILES / "hamamatsu-ndpa" / "circles-freehand-rulers.ndpi.ndpa"
FOLDERS = ["qupath-geojson", "asap-xml", "aperio-xml", "coco-json", "hamamatsu-ndpa"]


def expectations(folder):
    listed = json.loads((FILES / folder / "expected.json").read_text())["files"]
    assert set(listed) == {file.name for file in (FILES / folder).iterdir()} - {"expected.json", "SOURCE.md"}
    return {FILES / folder / name: expected for name, expected in listed.items() if name != LOOKALIKE.name}


def items_in(path):
    sheets = file_reader.read(path, Limits())
    return [
        item
        for sheet in sheets
        for item in repair_items(sheet.items, lambda xy: xy, None, sheet.report, EXACT_DECIMALS)
    ]


def check(items, expected, path):
    exact = not expected["invalid_objects"] and "circle" not in expected["by_geometry"]
    by_class = Counter()
    for item in items:
        name = "layer 1" if item.name == "CaP" else item.name  # the reference does not read a layer's attribute
        by_class[name if name in expected["by_class"] else "(none)"] += item.geometry.area
    areas = expected.get("net_area_by_layer", expected["area_by_class"])
    assert dict(by_class) == pytest.approx(areas, rel=1e-6 if exact else 2e-3, abs=0.001), path
    assert sum(by_class.values()) == pytest.approx(sum(areas.values()), rel=1e-6 if exact else 1e-3, abs=0.001), path
    assert shapely.total_bounds([item.geometry for item in items]) == pytest.approx(expected["bbox"], abs=0.002), path


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_file_has_its_known_areas_and_box(folder):
    for path, expected in expectations(folder).items():
        check(items := items_in(path), expected, path)
        # Each point of a set is a shape here, and a negative region is none.
        counts = expected["by_geometry"]
        others = sum(counts.get(each, 0) for each in ("Point", "MultiPoint", "Dot", "PointSet", "freehand (negative)"))
        assert sum(item.kind != "point" for item in items) == expected["objects"] - others, path


@pytest.mark.parametrize("folder", FOLDERS[:-1])
@pytest.mark.parametrize("file_format", file_writer.SUFFIXES)
def test_converting_keeps_the_areas(tmp_path, folder, file_format):
    out = tmp_path / f"out{file_writer.SUFFIXES[file_format]}"
    for path, expected in expectations(folder).items():
        whole = {"total_area": sum(expected.get("net_area_by_layer", expected["area_by_class"]).values())}
        for image, figures in expected.get("by_image", {"": whole}).items():
            convert(path, out, file_format, image=image)
            area = sum(item.geometry.area for item in items_in(out))
            assert area == pytest.approx(figures["total_area"], rel=1e-3), path
            if file_format == "geojson":
                assert sum(loaded.geometry.area for loaded in load_as_qupath(out)) == pytest.approx(area), path


def test_the_lookalike_and_ndpa_without_its_slide_are_refused(tmp_path, home):
    aperio = read_slide_frame(next((SHARED / "slides").glob("*.svs")))
    for path, frame, cause in [
        (LOOKALIKE, None, "a script wrote it"),
        (NDPA, None, "--slide"),
        (NDPA, aperio, "Hamamatsu"),
    ]:
        with pytest.raises(CoverslipError, match=cause):
            convert(path, tmp_path / "out.geojson", "geojson", frame=frame)
    assert not (tmp_path / "out.geojson").exists()


def test_ndpa_lands_on_a_real_scan_by_its_offset_from_the_centre(tmp_path, home):
    frame = read_slide_frame(SHARED / "slides" / "test3-DAPI-2-(387).ndpi")
    pin = f'<annotation type="pin"><x>{12_538_720 + 228_175}</x><y>{-96_063 - 456_350}</y></annotation>'
    convert(saved(tmp_path, "a.ndpa", ndpa_views(pin)), tmp_path / "a.xml", "asap", frame=frame)
    assert items_in(tmp_path / "a.xml")[0].geometry.coords[0] == pytest.approx((1984 + 1000, 2432 - 2000), abs=0.01)


def test_ndpa_lands_on_a_scan_that_is_kept_as_a_stack_of_planes(project, tmp_path):
    scan = SHARED / "slides" / "test3-DAPI-2-(387).ndpi"
    slide = import_slide(project=project, source=Source(scan), row=ManifestRow(), by=None)[0]
    project.slides.update(planes=3, pixels_file="pyramid.stack")
    pin = '<annotation type="pin"><x>12538720</x><y>-96063</y></annotation>'
    bring_in(project, saved(tmp_path, f"{scan.name}.ndpa", ndpa_views(pin)), mapping="*=tinea")
    assert shapes_of(slide) == [("point", "tinea", "POINT (1984 2432)")]


def kinds_and_areas(name):
    [sheet] = file_reader.read(SHARED / "other-formats" / name, Limits())
    return [(item.kind, item.name, item.geometry.area) for item in sheet.items]


def test_the_class_in_an_attribute_of_a_real_imagescope_layer_is_found():
    names = {item.name for item in items_in(FILES / "aperio-xml" / "layers-self-crossing-outlines.xml")}
    assert names == {"CaP", "layer 3", "layer 4"}


def test_the_crowds_of_a_real_coco_file_are_flagged():
    assert Counter(item.flag for item in items_in(FILES / "coco-json" / "compressed-rle.json")) == {"": 47, "crowd": 3}


def test_every_type_of_a_real_halo_file():
    kinds, names, areas = zip(*kinds_and_areas("test_types.annotations"), strict=True)
    assert kinds == ("box", "box", "outline", "outline", "line", "line", "outline", "point", "line", "line")
    assert set(names) == {"Layer 1"}
    assert areas[:4] == pytest.approx([11779**2, 20839 * 3096, math.pi * 4719**2, math.pi * 5361 * 2190], rel=1e-3)


def test_every_type_of_a_real_labelme_file():
    shapes = json.loads((SHARED / "other-formats" / "labelme-primitives.json").read_text())["shapes"]
    mask_pixels = np.count_nonzero(Image.open(io.BytesIO(base64.b64decode(shapes[-1]["mask"]))))
    kinds, names, areas = zip(*kinds_and_areas("labelme-primitives.json"), strict=True)
    assert kinds == ("box", "outline", "box", "outline", "line", "point", "line", "outline")
    assert list(names) == [shape["label"] for shape in shapes]
    assert areas == pytest.approx([10_000, math.pi * 2581, 151 * 102, 10_996, 0, 0, 0, mask_pixels], rel=1e-3)


def test_real_files_of_via_histomicsui_and_imagej():
    assert kinds_and_areas("via_region_data.json") == [("outline", name, 2500) for name in ("More", "Cloud", "Cloud")]
    layers = [name for _, name, _ in kinds_and_areas("histomicsui-annotation1.json")]
    assert layers == [f"classify-170630a-nuclei-class-{number}" for number in (0, 1)]
    roi = SHARED / "other-formats" / "freehand.roi"
    top, left, bottom, right = struct.unpack_from(">4h", roi.read_bytes(), 8)
    [item] = items_in(roi)
    assert (item.kind, item.geometry.bounds) == ("outline", pytest.approx((left, top, right, bottom), abs=1))
