import numpy as np
import pytest
import shapely
from PIL import Image

from tests.support.helpers import picture, save_pyramid
from training.methods.data import SlideImage
from training.methods.inference.maps import level_count, tile_path
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan
from training.methods.interface import Found, Output, Predictor

SIDE = 1536


class GivenMaps(Predictor):
    region_px = 512
    skips_glass = False

    def __init__(self, planes):
        self.planes = np.stack(planes).astype(np.float32)

    def predict(self, slide, region):
        x0, y0, x1, y1 = map(int, region.bounds)
        return Output(map=self.planes[:, y0:y1, x0:x1])


def scanned(tmp_path, maps, targets=(), **options):
    slide = SlideImage(save_pyramid(tmp_path / "s.tif", picture(SIDE, SIDE)), SIDE, SIDE)
    map_only = [name for name in maps if name not in targets]
    model = Model([GivenMaps(list(maps.values()))], targets, maps=list(maps), map_only=map_only)
    scan = Scan(model, slide, tmp_path / "out", **options)
    inside = [found for _, objects in scan.regions(scan.cells) for found in objects]
    summary, remaining = scan.finish()
    return scan, summary, inside + remaining


def plane(boxes, value=1.0):
    values = np.zeros((SIDE, SIDE))
    for x0, y0, x1, y1 in boxes:
        values[y0:y1, x0:x1] = value
    return values


def test_zoomed_out_each_tissue_keeps_its_share_and_a_speck_of_a_target_stays(tmp_path):
    is_stroma = np.kron(np.random.default_rng(0).random((SIDE // 3, SIDE // 3)) < 0.2, np.ones((3, 3))) > 0
    is_stroma[:, 100:] = False
    maps = {"tinea": plane([(1001, 1001, 1002, 1002)]), "stroma": is_stroma, "tumour": ~is_stroma}
    scan, _, _ = scanned(tmp_path, maps, ["tinea"])
    top = level_count(scan.grid) - 1
    tinea, stroma, tumour = (np.asarray(Image.open(tile_path(scan.folder, index, top, 0, 0))) for index in range(3))
    assert np.argwhere(tinea).tolist() == [[250, 250]]
    assert (stroma[:384, :25] > 127).mean() == pytest.approx(0.2, abs=0.02)
    assert ((stroma > 127) ^ (tumour > 127))[:384, :384].all()


@pytest.mark.parametrize("max_vertices", [2_000, 100_000])
def test_tissue_that_winds_through_all_regions_is_one_finding_and_is_not_counted(tmp_path, max_vertices):
    """With the lower limit it is joined in several batches."""
    arms = [(100, 100, 200, 1400), (1300, 100, 1400, 1400), (100, 1300, 1400, 1400)]
    _, summary, [found] = scanned(tmp_path, {"epidermis": plane(arms)}, max_vertices=max_vertices)
    assert found.geometry.area == pytest.approx(plane(arms).sum(), rel=1e-4)
    assert summary.counts == {}


def test_tissue_with_too_many_vertices_comes_in_parts_that_cover_the_same_area(tmp_path):
    holes = [(x, y, x + 20, y + 20) for x in range(30, 1500, 70) for y in range(30, 1500, 70)]
    dermis = 1 - plane(holes)
    _, _, findings = scanned(tmp_path, {"dermis": dermis}, max_vertices=300)
    outlines = [found.geometry for found in findings]
    assert len(outlines) > 1
    assert shapely.get_num_coordinates(outlines).max() <= 300
    assert shapely.area(outlines).sum() == pytest.approx(dermis.sum(), rel=0.002)
    assert shapely.union_all(outlines).area == pytest.approx(dermis.sum(), rel=0.002)


def test_other_tissue_neither_hides_a_faint_target_nor_is_suspicious_itself(tmp_path):
    serum = plane([(x, 100, x + 30, 130) for x in range(50, 450, 50)]) + plane([(900, 900, 920, 920)], 0.45)
    maps = {"tinea": plane([(105, 105, 125, 125)], 0.3), "serum": serum}
    _, summary, findings = scanned(tmp_path, maps, ["tinea"])
    assert [found.name for found in findings if found.faint] == ["tinea"]
    assert (summary.count, summary.evidence.confidence) == (0, pytest.approx(0.3))


def test_without_a_target_nothing_is_suspicious(tmp_path):
    assert scanned(tmp_path, {"dermis": plane([(900, 900, 920, 920)], 0.45)})[2] == []


@pytest.mark.parametrize(("targets", "expected"), [([], ["lymphocyte", "mitosis"]), (["mitosis"], ["mitosis"])])
def test_a_finders_near_misses_are_those_of_targets_if_there_are_any(tmp_path, targets, expected):
    class NearMisses(Predictor):
        def predict(self, slide, region):
            return Output(findings=[Found(name, shapely.Point(9, 9), 0.4, True) for name in ("lymphocyte", "mitosis")])

    slide = SlideImage(save_pyramid(tmp_path / "s.tif", picture(64, 64)), 64, 64)
    _, spots = Scan(Model([NearMisses()], targets), slide, tmp_path / "out").finish()
    assert [spot.name for spot in spots] == expected
