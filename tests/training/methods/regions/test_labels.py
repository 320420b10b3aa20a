"""What strokes teach, and which glass is left out without being drawn."""

from dataclasses import replace

import numpy as np
import shapely

from tests.support.helpers import GLASS, PINK, picture, quietly
from tests.training.methods.regions.slides import box, dataset, example_of, saved
from training.methods.data import Mark
from training.methods.dense.patches import Patches
from training.methods.regions.glass import find_glass
from training.methods.regions.recipes import QUICK
from training.methods.regions.sampler import Sampler
from training.methods.regions.strokes import with_areas
from training.methods.truth import UNKNOWN, Truth, to_targets

DERMIS = box("dermis", 50, 320, 250, 340)


def biopsy(folder):
    """Glass over tissue, which has a lumen at (450, 500) and fat cells along its lower edge."""
    pixels = picture(800, 900, ground=GLASS)
    pixels[300:] = PINK
    pixels[400:600, 350:550] = GLASS
    for top in (700, 770, 840):
        for left in range(0, 800, 70):
            pixels[top : top + 64, left : left + 64] = GLASS
    return saved(folder, pixels)


def taught(example, **options):
    """The class number that training is given for each pixel."""
    example = with_areas(example, 1)
    data = dataset(example, **options)
    return to_targets(Truth(find_glass(data).added_to(example), data).codes(example.image.grid()), data)


def test_outlines_boxes_lines_and_points_teach_and_a_distance_does_not(tmp_path):
    marks = [
        DERMIS,
        box("keratin", 600, 320, 640, 360, kind="box"),
        Mark("line", "epidermis", shapely.LineString([(50, 400), (250, 400)])),
        Mark("point", "keratin", shapely.Point(100, 500)),
        Mark("distance", None, shapely.LineString([(50, 600), (250, 600)])),
    ]
    labels = taught(example_of(biopsy(tmp_path), marks))
    assert [labels[330, 100], labels[340, 620], labels[401, 100], labels[501, 101]] == [3, 1, 2, 1]
    assert labels[600, 100] == labels[420, 100] == UNKNOWN


def test_other_classes_rejections_and_the_rest_of_an_annotated_view_are_background(tmp_path):
    rejected = Mark("outline", None, shapely.box(50, 500, 90, 540))
    marks = [DERMIS, box("keratin", 50, 400, 90, 440), rejected, box(None, 0, 310, 300, 360)]
    labels = taught(example_of(biopsy(tmp_path), marks), learnt=["dermis"])
    assert [labels[y, 60] for y in (330, 350, 420, 520, 600)] == [1, 0, 0, 0, UNKNOWN]


def test_open_glass_is_background_and_lumina_and_fat_are_left_to_the_strokes(tmp_path):
    labels = taught(example_of(biopsy(tmp_path), [DERMIS]))
    assert (labels[:270] == 0).mean() > 0.99
    assert not (labels[300:] == 0).any()


def test_a_stroke_that_slips_onto_glass_keeps_its_class(tmp_path):
    labels = taught(example_of(biopsy(tmp_path), [box("keratin", 600, 250, 620, 500)]))
    assert (labels[260, 610], labels[260, 500]) == (1, 0)


def test_no_glass_is_taught_where_a_class_looks_like_it(tmp_path):
    labels = taught(example_of(biopsy(tmp_path), [DERMIS, box("air", 50, 50, 250, 70)]), classes=["dermis", "air"])
    assert set(np.unique(labels)) == {UNKNOWN, 1, 2}


def batches(data, recipe=QUICK, invents_glass=False):
    patches = Patches(data.train, data, recipe, quietly)
    sampler = Sampler(patches, data, recipe, np.random.default_rng(0), invents_glass=invents_glass)
    return np.concatenate([sampler.batch()[1] for _ in range(20)])


def test_slides_without_glass_are_given_some(tmp_path):
    data = dataset(example_of(saved(tmp_path, picture(400, 400)), [DERMIS]))
    assert not (batches(data) == 0).any()
    assert (batches(data, invents_glass=True) == 0).any()


def test_a_continued_round_dwells_on_a_correction(tmp_path):
    correction = box("keratin", 740, 640, 750, 650)
    example = example_of(biopsy(tmp_path), [box("dermis", 0, 300, 500, 900), correction])
    example = replace(example, load_changes=lambda: [correction.geometry])

    def crops_with_it(generation):
        return (batches(dataset(example), replace(QUICK, generation=generation)) == 1).any(axis=(1, 2)).sum()

    assert crops_with_it(1) > 2 * crops_with_it(0)
