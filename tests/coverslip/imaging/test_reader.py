import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader, open_slide
from coverslip.imaging.sources import Source, find_sources
from coverslip.imaging.tissue import detect_tissue
from tests.support.fluorescence import stored_values
from tests.support.helpers import DARK, GLASS, PINK, SHARED, picture, save_png, save_pyramid


def opened(path):
    return prepare(Source(path), path.with_name("pyramid.tif"), max_pixels=10**8)


def whole(reader):
    return reader.read(Window(0, 0, reader.width, reader.height))


@pytest.mark.parametrize("scale", [1, 1.37, 2, 4, 5.5, 8])
def test_a_mark_in_the_far_corner_of_an_odd_slide_stays_in_place_at_any_scale(tmp_path, scale):
    reader = SlideReader(save_pyramid(tmp_path / "odd.tif", picture(3007, 2015, [(2900, 1900, 2964, 1964)])))
    window = Window(2803.5, 1811.25, round(190 / scale), round(190 / scale), scale)
    weight = PINK[1] - reader.read(window)[..., 1].astype(float)
    y, x = ((np.indices(weight.shape) + 0.5) * weight).sum(axis=(1, 2)) / weight.sum()
    assert (window.x + x * scale, window.y + y * scale) == pytest.approx((2932, 1932), abs=0.5)


def test_neighbouring_windows_match_one_large_window(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (600, 600, 3), np.uint8)
    reader, window = SlideReader(save_pyramid(tmp_path / "n.tif", noise)), Window(0, 0, 200, 100, 1.6)
    halves = np.hstack([reader.read(window.part(left, 0, 100, 100)) for left in (0, 100)])
    assert np.abs(halves.astype(int) - reader.read(window)).max() <= 1


def test_beyond_the_edge_the_picture_is_mirrored(tmp_path):
    reader = opened(save_png(tmp_path / "a.png", picture(50, 40, [(45, 20, 50, 30)])))
    assert (reader.read(Window(50 - 5, 20, 10, 10)) == DARK).all()


def test_a_camera_image_keeps_every_pixel(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (301, 517, 3), np.uint8)
    reader = opened(save_png(tmp_path / "a.png", pixels))
    assert (whole(reader) == pixels).all()
    assert reader.mpp is None


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture(80, 40, [(0, 0, 20, 20)])).save(tmp_path / "a.jpg", exif=exif, quality=100)
    pixels = whole(opened(tmp_path / "a.jpg"))
    assert pixels.shape == (80, 40, 3)
    assert pixels[10, 30] == pytest.approx(DARK, abs=4)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("RGBA", (20, 20), (0, 0, 0, 0)), (255, 255, 255)),
        (Image.new("L", (20, 20), 77), (77, 77, 77)),
        (Image.new("RGB", (20, 20), PINK).quantize(), PINK),
    ],
)
def test_other_kinds_of_pixel_become_rgb(tmp_path, image, expected):
    image.save(tmp_path / "a.png")
    assert whole(opened(tmp_path / "a.png"))[5, 5] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk_looks_as_it_prints(tmp_path, name):
    image = Image.new("CMYK", (40, 20), (0, 0, 0, 0))
    image.paste((0, 255, 0, 0), (0, 0, 20, 20))
    image.save(tmp_path / name)
    magenta, paper = whole(opened(tmp_path / name))[10, [5, 35]]
    assert (magenta[0] > 200, magenta[1] < 60, magenta[2] > 100, paper.min() > 245) == (True,) * 4


def test_transparency_is_white_in_grey_and_deep_images_too(tmp_path):
    deep = np.full((20, 20, 4), 40000, np.uint16)
    deep[..., 3], deep[:, 10:, 3] = 65535, 0
    for name, pixels, kind in (("rgba.png", deep, "rgb16"), ("grey.png", deep[..., 2:].copy(), "grey16")):
        path = tmp_path / kind / name
        path.parent.mkdir()
        pyvips.Image.new_from_array(pixels, interpretation=kind).pngsave(str(path), bitdepth=16)
        assert stored_values(opened(path))[0, 5, [5, 15], 0].tolist() == [40000, 65535]


@pytest.mark.parametrize("kind", ["png", "jpg", "tif", "tiled", "stack"])
def test_a_colour_profile_is_applied_exactly_once(tmp_path, kind):
    pixels = np.full((300, 300, 3), (200, 60, 120), np.uint8)
    in_p3 = pyvips.Image.new_from_array(pixels, interpretation="srgb").icc_transform("p3", input_profile="srgb")
    path = tmp_path / f"a.{kind if len(kind) == 3 else 'tif'}"
    if kind == "stack":
        profile = in_p3.get("icc-profile-data")
        tifffile.imwrite(path, np.stack([in_p3.numpy()] * 2), metadata={"axes": "ZYXS"}, iccprofile=profile)
    else:
        in_p3.write_to_file(str(path), **({"tile": True} if kind == "tiled" else {}))
    assert abs(int(in_p3.numpy()[0, 0, 0]) - 200) > 8
    assert whole(opened(path))[9, 9].tolist() == pytest.approx((200, 60, 120), abs=3)


def test_a_print_resolution_is_no_pixel_size(tmp_path):
    Image.fromarray(picture(60, 60)).save(tmp_path / "a.tif", dpi=(72, 72))
    assert opened(tmp_path / "a.tif").mpp is None


def test_a_huge_untiled_image_is_refused_with_the_limit(tmp_path):
    with pytest.raises(UnreadableSlide, match="limit for an untiled image is 1"):
        prepare(Source(save_png(tmp_path / "a.png", picture(2000, 1000))), tmp_path / "p.tif", max_pixels=10**6)


def test_one_bad_tile_spoils_only_itself(tmp_path):
    path = save_pyramid(tmp_path / "a.tif", picture(1024, 1024))
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages.first.dataoffsets[0]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 20)
    reader = SlideReader(path)
    with pytest.raises(UnreadableSlide, match="damaged"):
        reader.read(Window(0, 0, 10, 10))
    assert (reader.read(Window(900, 900, 10, 10)) == PINK).all()


def test_the_parts_of_a_multi_file_slide_are_no_slides_themselves(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b.vms").write_text("[Virtual Microscope Specimen]\nImageFile=b_0.jpg\n")
    for name in ("a.mrxs", "a/Slidedat.ini", "a/Data0000.dat", "b_0.jpg", "c.JPG", "._c.JPG", "notes.txt"):
        (tmp_path / name).touch()
    found = {source.path.name: len(source.companions) for source in find_sources([tmp_path])}
    assert found == {"a.mrxs": 2, "b.vms": 1, "c.JPG": 0}


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "size", "mpp"),
    [
        ("cmu-1-small-region.svs", (2220, 2967), 0.499),
        ("test3-TRITC 2 (560).ndpi", (3968, 4864), 0.228),
        ("test3-DAPI-2-(387).ndpi", (3968, 4864), 0.228),
        ("no_dzi.tif", (3072, 3968), 0.972),
        ("sm_image.dcm", (50, 50), 0.499),
    ],
)
def test_scanner_files_open_with_their_size_and_scale(tmp_path, name, size, mpp):
    reader = prepare(Source(SHARED / "slides" / name), tmp_path / "p.tif", max_pixels=10**8)
    assert (reader.width, reader.height) == size
    assert reader.mpp == pytest.approx(mpp, abs=0.001)
    assert reader.read(Window.covering(*size, 7.3)).std() > 0


@pytest.mark.parametrize("keratin", [(236, 224, 233), (226, 226, 224), PINK])
def test_pale_keratin_is_tissue_and_glass_is_not(tmp_path, keratin):
    pixels = picture(800, 800, ground=GLASS)
    pixels[100:700, 100:700] = keratin
    noisy = (pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)).astype(np.uint8)
    tissue = detect_tissue(opened(save_png(tmp_path / "a.png", noisy)))
    assert tissue.area_level0 == pytest.approx(600 * 600, rel=0.03)
    assert not tissue.touches(Window(0, 0, 80, 800))


@pytest.mark.parametrize(("ground", "share"), [((236, 224, 233), 1), (PINK, 1), (GLASS, 0)])
def test_a_field_can_be_all_tissue_or_all_glass(tmp_path, ground, share):
    assert detect_tissue(opened(save_png(tmp_path / "a.png", picture(400, 400, ground=ground)))).mask.mean() == share


def test_a_new_scan_under_an_old_name_is_read_anew(tmp_path):
    for ground in (PINK, DARK):
        path = save_pyramid(tmp_path / "scan.tif", picture(300, 300, ground=ground))
        assert (open_slide(path).read(Window(100, 100, 5, 5)) == ground).all()
