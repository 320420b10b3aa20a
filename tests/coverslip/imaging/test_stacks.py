import numpy as np
import pytest
import tifffile
from PIL import Image

from coverslip.imaging.conversion import in_focus, pyramid_writer
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.conversion.tiff_pages import UnclearPages
from coverslip.imaging.coordinates import Window
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import open_slide
from coverslip.imaging.sources import Source
from tests.support.fluorescence import stored_values
from tests.support.helpers import PINK, SHARED, picture, save_png, save_pyramid
from tests.support.scans import DESCRIPTION
from tests.support.stacks import flat_planes, focal_series, save_imagej, save_ndpi, save_pages

SHARP, STACK = focal_series(384, 272)


@pytest.fixture
def opened(tmp_path_factory):
    def open_(path, **options):
        return prepare(Source(path, **options), tmp_path_factory.mktemp("out") / "pyramid.tif", max_pixels=10**8)

    return open_


def planes_of(reader):
    return reader.read_planes(Window(0, 0, reader.width, reader.height))


def greys(reader):
    return planes_of(reader)[:, 9, 9].tolist()


def save_ome_pyramid(path, stack):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        options = {"tile": (128, 128), "compression": "zstd", "photometric": "minisblack"}
        metadata = {"axes": "ZYX", "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}
        tiff.write(stack, subifds=1, metadata=metadata, **options)
        tiff.write(stack[:, ::2, ::2], subfiletype=1, **options)
        tiff.write(stack[0, ::4, ::4], metadata={"Name": "thumbnail"})


def save_ome_separate_colours(path, stack):
    metadata = {"axes": "ZSYX", "PhysicalSizeX": 0.25}
    options = {"photometric": "rgb", "planarconfig": "separate", "compression": "lzw", "rowsperstrip": 100}
    tifffile.imwrite(path, np.stack([stack] * 3, 1), ome=True, metadata=metadata, **options)


def save_svs_stack(path, stack):
    with tifffile.TiffWriter(path) as tiff:
        first, *others = np.stack([stack] * 3, -1)
        for page in (first, first[::4, ::4], *others):
            tile = (128, 128) if page.shape == first.shape else None
            tiff.write(page, tile=tile, compression="deflate", description=DESCRIPTION, metadata=None)


@pytest.mark.parametrize(
    "save",
    [
        lambda path, stack: save_imagej(path, stack, resolution=(4, 4)),
        lambda path, stack: save_imagej(path, stack, resolution=(4, 4), truncate=True),
        lambda path, stack: save_imagej(path, np.stack([stack] * 3, -1), "ZYXS", resolution=(4, 4)),
        lambda path, stack: save_imagej(path, np.stack([stack] * 3, 1), "ZCYX", resolution=(4, 4)),
        save_ome_pyramid,
        save_ome_separate_colours,
        save_svs_stack,
    ],
)
def test_a_file_that_names_its_planes_gives_them_pixel_for_pixel_with_its_scale(tmp_path, opened, save):
    save(tmp_path / "a.tif", STACK)
    reader = open_slide(opened(tmp_path / "a.tif").path)
    assert (reader.planes, reader.mpp) == (3, pytest.approx(0.25))
    assert (planes_of(reader) == STACK).all()
    assert (reader.plane(2).read(Window(10, 20, 30, 40))[..., 1] == STACK[2, 20:60, 10:40]).all()


def test_the_planes_of_an_ndpi_come_in_the_order_of_their_height(tmp_path, opened):
    reader = opened(save_ndpi(tmp_path / "a.ndpi", {0: STACK[1], -1200: STACK[0], 1200: STACK[2]}))
    assert (reader.planes, reader.mpp) == (3, pytest.approx(0.25))
    assert np.abs(planes_of(reader).astype(int) - STACK).mean() < 2


def test_what_is_read_of_a_stack_is_sharp_everywhere(tmp_path, opened):
    pixels = opened(save_imagej(tmp_path / "a.tif", STACK)).read(Window(0, 0, 384, 272))[..., 0]
    assert np.abs(pixels.astype(int) - SHARP).mean() < 1.5
    assert np.abs(STACK.astype(int) - SHARP).mean(axis=(1, 2)).min() > 20


def test_a_large_stack_has_no_seams_and_gets_levels(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(in_focus, "BLOCK_PX", 256)
    monkeypatch.setattr(pyramid_writer, "OVERVIEW_PX", 100)
    monkeypatch.setattr(pyramid_writer, "UNCOMPRESSED_PIXELS", 100)
    stack = focal_series(703, 601)[1]
    reader = opened(save_imagej(tmp_path / "a.tif", stack))
    assert np.abs(reader.read(Window(0, 0, 703, 601))[..., 0].astype(int) - in_focus.all_in_focus(stack)).max() <= 1
    shrunk = stack[:, :592, :688].reshape(3, 37, 16, 43, 16).mean(axis=(2, 4))
    assert reader.size_at(16) == (43, 37)
    assert np.abs(reader.read_planes(Window(0, 0, 43, 37, 16)) - shrunk).max() <= 1


@pytest.mark.parametrize("ground", [PINK, (90,)])
def test_a_large_jpeg_stack_stays_jpeg_and_keeps_its_colours(tmp_path, opened, monkeypatch, ground):
    monkeypatch.setattr(pyramid_writer, "UNCOMPRESSED_PIXELS", 100)
    stack = np.full((2, 256, 384, len(ground)), ground, np.uint8).squeeze()
    options = {"tile": (128, 128), "compression": "jpeg", "metadata": {"axes": "ZYXS"[: stack.ndim]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, **options)
    reader = opened(tmp_path / "a.ome.tif")
    for each in (reader, reader.plane(1)):
        assert np.abs(each.read(Window(0, 0, 384, 256)).astype(int) - ground).max() <= 3
    with tifffile.TiffFile(reader.path) as stored:
        assert stored.pages.first.compression == tifffile.COMPRESSION.JPEG


def test_planes_are_mirrored_beyond_the_edge_like_any_picture(tmp_path, opened):
    reader = opened(save_imagej(tmp_path / "a.tif", STACK))
    assert (reader.read_planes(Window(-5, 0, 10, 10))[:, :, :5] == STACK[:, :10, 4::-1]).all()


def test_an_ordinary_slide_is_one_plane_and_its_levels_are_none(tmp_path, opened):
    for save, name in ((save_png, "a.png"), (save_pyramid, "b.tif")):
        reader = opened(save(tmp_path / name, picture(900, 700, ground=(90, 90, 90))))
        assert (reader.planes, greys(reader), reader.note) == (1, [90], "")


def test_deep_planes_share_one_scaling_in_one_file_or_in_many(tmp_path, opened):
    deep = flat_planes([10, 60, 250]).astype(np.uint16) * 16
    files = tuple(tmp_path / f"{number}.png" for number in range(3))
    for file, plane in zip(files, deep, strict=True):
        Image.fromarray(plane).save(file)
    in_one_file = opened(save_imagej(tmp_path / "a.tif", deep.astype(">u2"), byteorder=">"))
    assert greys(in_one_file) == greys(opened(files[0], planes=files)) == [0, 50, 239]
    assert [stored_values(in_one_file, plane)[0, 9, 9, 0] for plane in range(3)] == [160, 960, 4000]


@pytest.mark.parametrize(
    ("save", "question"),
    [
        (save_pages, "4 pages and does not say what they are"),
        (lambda path, pages: save_imagej(path, pages, "TYX"), "4 time points"),
    ],
)
def test_pages_that_are_not_called_planes_are_asked_about(tmp_path, opened, save, question):
    path = save(tmp_path / "a.tif", flat_planes([10, 20, 30, 40]))
    for answer in ("", "5"):
        with pytest.raises(UnclearPages, match=f"{question}. Give --pages planes"):
            opened(path, pages=answer)
    assert greys(opened(path, pages="planes")) == [10, 20, 30, 40]
    third = opened(path, pages="3")
    assert (greys(third), "3 of its 4 is shown" in third.caveat) == ([30], True)


def test_one_time_point_of_a_stack_keeps_its_planes(tmp_path, opened):
    path = save_imagej(tmp_path / "a.tif", flat_planes([10, 20, 30, 40]).reshape(2, 2, 200, 300), "TZYX")
    with pytest.raises(UnclearPages, match=r"2 time points\. Give --pages 1 to 2"):
        opened(path, pages="planes")
    assert greys(opened(path, pages="2")) == [30, 40]


def test_planes_of_unequal_size_are_named(tmp_path, opened):
    path = save_pages(tmp_path / "a.tif", [STACK[0], STACK[1], STACK[2, :-8]])
    with pytest.raises(UnreadableSlide, match="plane 1 has 384 x 272 pixels, but plane 3 has 384 x 264"):
        opened(path, pages="planes")


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_cut_off_stack_never_passes_for_a_shorter_one(tmp_path, opened, kind):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX"}, photometric="minisblack", **{kind: True})
    path.write_bytes(path.read_bytes()[: STACK[:2].size])
    with pytest.raises(UnreadableSlide, match=r"missing|cut off"):
        opened(path)


def test_a_plane_that_the_metadata_promises_in_vain_is_named(tmp_path, opened):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX"}, photometric="minisblack")
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="3"', 'SizeZ="4"').encode())
    with pytest.raises(UnreadableSlide, match="plane 4 of its 4 is missing"):
        opened(path)


def test_a_file_of_an_ome_set_says_so_and_opens_no_other(tmp_path, opened):
    files = tuple(tmp_path / f"{z}.ome.tif" for z in range(2))
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{file.name}">urn:uuid:{z}</UUID></TiffData>'
        for z, file in enumerate(files)
    )
    sizes = 'DimensionOrder="XYZCT" Type="uint8" SizeX="300" SizeY="200" SizeZ="2" SizeC="1" SizeT="1"'
    for z, plane in enumerate(flat_planes([10, 20])):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}"><Image><Pixels {sizes}>{data}</Pixels></Image></OME>'
        tifffile.imwrite(files[z], plane, description=xml, metadata=None)
    alone, together = opened(files[1]), opened(files[0], planes=files)
    assert (greys(alone), "one file of a set" in alone.caveat) == ([20], True)
    assert (greys(together), together.caveat) == ([10, 20], "")


@pytest.mark.parametrize("level", [0, 200])
def test_a_blank_field_stays_blank(tmp_path, opened, level):
    reader = opened(save_imagej(tmp_path / "a.tif", flat_planes([level] * 5).astype(np.uint16)))
    assert (reader.read(Window(0, 0, 300, 200)) == 0).all()


@pytest.mark.shared
def test_real_stacks_need_no_option(opened):
    for path in sorted((SHARED / "yeast-stacks" / "images").iterdir()):
        planes = planes_of(opened(path))
        assert len(planes) == 5
        assert np.corrcoef(planes.ravel(), tifffile.imread(path).ravel())[0, 1] > 0.97


def save_ome_images(path, *images):
    """Each is a name, a width, a height and a pixel size. Their greys are 10, 20, ..."""
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for number, (name, width, height, mpp) in enumerate(images, 1):
            tiff.write(flat_planes([10 * number], width, height)[0], metadata={"Name": name, "PhysicalSizeX": mpp})
    return path


@pytest.mark.parametrize("name", ["macrophages", "overview of the nail"])
def test_positions_are_asked_about_whatever_their_name_and_each_has_its_own_scale(tmp_path, opened, name):
    path = save_ome_images(tmp_path / "a.tif", (f"{name} #1", 300, 200, 1.0), (f"{name} #2", 300, 200, 0.25))
    with pytest.raises(UnclearPages, match="2 pictures"):
        opened(path)
    second = opened(path, pages="2")
    assert (greys(second), second.mpp) == ([20], pytest.approx(0.25))


def test_a_smaller_second_region_is_owned_up_to_but_levels_and_labels_are_not(tmp_path, opened):
    scan = [("20x", 600, 400, 0.5), ("20x #2", 300, 200, 1), ("label image", 90, 90, 9)]
    assert opened(save_ome_images(tmp_path / "a.tif", *scan)).caveat == ""
    assert "1 smaller picture" in opened(save_ome_images(tmp_path / "b.tif", *scan, ("20x_02", 200, 300, 0.5))).caveat


def test_a_label_that_comes_first_is_never_the_slide(tmp_path, opened):
    reader = opened(save_ome_images(tmp_path / "a.tif", ("label", 90, 90, 9), ("20x", 600, 400, 0.5)))
    assert (greys(reader), reader.mpp, reader.caveat) == ([20], pytest.approx(0.5), "")
