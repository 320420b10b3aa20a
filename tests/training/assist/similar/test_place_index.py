import numpy as np
import pytest
import shapely

from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import cancel
from coverslip.jobs.runner import Run
from coverslip.slides.models import Slide
from coverslip_ops.erasure.eraser import erase
from coverslip_ops.ingest.slide_import import start_slide_import
from tests.support.fluorescence import add_field, choose, field
from tests.support.helpers import GLASS, PINK, add_slide, picture, save_png, work
from tests.support.similar import RODS, rods_and_rings
from training import priorities
from training.assist.jobs import INDEX_PLACES, is_busy
from training.assist.similar.index import IndexFile, SlideIndex
from training.assist.similar.levels import choose_level
from training.assist.similar.scheduling import coverage, request_index

LEVEL = -1


@pytest.fixture
def indexing(settings):
    from training.assist.similar import indexing

    settings.LIVE_HELP = True
    return indexing


def after_each_region(indexing, monkeypatch, action):
    """Returns the list of the regions that have been described."""
    describe = indexing._describe_tissue
    regions = []

    def watched(reader, tissue, region, count):
        regions.append(region)
        described = describe(reader, tissue, region, count)
        action(len(regions))
        return described

    monkeypatch.setattr(indexing, "REGION_PX", 96)
    monkeypatch.setattr(indexing, "_describe_tissue", watched)
    return regions


@pytest.mark.parametrize(
    ("mpp", "size", "options", "level"),
    [
        (0.25, 32, {}, -1),
        (None, 32, {}, -1),
        (0.25, 120, {}, 1),
        (0.25, 5, {}, -2),
        (0.25, 5, {"whole_slides": True}, -1),
        (0.25, 70, {"indexed": [-1]}, -1),
        (0.25, 36, {"indexed": [0]}, -1),
        (0.25, 9000, {"indexed": [-1]}, 2),
    ],
)
def test_the_level_suits_the_example(mpp, size, options, level):
    slide = Slide(width=9000, height=9000, mpp=mpp)
    assert choose_level(slide, size, **{"indexed": [], "whole_slides": False} | options) == level


def test_nothing_starts_while_live_help_is_off(slide, project):
    request_index(project, LEVEL)
    assert not project.jobs.exists()


@pytest.mark.slow
def test_imports_are_indexed_only_after_a_first_search_and_until_an_admin_cancels(indexing, project, slide, tmp_path):
    def import_one(name):
        start_slide_import(project=project, paths=[str(save_png(tmp_path / name, picture(99, 99)))], by=None)
        work()
        return IndexFile(project.slides.get(name=name), LEVEL).is_complete

    assert not import_one("before.png")
    request_index(project, LEVEL)
    assert not is_busy(project)
    work()
    assert import_one("after.png")
    request_index(project, LEVEL)
    cancel(job=project.jobs.first(), by=None)
    request_index(project, LEVEL)
    assert not import_one("cancelled.png")
    assert "was cancelled" in coverage(project, list(project.slides.all()), LEVEL).note


@pytest.mark.slow
def test_an_index_is_bounded_leaves_out_glass_and_keeps_what_is_rare(indexing, project, monkeypatch):
    pixels = picture(1600, 800, ground=GLASS)
    pixels[:, :800] = PINK
    pixels[:288, :384] = picture(384, 288, RODS[1:])
    slide = add_slide(project, "half glass", pixels, mpp=0.25)
    held_out = rods_and_rings(project, "test", split="test")
    monkeypatch.setattr(indexing, "MAX_PLACES", 12)
    request_index(project, LEVEL)
    work()
    centres = IndexFile(slide, LEVEL).load().centres
    assert len(centres) == 12
    assert centres[:, 0].max() < 832
    assert shapely.MultiPoint(centres).dwithin(shapely.box(*RODS[1]), 16)
    assert not (held_out.folder / "cache").exists()


@pytest.mark.slow
def test_it_yields_to_other_work_and_goes_on_where_it_was(indexing, project, monkeypatch):
    slide = rods_and_rings(project, "a")
    urgent = {"project": project, "kind": "urgent", "queue": Queue.PREDICT, "priority": priorities.DEMO}
    regions = after_each_region(indexing, monkeypatch, lambda done: done == 2 and Job.objects.create(**urgent))
    request_index(project, LEVEL)
    Run(claim(Job.objects.all()), Job.objects.all()).execute()
    file = IndexFile(slide, LEVEL)
    assert project.jobs.get(kind=INDEX_PLACES.name).state == "queued"
    assert (file.is_complete, file.load().regions_done) == (False, 2)
    project.jobs.filter(kind="urgent").delete()
    work()
    assert len(regions) == len(set(regions)) == 4
    assert len(np.unique(file.load().centres, axis=0)) == 12 * 9
    assert len(list((slide.folder / "cache").rglob("*.safetensors"))) == 1


@pytest.mark.slow
def test_a_slide_that_is_erased_meanwhile_leaves_no_file(indexing, project, monkeypatch):
    doomed = rods_and_rings(project, "doomed")
    other = rods_and_rings(project, "other")
    folder = doomed.folder

    def erase_it(done):
        if done == 4:
            erase(subject=doomed, by=None)
            work()

    after_each_region(indexing, monkeypatch, erase_it)
    request_index(project, LEVEL)
    work()
    assert not folder.exists()
    assert IndexFile(other, LEVEL).is_complete
    assert set(project.jobs.values_list("state", flat=True)) == {"done"}


@pytest.mark.slow
def test_an_unreadable_slide_stops_no_other_and_a_damaged_index_is_dropped(indexing, project):
    slides = [rods_and_rings(project, name) for name in ("broken", "sound")]
    slides[0].path.unlink()
    request_index(project, LEVEL)
    work()
    request_index(project, LEVEL)
    state = coverage(project, slides, LEVEL)
    assert (state.ready, state.working) == (1, False)
    assert "could not be read" in state.note

    [path] = (slides[1].folder / "cache").rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-1])
    assert not len(IndexFile(slides[1], LEVEL).load().centres)
    assert not IndexFile(slides[1], LEVEL).is_complete


def test_other_windows_or_another_pixel_size_need_another_index(project, cast, tmp_path):
    slide = add_field(project, tmp_path / "field.tif", field())
    IndexFile(Slide.objects.get(), LEVEL).save(SlideIndex.empty(), complete=True)
    assert IndexFile(Slide.objects.get(), LEVEL).is_complete
    rescaled = Slide.objects.get()
    rescaled.mpp = 1.0
    assert not IndexFile(rescaled, LEVEL).is_complete
    choose(slide, cast.admin, 200, 700)
    assert not IndexFile(Slide.objects.get(), LEVEL).is_complete
