import tracemalloc

import numpy as np
import pytest
import tifffile
from PIL import Image

from coverslip.imaging.channels import Channel
from coverslip.imaging.conversion.channel_writer import write_channels
from coverslip.imaging.conversion.preparation import prepare
from coverslip.imaging.conversion.source_image import SourceImage
from coverslip.imaging.coordinates import Window
from coverslip.imaging.display import fit_windows
from coverslip.imaging.errors import UnreadableSlide
from coverslip.imaging.reader import SlideReader
from coverslip.imaging.sources import Source
from coverslip.imaging.tissue import detect_tissue
from tests.support.fluorescence import (
    GROUND,
    HYPHA,
    brightfield,
    field,
    save_ome,
    save_qptiff,
    save_tiff,
    stored_values,
)
from tests.support.helpers import PINK, SHARED, picture
from tests.support.stacks import focal_series


@pytest.fixture
def opened(tmp_path_factory):
    def open_(file, **options):
        """A file, or values to be saved as a plain TIFF."""
        folder = tmp_path_factory.mktemp("out")
        path = save_tiff(folder / "a.tif", file) if isinstance(file, np.ndarray) else file
        return prepare(Source(path, **options), folder / "pyramid.tif", max_pixels=10**8)

    return open_


def whole(reader):
    return reader.read(Window(0, 0, reader.width, reader.height))


def together(*readers):
    """Their pictures in one project."""
    windows = fit_windows(reader.channels for reader in readers)
    return [whole(reader.through(windows)).astype(int) for reader in readers]


def is_plain(pixels):
    return pixels[HYPHA].mean() > 140 and pixels[GROUND].mean() < 15


def described(reader):
    return [(channel.name, channel.colour) for channel in reader.channels]


@pytest.mark.parametrize("options", [{}, {"tile": (64, 64), "compression": "zlib"}, {"byteorder": ">"}])
@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i4", "f2", "f4", "f8"])
def test_values_of_any_type_are_kept_exactly_and_shown(tmp_path, opened, dtype, options):
    values = field().astype(dtype)
    if dtype[0] != "u":
        values -= 700
    if dtype[0] == "f":
        values /= 4096
    reader = opened(save_tiff(tmp_path / "a.tif", values, **options))
    assert stored_values(reader).dtype == dtype
    assert np.array_equal(stored_values(reader)[0, ..., 0], values)
    assert is_plain(whole(reader))


def test_a_16_bit_png_and_a_packed_12_bit_tiff_are_kept_too(tmp_path, opened):
    Image.fromarray(field()).save(tmp_path / "a.png")
    for path in (tmp_path / "a.png", save_tiff(tmp_path / "a.tif", field(), bitspersample=12)):
        assert np.array_equal(stored_values(opened(path))[0, ..., 0], field())


def test_values_that_are_no_numbers_spoil_nothing_else(opened):
    values = np.tile(field().astype(np.float32), (1, 4))
    values[200:210, 300:310] = np.nan
    values[200:210, 320:330] = np.inf
    reader = opened(values)
    assert is_plain(whole(reader))
    assert whole(reader)[205, 305].tolist() == [0, 0, 0]
    assert reader.read(Window(0, 0, 400, 75, 4))[12, 20:60].mean() > 100


@pytest.mark.parametrize(("side", "value"), [(1, 65535), (10, 65535), (10, 30000), (50, 65535), (50, 4095)])
def test_a_speck_changes_nothing_else(opened, side, value):
    specked = field()
    specked[170 : 170 + side, 300 : 300 + side] = value
    assert np.abs(whole(opened(specked)).astype(int) - whole(opened(field())))[:160].max() <= 1


def test_a_maximum_of_1030_looks_like_one_of_1020(opened):
    lower = whole(opened(field(920, noise=0)))
    higher = whole(opened(field(930, noise=0)))
    assert is_plain(lower)
    assert np.array_equal(lower, higher)


def test_a_few_thin_hyphae_on_a_large_field_are_not_taken_for_noise(opened):
    pixels = whole(opened(field(size=(2000, 3000))))
    assert is_plain(pixels)
    assert pixels[HYPHA].min() < 255  # and they are not burnt out


@pytest.mark.parametrize("noise", [0, 4, 60])
def test_an_empty_field_is_dark_alone_with_uneven_light_and_with_a_speck(opened, noise):
    empty = field(0, ground=500, noise=noise) + np.linspace(0, noise, 400).astype(np.uint16)
    empty[10:20, 10:20] = 65535
    assert whole(opened(empty))[GROUND].mean() < 20


def test_images_keep_their_order_of_brightness_however_many_are_empty(opened):
    empties = [opened(field(0, seed=seed)) for seed in range(12)]
    *dark, weak, strong = together(*empties, opened(field(500)), opened(field(1500)))
    assert max(pixels.mean() for pixels in dark) < 2
    assert (weak[HYPHA].mean(), strong[HYPHA].mean()) == pytest.approx((85, 253), abs=3)


def test_a_negative_field_with_mucus_is_not_taken_for_transmitted_light(opened):
    mucus = opened(field(-150, ground=260))
    assert mucus.channels[0].brightness.has_bright_ground
    negative, positive = together(mucus, opened(field(3000)))
    assert negative.mean() < 30 < positive[HYPHA].mean()


def test_an_image_with_a_large_offset_is_plain_among_the_others(opened):
    pictures = together(opened(field()), opened(field(seed=1)), opened(field(2000, ground=32968)))
    assert all(map(is_plain, pictures))


def test_in_transmitted_light_every_exposure_shows_the_same_density(opened):
    pictures = together(*(opened(brightfield(exposure)) for exposure in (700, 9000, 40000)))
    for pixels in pictures:
        assert (pixels[HYPHA].mean(), pixels[GROUND].mean()) == pytest.approx((98, 244), abs=4)


def test_12_bit_colour_keeps_its_hues_with_or_without_alpha(tmp_path, opened):
    colours = picture(400, 300, [(100, 100, 260, 230)], ground=(245, 240, 245))
    deep = colours.astype(np.uint16) * 16
    opaque = np.dstack([deep, np.full((300, 400), 65535, np.uint16)])
    with_alpha = save_tiff(tmp_path / "a.tif", opaque, photometric="rgb", extrasamples=[2])
    for reader in (opened(deep), opened(with_alpha)):
        assert np.abs(whole(reader).astype(int) - colours).max() <= 2


@pytest.mark.parametrize("tile", [None, (128, 128)])
def test_a_fourth_sample_that_is_no_alpha_hides_nothing(tmp_path, opened, tile):
    pixels = np.full((300, 400, 4), (*PINK, 0), np.uint8)
    reader = opened(save_tiff(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[0], tile=tile))
    assert (whole(reader) == PINK).all()
    assert "only red, green and blue" in reader.caveat


def test_ome_channels_have_their_names_and_colours(tmp_path, opened):
    channels = {"Nuclei": field(), "Actin": field(0), "Kern µ": field(0, seed=1), "CD8": field(0, seed=2)}
    reader = opened(save_ome(tmp_path / "a.ome.tif", channels, [65535, 16711935, -16776961, -16711681]))
    assert described(reader) == [("Nuclei", "#0000ff"), ("Actin", "#00ff00"), ("Kern µ", "#ff0000"), ("CD8", "#ff00ff")]
    assert np.array_equal(stored_values(reader)[..., 0], list(channels.values()))
    red, green, blue = whole(reader)[HYPHA].mean(axis=(0, 1))
    assert (reader.mpp, red < 20, green < 20, blue > 120) == (0.5, True, True, True)


def test_colours_that_add_up_get_wider_windows_and_do_not_glare(tmp_path, opened):
    green_and_orange = [0x00FF00FF, 0xFF7E00FF - 2**32]
    reader = opened(save_ome(tmp_path / "a.ome.tif", {"a": field(noise=0), "b": field(noise=0)}, green_and_orange))
    assert [channel.brightness.high for channel in reader.channels] == [2341, 1600]


def test_dyes_without_a_colour_get_their_usual_one_and_others_a_free_one(tmp_path, opened):
    reader = opened(save_ome(tmp_path / "a.ome.tif", dict.fromkeys(["CD3", "FITC", "Hoechst 33342", ""], field())))
    assert [channel.colour for channel in reader.channels] == ["#ff00ff", "#00ff00", "#0000ff", "#ffff00"]
    assert reader.channels[3].name == "Channel 4 of 4"


def test_a_dim_qptiff_of_four_channels_is_bright_with_dapi_in_blue(tmp_path, opened):
    dapi, blank = (field(signal, ground=2, noise=1).astype(np.uint8) for signal in (35, 0))
    channels = {("DAPI", "0,0,255"): dapi, ("FITC", "0,255,0"): blank}
    channels |= {("Cy3", "255,255,0"): blank, ("Opal 690", "255,0,0"): blank}
    reader = opened(save_qptiff(tmp_path / "a.tif", channels))
    assert described(reader) == [("DAPI", "#0000ff"), ("FITC", "#00ff00"), ("Cy3", "#ffff00"), ("Opal 690", "#ff0000")]
    assert whole(reader)[HYPHA].mean(axis=(0, 1)) == pytest.approx((4, 4, 245), abs=10)


def test_imagej_channels_have_the_colours_of_their_lookup_tables(tmp_path, opened):
    ramp = np.arange(256, dtype=np.uint8)
    tables = [np.outer(colour, ramp).astype(np.uint8) for colour in ([0, 1, 1], [1, 0, 0])]
    metadata = {"axes": "CYX", "LUTs": tables, "mode": "composite"}
    tifffile.imwrite(tmp_path / "a.tif", np.stack([field(), field(0)]), imagej=True, metadata=metadata)
    assert [channel.colour for channel in opened(tmp_path / "a.tif").channels] == ["#00ffff", "#ff0000"]


@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_channels_inside_one_page_are_all_kept(tmp_path, opened, layout):
    channels = np.stack([field(seed=seed) for seed in range(5)])
    values = np.moveaxis(channels, 0, 2 if layout == "contig" else 0)
    reader = opened(save_tiff(tmp_path / "a.tif", values, photometric="minisblack", planarconfig=layout))
    assert np.array_equal(stored_values(reader)[..., 0], channels)


def test_one_channel_can_still_be_taken_alone_or_all_as_planes(tmp_path, opened):
    path = save_ome(tmp_path / "a.ome.tif", {"DAPI": field(0), "FITC": field()})
    second = opened(path, pages="2")
    assert np.array_equal(stored_values(second)[..., 0], [field()])
    assert "Only channel 2 of its 2" in second.caveat
    assert opened(path, pages="planes").planes == 2


def test_a_stack_keeps_each_plane_of_each_channel_and_is_sharp_all_in_focus(tmp_path, opened):
    sharp, planes = focal_series(384, 272)
    deep = planes.astype(np.uint16) * 250
    reader = opened(save_ome(tmp_path / "a.ome.tif", {"DAPI": deep, "FITC": deep // 50}, axes="CZYX"))
    assert np.array_equal(stored_values(reader, plane=2)[..., 0], [deep[2], deep[2] // 50])
    in_focus = stored_values(reader)[..., 0]
    assert np.abs(in_focus / [[[250]], [[5]]] - sharp).mean() < 1.5


def test_all_of_a_dark_field_is_searched(opened):
    assert detect_tissue(opened(field(noise=0))).mask.all()


def test_a_damaged_channel_is_an_error_and_not_a_dark_picture(opened):
    path = opened(field()).path
    file = path.with_name("channel-0.tif")
    file.write_bytes(file.read_bytes()[:200_000])
    with pytest.raises(UnreadableSlide, match="damaged"):
        whole(SlideReader(path))


def test_too_many_channels_are_refused(tmp_path, opened):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((101, 20, 20), np.uint16), imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(UnreadableSlide, match="101 channels; the limit is 100"):
        opened(tmp_path / "a.tif")


def test_converting_takes_no_more_memory_for_a_taller_image(tmp_path):
    band = field(size=(500, 512))[..., None]

    def peak_bytes(bands):
        image = SourceImage(512, 500 * bands, band.dtype, lambda *_: iter([band] * bands), channels=(Channel(),))
        tracemalloc.start()
        write_channels(image, tmp_path / f"{bands}.channels", progress=lambda _: None)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_bytes(160) - peak_bytes(40) < 120 * band.nbytes / 5


@pytest.mark.shared
def test_a_real_qptiff_is_bright_and_its_nuclei_are_blue(opened):
    path = SHARED / "other-formats" / "small_vectra.qptiff"
    reader = opened(path)
    values = tifffile.imread(path)
    assert described(reader) == [("DAPI", "#0000ff"), ("FITC", "#00ff00"), ("Cy3", "#ffff00")]
    assert np.array_equal(stored_values(reader)[..., 0], values)
    red, green, blue = whole(reader)[values[0] > np.quantile(values[0], 0.99)].mean(axis=0)
    assert blue > 200 > green > red
    assert whole(reader)[:, -300:].mean() < 15


@pytest.mark.shared
def test_real_brightfield_stacks_of_two_cameras_are_all_visible_together(opened):
    readers = [opened(path) for path in sorted((SHARED / "yeast-stacks" / "images").iterdir())]
    assert all(50 < np.median(pixels) < 240 for pixels in together(*readers))
