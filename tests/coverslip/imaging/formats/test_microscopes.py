"""CZI, ND2 and LIF."""

import numpy as np
import pytest

from coverslip.imaging.conversion.tiff_pages import UnclearPages
from coverslip.imaging.errors import UnreadableSlide
from tests.support.conversions import converted, letter_f, noise, values, whole
from tests.support.helpers import SHARED
from tests.support.microscope_files import save_czi, save_lif, save_nd2

REAL = SHARED / "other-formats"


@pytest.mark.parametrize("compression", ["none", "jpegxr", "zstd"])
def test_a_colour_mosaic_is_put_together_without_its_pyramid(tmp_path, compression):
    pixels = letter_f()
    blocks = [
        (pixels[200:], {"X": -50, "Y": 1200, "M": 1}),
        (np.pad(pixels[:200], ((0, 30), (0, 0), (0, 0))), {"X": -50, "Y": 1000, "M": 0}),  # its black lies beneath
        (np.zeros((300, 200, 3), np.uint8), {"X": -50, "Y": 1000, "shrink": 2}),
    ]
    reader = converted(save_czi(tmp_path / "a.czi", blocks, compression))
    assert np.array_equal(whole(reader), pixels)
    assert reader.mpp == pytest.approx(0.5)


@pytest.mark.parametrize("compression", ["none", "jpegxr", "split zstd"])
def test_grey_planes_and_channels_keep_their_values_names_and_colours(tmp_path, compression):
    pixels = noise(2, 3, 40, 50, dtype=np.uint16)
    blocks = [(pixels[channel, plane], {"C": channel, "Z": plane}) for channel, plane in np.ndindex(2, 3)]
    channels = '<Channel Name="DAPI"><Color>#FF0000FF</Color></Channel><Channel Name="FITC"/>'
    xml = f"<Dimensions><Channels>{channels}</Channels></Dimensions>"
    reader = converted(save_czi(tmp_path / "a.czi", blocks[::-1], compression, image_xml=xml))
    assert [channel.name for channel in reader.channels] == ["DAPI", "FITC"]
    assert (reader.channels[0].colour, reader.planes) == ("#0000ff", 3)
    assert np.array_equal(values(reader, channel=1, plane=2), pixels[1, 2])


def test_the_scenes_of_one_glass_slide_are_one_slide(tmp_path):
    section = noise(60, 80, 3)
    reader = converted(save_czi(tmp_path / "a.czi", [(section, {"S": 0}), (section, {"S": 1, "X": 200, "Y": 300})]))
    pixels = whole(reader)
    assert np.array_equal(pixels[:60, :80], section)
    assert np.array_equal(pixels[300:, 200:], section)
    assert (pixels[100:200] == 255).all()
    assert "2 scenes are shown together" in reader.note


@pytest.mark.parametrize(
    ("place", "noun"), [({"S": 1}, "scene"), ({"S": 1, "X": 90_000}, "scene"), ({"T": 1}, "time point")]
)
def test_scenes_far_apart_or_on_top_of_each_other_and_time_points_are_asked_about(tmp_path, place, noun):
    pixels = noise(2, 30, 40, 3)
    path = save_czi(tmp_path / "a.czi", [(pixels[0], {}), (pixels[1], place)])
    for answer in ("", "3"):
        with pytest.raises(UnclearPages, match=f"it holds 2 {noun}s. Give --pages 1 to 2"):
            converted(path, pages=answer)
    reader = converted(path, pages="2")
    assert np.array_equal(whole(reader), pixels[1])
    assert reader.caveat == f"Only {noun} 2 of its 2 is shown and used."
    assert converted(path, pages="planes").planes == 2


def test_every_scene_can_be_had_at_every_time_point(tmp_path):
    pixels = noise(2, 2, 30, 40, 3)
    path = save_czi(tmp_path / "a.czi", [(pixels[s, t], {"S": s, "T": t}) for s, t in np.ndindex(2, 2)])
    with pytest.raises(UnclearPages, match="3 to 4 are the time points of scene 2"):
        converted(path)
    assert np.array_equal(whole(converted(path, pages="3")), pixels[1, 0])


def test_raw_camera_data_is_named_and_not_called_damaged(tmp_path):
    with pytest.raises(UnreadableSlide, match=r"^it is a CZI file of raw camera data.*export it as OME-TIFF$"):
        converted(save_czi(tmp_path / "a.czi", [(noise(9, 9), {})], "raw"))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("mpp", [None, 0.25])
def test_a_nikon_colour_picture_has_its_colours_and_only_a_calibrated_size(tmp_path, compress, mpp):
    reader = converted(save_nd2(tmp_path / "a.nd2", letter_f(), mpp, compress))
    assert np.array_equal(whole(reader), letter_f())
    assert reader.mpp == mpp


def test_every_image_of_a_lif_is_offered_even_under_the_same_name(tmp_path):
    stack = noise(3, 2, 300, 20, dtype=np.uint16)
    path = save_lif(tmp_path / "a.lif", [("Nail", letter_f()[..., ::-1], "YXS"), ("Nail", stack, "ZCYX")], mpp=0.3)
    with pytest.raises(UnclearPages, match=r"it holds 2 images: 1 is Nail.* 2 is Nail"):
        converted(path)
    assert np.array_equal(whole(converted(path, pages="1")), letter_f())
    reader = converted(path, pages="2")
    assert np.array_equal(values(reader, channel=1, plane=2), stack[2, 1])
    assert [channel.colour for channel in reader.channels] == ["#0000ff", "#00ff00"]
    assert reader.mpp == pytest.approx(0.3)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.999])
@pytest.mark.parametrize("suffix", ["czi", "nd2", "lif"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    pixels = noise(90, 90, 3)
    save = {"czi": save_czi, "nd2": save_nd2, "lif": save_lif}[suffix]
    save(path, {"czi": [(pixels, {})], "nd2": pixels, "lif": [("a", pixels, "YXS")]}[suffix])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UnreadableSlide, match="damaged or incomplete"):
        converted(path)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "pages", "shape", "mpp", "channels", "caveat"),
    [
        ("CD_s_1_t_3_c_2_z_5.czi", "3", (240, 170, 5), 0.0906, ["LED555", "LED470"], "time point 3 of its 3"),
        ("RGB-multichannel.czi", "", (147, 81, 1), 2.958, [], "colour channel 1 of its 7"),
        ("mosaic_test.czi", "", (1756, 624, 1), 1.083, ["EGFP"], ""),
        ("tiles_z.czi", "", (510, 512, 2), 0.830, ["Ch1", "T PMT"], ""),
        ("cluster.nd2", "1", (38, 31, 10), 0.168, ["5-FAM/pH 9.0", "FM 4-64/2% CHAPS"], "time point 1 of its 3"),
    ],
)
def test_real_files_have_their_size_planes_and_channels(tmp_path, name, pages, shape, mpp, channels, caveat):
    reader = converted(REAL / name, tmp_path, pages)
    assert (reader.width, reader.height, reader.planes) == shape
    assert reader.mpp == pytest.approx(mpp, abs=0.001)
    assert [channel.name for channel in reader.channels] == channels
    assert caveat in reader.caveat
    assert bool(caveat) == bool(reader.caveat)


@pytest.mark.shared
def test_a_real_lif_has_the_values_that_its_library_reads(tmp_path):
    import liffile

    reader = converted(REAL / "xz-example.lif", tmp_path, "22")
    assert np.array_equal(values(reader, channel=1), liffile.imread(REAL / "xz-example.lif", image=2)[1])
    assert reader.mpp == pytest.approx(0.1027, abs=0.0001)
