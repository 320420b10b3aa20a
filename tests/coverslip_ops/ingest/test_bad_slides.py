"""Zips, incomplete slides and slides beyond the limits."""

import shutil
import signal
import struct
import subprocess
import sys
import zipfile
import zlib

import pydicom
import pytest
import tifffile

from coverslip.imaging.reader import open_slide
from coverslip.slides import zips
from tests.support.helpers import SHARED, picture, save_png, save_pyramid
from tests.support.installation import PASSWORD, Installation
from tests.support.scans import DESCRIPTION, save_svs
from tests.support.slide_imports import bring_in, causes


def save_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def png(tmp_path):
    return lambda: save_png(tmp_path / "made.png", picture(50, 50)).read_bytes()


def test_a_zip_imports_like_a_folder_and_leaves_nothing_behind(project, tmp_path, png, home):
    files = {"scans/Müller.png": png(), "scans\\b.png": png(), "__MACOSX/._b.png": b"x", "notes.txt": b"x"}
    result = bring_in(project, save_zip(tmp_path / "a.ZIP", files), manifest="file,case\n../../b.png,7\n")
    assert list(project.slides.values_list("name", "case__name")) == [("Müller.png", "Müller"), ("b.png", "7")]
    assert (result["failed"], list((home / "uploads").iterdir())) == ([], [])


@pytest.mark.parametrize("name", ["../../out.png", "a\\..\\..\\..\\out.png", "{folder}/out.png", "C:\\out.png"])
def test_a_zip_cannot_write_outside_its_folder(project, tmp_path, png, name):
    result = bring_in(project, save_zip(tmp_path / "a.zip", {name.format(folder=tmp_path): png()}))
    assert "leads outside its folder" in causes(result)["a.zip"]
    assert list(tmp_path.rglob("out.png")) == []


def test_a_link_in_a_zip_is_not_followed(project, tmp_path):
    link = zipfile.ZipInfo("link.png")
    link.external_attr = 0o120777 << 16
    private = save_png(tmp_path / "private.png", picture(50, 50))
    assert "not a PNG" in causes(bring_in(project, save_zip(tmp_path / "a.zip", {link: str(private)})))["link.png"]


def test_a_zip_cannot_fill_the_disk(project, tmp_path, png, settings, monkeypatch):
    monkeypatch.setattr(zips, "HARMLESS_BYTES", 10**6)
    assert "would swell" in causes(bring_in(project, save_zip(tmp_path / "a.zip", {"a.tif": bytes(10**7)})))["a.zip"]
    settings.MIN_FREE_BYTES = 10**18
    result = bring_in(project, save_zip(tmp_path / "b.zip", {"a.png": png()}), tmp_path / "made.png")
    assert ["disk is too full" in cause for cause in causes(result).values()] == [True, True]


def test_damage_in_a_zip_spoils_only_that_file(project, tmp_path, png):
    path = save_zip(tmp_path / "a.zip", {"bad.png": png(), "good.png": png()})
    path.write_bytes(path.read_bytes()[:60] + b"????" + path.read_bytes()[64:])
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:100])
    result = bring_in(project, path, tmp_path / "cut.zip")
    assert (result["imported"], list(causes(result))) == (["good.png"], ["bad.png in a.zip", "cut.zip"])


def test_the_missing_parts_of_a_slide_are_named(project, tmp_path):
    index = "\ufeff[HIERARCHICAL]\r\nINDEXFILE = Index.dat\r\n[DATAFILE]\r\nFILE_0 = Data0000.dat\r\nFILE_1 = {}\r\n"
    files = {
        "alone.mrxs": "x",
        "holey.mrxs": "x", "holey/Slidedat.ini": index.format("Data0001.dat"), "holey/Data0000.dat": "x",
        "nosy.mrxs": "x", "nosy/Slidedat.ini": index.format("../holey/Data0000.dat"),
        "v.vms": "[Virtual Microscope Specimen]\nImageFile=v.jpg\nImageFile(1,0)=v(1,0).jpg\n", "v.jpg": "x",
    }  # fmt: skip
    assert causes(bring_in(project, save_zip(tmp_path / "a.zip", files))) == {
        "alone.mrxs": "the folder alone, with its data, is missing; it has to lie beside alone.mrxs",
        "holey.mrxs": "parts of it are missing: Data0001.dat, Index.dat",
        "nosy.mrxs": "Slidedat.ini names a file outside its folder: ../holey/Data0000.dat",
        "v.vms": "parts of it are missing: v(1,0).jpg",
    }


@pytest.mark.shared
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LABEL", "NONE"]}, "the scan itself are missing"),
        ({"ConcatenationUID": "1.2", "InConcatenationNumber": 1, "InConcatenationTotalNumber": 2}, "2 is missing"),
    ],
)
def test_a_dicom_series_is_refused_with_what_it_lacks(project, tmp_path, changes, cause):
    instance = pydicom.dcmread(SHARED / "slides" / "sm_image.dcm")
    instance.update(changes)
    instance.save_as(tmp_path / "a.dcm")
    assert cause in causes(bring_in(project, tmp_path / "a.dcm"))["a.dcm"]


def test_planes_that_cannot_be_read_are_owned_up_to(project, tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.svs") as tiff:
        options = {"description": DESCRIPTION, "metadata": None}
        tiff.write(picture(256, 256), tile=(128, 128), compression=33003, **options)
        tiff.write(picture(64, 64), **options)
        tiff.write(picture(256, 256), tile=(128, 128), compression=33003, **options)
    assert "Only one of its 2 focal planes" in bring_in(project, tmp_path / "a.svs")["notes"][0]
    assert "Only one of its 2 focal planes" in project.slides.get().caveat


@pytest.mark.shared
def test_every_real_scan_is_refused_when_it_is_cut_off(project, tmp_path):
    for path in (path for path in (SHARED / "slides").iterdir() if path.is_file()):
        for share in (0.3, 0.9):
            (tmp_path / f"{share}-{path.name}").write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    save_pyramid(tmp_path / "whole.tif", picture(300, 300))
    result = bring_in(project, *tmp_path.glob("*.*"))
    assert result["imported"] == ["whole.tif"]
    assert ["damaged" in cause for cause in causes(result).values()] == [True] * 10


def test_a_scan_that_lacks_a_single_tile_is_refused(project, tmp_path):
    path = save_svs(tmp_path / "a.svs", picture(1000, 1000), shrinks=(1,))
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        offsets = list(tiff.pages.first.dataoffsets)
        offsets[7] = 10**7
        tiff.pages.first.tags["TileOffsets"].overwrite(offsets)
    assert "cut off" in causes(bring_in(project, path))["a.svs"]


def save_oversized(folder):
    """Sparse files, which take no room."""
    with (folder / "huge.svs").open("wb") as file:
        file.truncate(51 * 10**9)
    tifffile.imwrite(folder / "wide.tif", shape=(20_000, 26_000, 3), dtype="uint8")
    tifffile.imwrite(folder / "stack.tif", shape=(2, 20_000, 26_000), dtype="uint8", metadata={"axes": "ZYX"})
    png = bytearray(save_png(folder / "wide.png", picture(9, 9)).read_bytes())
    png[16:24] = struct.pack(">II", 30_000, 30_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (folder / "wide.png").write_bytes(png)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("prlimit") or sys.platform != "linux", reason="needs prlimit")
def test_slides_beyond_the_limits_are_refused_within_two_gigabytes(tmp_path, plugin_folder):
    site, folder = Installation(tmp_path, plugins=plugin_folder), tmp_path / "in"
    folder.mkdir()
    save_oversized(folder)
    site.run("create-project", "p", "--template", "nail-histology")
    command = ["prlimit", f"--as={2 * 10**9}", site.executable, "import-slides", "p", folder]
    done = subprocess.run(command, env=site.environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert (done.stderr.count("the limit is 50 GB"), done.stderr.count("untiled image is 500")) == (1, 3), done.stderr


@pytest.mark.parametrize(
    ("name", "after"), [("a.svs", ""), ("a.vms", "imagefile=v.jpg\n"), ("a.vms", "Note=x\rImageFile=v.jpg\n")]
)
def test_an_index_reaches_no_other_folder_however_it_is_named_or_spelt(project, tmp_path, name, after):
    index = "[Virtual Microscope Specimen]\nNoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\nImageFile=../private.jpg\n"
    result = bring_in(project, save_zip(tmp_path / "a.zip", {name: index + after, "v.jpg": "x"}))
    assert "names a file outside its folder: ../private.jpg" in causes(result)[name]


@pytest.mark.shared
def test_dicom_files_without_a_suffix_are_one_slide(project, tmp_path):
    instance = pydicom.dcmread(SHARED / "slides" / "sm_image.dcm")
    instance.save_as(tmp_path / "IM1")
    instance.update({"ImageType": ["ORIGINAL", "PRIMARY", "LABEL", "NONE"], "SOPInstanceUID": "1.2.3"})
    instance.update({"TotalPixelMatrixColumns": instance.Columns, "TotalPixelMatrixRows": instance.Rows})
    instance.NumberOfFrames, instance.PixelData = 1, instance.PixelData[: instance.Columns * instance.Rows * 3]
    instance.save_as(tmp_path / "1.2.3")
    result = bring_in(project, tmp_path / "1.2.3", tmp_path / "IM1")
    assert (len(result["imported"]), result["failed"]) == (1, [])
    assert open_slide(project.slides.get().path).width == project.slides.get().width


def test_a_folder_says_which_of_its_pictures_and_zips_are_left_out(project, tmp_path):
    save_png(tmp_path / "in" / "a.png", picture(50, 50))
    for name in ("b.vsi", "b_label.jpg", "c.gif", "c.zip", "notes.txt"):
        (tmp_path / "in" / name).write_text("x")
    result = bring_in(project, tmp_path / "in", mpp=0.5)
    assert (result["imported"], list(causes(result))) == (["a.png"], ["b.vsi"])
    assert "Left out: c.gif, c.zip." in result["notes"][0]
    assert result["notes"][1] == "Left out, as labels, overviews or other parts of scans: b_label.jpg."


CRASHING = """
import ctypes, resource, sys
from coverslip_site.startup import set_up_django
set_up_django()
from django.conf import settings
from coverslip.jobs.models import Job
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.slides import importer
from coverslip_ops.ingest.slide_import import start_slide_import

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
settings.JOB_STALE_SECONDS, look_over = 0, importer.check_headers
importer.check_headers = lambda file, **limit: ctypes.string_at(0) if "bad" in file.name else look_over(file, **limit)
job = Job.objects.first() or start_slide_import(
    project=create_project(name="p", template="nail-histology", by=None), paths=sys.argv[1:], by=None
)
result = wait_for(job).result
print(result["imported"], [(each["file"], "crashed" in each["cause"]) for each in result["failed"]])
"""


@pytest.mark.slow
def test_files_that_crash_the_process_spoil_only_themselves(tmp_path, plugin_folder, png):
    site = Installation(tmp_path, plugins=plugin_folder)
    site.run("create-user", "someone", stdin=PASSWORD)
    path = save_zip(tmp_path / "a.zip", {name: png() for name in ("bad1.png", "bad2.png", "good.png")})
    command = [sys.executable, "-c", CRASHING, path]
    runs = [subprocess.run(command, env=site.environment, capture_output=True, text=True, timeout=60) for _ in range(3)]
    assert [run.returncode for run in runs] == [-signal.SIGSEGV, -signal.SIGSEGV, 0], runs[-1].stderr
    assert runs[-1].stdout == "['good.png'] [('bad1.png', True), ('bad2.png', True)]\n"
