import threading
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from coverslip.storage.checksums import stored_files
from coverslip.storage.files import guarding_writes
from tests.plugins import DarknessPredictor
from tests.support.helpers import GLASS, PINK, picture, save_pyramid
from training.methods.calls.rule import CallRule
from training.methods.data import SlideImage
from training.methods.inference import scan as scanning
from training.methods.inference.maps import level_count, tile_path
from training.methods.inference.model import Model
from training.methods.inference.scan import Scan


def scan_of(tmp_path, pixels, mpp=None, stain=""):
    slide = SlideImage(save_pyramid(tmp_path / "s.tif", pixels), pixels.shape[1], pixels.shape[0], 0.25, stain)
    return Scan(Model([DarknessPredictor(mpp=mpp)], ["tinea"], mpp, ["PAS"]), slide, tmp_path / "out")


def run(scan):
    inside = [found for cell in scan.cells for found in scan.region(cell)]
    summary, rest = scan.finish()
    return summary, inside + rest


@pytest.mark.parametrize("mpp", [None, 0.3425])
def test_an_object_across_four_regions_is_one_finding(tmp_path, mpp):
    summary, [found] = run(scan_of(tmp_path, picture(1500, 1300, [(400, 450, 900, 800)]), mpp))
    assert found.geometry.bounds == pytest.approx((400, 450, 900, 800), abs=0.3)
    assert (len(found.geometry.interiors), summary.counts) == (0, {"tinea": 1})
    assert summary.score == pytest.approx(500 * 350 / (1500 * 1300), rel=0.005)


def test_glass_is_skipped_and_does_not_dilute_the_score(tmp_path):
    pixels = picture(3072, 2048, ground=GLASS)
    pixels[1100:1500, 1100:1500] = picture(400, 400, [(100, 100, 140, 140)])
    scan = scan_of(tmp_path, pixels)
    assert scan.cells == [(2, 2)]
    assert run(scan)[0].score == pytest.approx(0.01, rel=0.05)


def test_regions_computed_side_by_side_give_the_same_findings_and_map(tmp_path, monkeypatch):
    pixels, outcomes = picture(2100, 1100, [(x, 100, x + 99, 900) for x in range(50, 2000, 230)]), []
    for threads in (1, 3):
        monkeypatch.setattr(DarknessPredictor, "threads", threads)
        (folder := tmp_path / str(threads)).mkdir()
        scan = scan_of(folder, pixels)
        regions = list(scan.regions(scan.cells))
        widest = tile_path(scan.folder, 0, level_count(scan.grid) - 1, 0, 0)
        outcomes.append((regions, scan.finish(), widest.read_bytes()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("stalls", [False, True])
def test_two_workers_scanning_one_slide_lose_none_of_each_others_map(tmp_path, monkeypatch, stalls):
    one = scan_of(tmp_path, picture(1000, 500, [(100, 100, 140, 140), (800, 100, 840, 140)]))
    another = Scan(one.model, one.slide, one.folder)
    other_worker = threading.Thread(target=another.region, args=[(1, 0)])
    widest = tile_path(one.folder, 0, level_count(one.grid) - 1, 0, 0)
    monkeypatch.setattr(scanning, "STALLED_SECONDS", 0.05 if stalls else 60, raising=False)

    def between_reading_and_writing_the_shared_tile():
        if any(widest.parent.glob(".*")) and not other_worker.ident:
            other_worker.start()
            other_worker.join(10 if stalls else 0.4)
            if stalls:
                raise InterruptedError  # it wakes without its job

    with guarding_writes(between_reading_and_writing_the_shared_tile), suppress(InterruptedError):
        one.region((0, 0))
    assert not (stalls and other_worker.is_alive())
    other_worker.join()
    one.region((0, 0))
    shrunk = 2 ** (level_count(one.grid) - 1)
    assert [Image.open(widest).getpixel((x // shrunk, 120 // shrunk)) for x in (120, 820)] == [255, 255]


def test_a_region_that_another_worker_has_finished_meanwhile_stays_as_it_was_hashed(tmp_path, monkeypatch):
    slower = scan_of(tmp_path, picture(400, 400, [(100, 100, 140, 140)]))
    predict, finished = DarknessPredictor.predict, []

    def be_overtaken(*given):
        monkeypatch.undo()
        run(Scan(slower.model, slower.slide, slower.folder))
        finished.extend(stored_files(slower.folder))
        return predict(*given)

    monkeypatch.setattr(DarknessPredictor, "predict", be_overtaken)
    with guarding_writes(lambda: finished and pytest.fail("A finished file was written again.")):
        run(slower)
    assert list(stored_files(slower.folder)) == finished != []


def test_a_speck_keeps_its_full_strength_at_the_widest_zoom(tmp_path):
    scan = scan_of(tmp_path, picture(5001, 700, [(4990, 690, 4992, 692)]))
    run(scan)
    widest = np.asarray(Image.open(tile_path(scan.folder, 0, level_count(scan.grid) - 1, 0, 0)))
    assert (widest[690 // 16, 4990 // 16], np.count_nonzero(widest)) == (255, 1)
    assert len(list((scan.folder / "map-0" / "0").iterdir())) == 1


def test_a_negative_slide_still_lists_its_most_suspicious_spot(tmp_path):
    pixels = picture(600, 400)
    pixels[200:220, 300:320] = (PINK[0], 125, PINK[2])
    summary, [spot] = run(scan_of(tmp_path, pixels))
    assert (summary.score, summary.counts.total(), spot.faint) == (0, 0, True)
    assert spot.score == pytest.approx(0.3)
    assert spot.geometry.centroid.coords[0] == pytest.approx((310, 210), abs=0.1)


def test_a_resumed_scan_predicts_no_region_twice(tmp_path, monkeypatch):
    pixels = picture(1100, 600, [(100, 100, 900, 140)])
    before = run(scan_of(tmp_path, pixels))
    monkeypatch.delattr(DarknessPredictor, "predict")
    assert run(scan_of(tmp_path, pixels)) == before


@pytest.mark.parametrize(("ground", "stain", "reason"), [(GLASS, "pas", "No tissue"), (PINK, "H&E", "only seen PAS")])
def test_a_slide_that_cannot_be_judged_gets_no_call(tmp_path, ground, stain, reason):
    call, why = CallRule(0.0025).call(run(scan_of(tmp_path, picture(400, 400, ground=ground), stain=stain))[0])
    assert (call, reason in why) == ("undetermined", True)


def test_clean_tissue_around_a_finding_lowers_neither_its_evidence_nor_the_score_of_its_field(tmp_path):
    def summary(width, height, field_px):
        (folder := tmp_path / f"{width}-{field_px}").mkdir()
        scan = scan_of(folder, picture(width, height, [(110, 110, 150, 140), (200, 100, 220, 120)]))
        scan.model = replace(scan.model, field_px=field_px)
        return run(scan)[0]

    tile, section = summary(240, 200, 256), summary(2400, 1000, 256)
    assert (section.score, section.evidence) == (tile.score, tile.evidence)
    assert tile.score == pytest.approx(1600 / 256**2, rel=0.02)
    assert summary(2400, 1000, None).score == pytest.approx(1600 / (2400 * 1000), rel=0.02)
