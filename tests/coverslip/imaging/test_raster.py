import numpy as np
import pytest
import shapely
from PIL import Image

from coverslip.imaging.coordinates import Window, resample
from coverslip.imaging.raster import rasterize, simplified, trace, valid_polygons, write_mask


def painted(geometries, window):
    canvas = np.zeros((window.height, window.width), bool)
    for geometry in geometries:
        area, inside = rasterize(geometry, window)
        canvas[area] |= inside
    return canvas


@pytest.mark.parametrize("seed", range(5))
def test_a_pixel_is_inside_exactly_when_its_centre_is(seed):
    rng = np.random.default_rng(seed)
    outline = shapely.MultiPolygon(valid_polygons(shapely.Polygon(rng.uniform(-20, 140, (12, 2)))))
    outline -= shapely.Point(60, 50).buffer(9)
    window = Window(3.3, -7.1, 61, 47, 1.7)
    x, y = np.meshgrid(3.3 + 1.7 * (np.arange(61) + 0.5), -7.1 + 1.7 * (np.arange(47) + 0.5))
    assert (painted([outline], window) == shapely.contains_xy(outline, x, y)).all()


@pytest.mark.parametrize("density", [0.1, 0.5, 0.9])
def test_tracing_a_mask_and_painting_it_again_changes_no_pixel(density):
    mask, window = np.random.default_rng(1).random((40, 53)) < density, Window(0, 0, 53, 40)
    outlines = [simplified(outline) for outline in trace(mask, 0.5, window)]
    assert all(outline.is_valid for outline in outlines)
    assert (painted(outlines, window) == mask).all()


def test_an_outline_beside_the_window_paints_nothing():
    assert not painted([shapely.box(-30, 5, -10, 9), shapely.box(5, 50, 9, 60)], Window(0, 0, 20, 20)).any()


def test_a_mask_is_painted_across_blocks(tmp_path):
    write_mask(tmp_path / "m.png", 4500, 2100, [(shapely.box(2040, 2040, 4100, 2060), 7)])
    mask = np.asarray(Image.open(tmp_path / "m.png"))
    assert mask.shape == (2100, 4500)
    assert (mask[2040:2060, 2040:4100] == 7).all()
    assert np.count_nonzero(mask) == 20 * 2060


def test_resampling_goes_by_pixel_centres():
    source, target = Window(10, 0, 40, 4, 2.5), Window(20, 2, 30, 3, 1)
    level0_x = np.tile(10 + 2.5 * (np.arange(40, dtype=np.float32) + 0.5), (4, 1))
    assert resample(level0_x, source, target)[1] == pytest.approx(20.5 + np.arange(30), abs=0.05)
    source, target = Window(0, 10, 4, 40, 2.5), Window(2, 20, 3, 30, 1)
    assert resample(level0_x.T, source, target)[:, 1] == pytest.approx(20.5 + np.arange(30), abs=0.05)


def test_cells_are_those_that_meet_a_box():
    grid = Window.covering(1000, 700, 2)
    assert list(grid.cells(100, (210, 190, 410, 195))) == [(1, 0), (2, 0)]
    assert list(grid.cells(100, (2000, 0, 3000, 10))) == []
    assert grid.cell(4, 3, 100) == Window(800, 600, 100, 50, 2)
