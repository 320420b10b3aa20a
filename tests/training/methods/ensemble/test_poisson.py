import itertools
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import shapely

from training.methods.data import Dataset, Example, Mark, SlideImage
from training.methods.ensemble.poisson import blend
from training.methods.ensemble.recipes import Recipe
from training.methods.ensemble.synthesis import Sizes, Synthesizer


def least_squares(source, ground, mask):
    """The paper's equations 6 and 7 as they stand: one row for each pair of neighbours that touches the region."""
    unknown, rows, wanted = {pixel: at for at, pixel in enumerate(zip(*np.nonzero(mask), strict=True))}, [], []
    for p in np.ndindex(mask.shape):
        for q in ((p[0] + 1, p[1]), (p[0], p[1] + 1)):
            if p in unknown or q in unknown:
                rows.append(np.zeros(len(unknown)))
                wanted.append(source[p] - source[q])
                for pixel, sign in ((p, 1), (q, -1)):
                    if pixel in unknown:
                        rows[-1][unknown[pixel]] = sign
                    else:
                        wanted[-1] = wanted[-1] - sign * ground[pixel]
    return np.linalg.lstsq(np.array(rows), np.array(wanted))[0]


def laplacian(image):
    return 4 * image - sum(np.roll(image, shift, axis) for shift in (1, -1) for axis in (0, 1))


def test_the_blend_solves_the_poisson_equation_and_keeps_its_boundary():
    random = np.random.default_rng(0)
    source, ground = random.integers(256, size=(2, 17, 21, 3), dtype=np.uint8)
    mask = np.pad(random.random((15, 19)) < 0.8, 1)
    result = blend(source, ground, mask)
    assert np.array_equal(result[~mask], ground[~mask])
    assert laplacian(result)[mask] == pytest.approx(laplacian(source.astype(float))[mask], abs=1e-8)
    assert result[mask] == pytest.approx(least_squares(source.astype(float), ground.astype(float), mask), abs=1e-8)
    with pytest.raises(ValueError, match="border"):
        blend(source, ground, np.ones_like(mask))


def made(augmentation="poisson", dark_ground=True, marks=(), everywhere=False):
    """A positive image with a bright spot on a ground of 60, and a negative one with a dimmer spot on 20."""
    pictures, heat = np.empty((2, 90, 120, 3), np.uint8), np.full((90, 120), float(everywhere), np.float32)
    pictures[0], pictures[1] = 60, 20
    pictures[:, 30:40, 50:60], heat[30:40, 50:60] = np.array([220, 100])[:, None, None, None], 1
    image, tally = SlideImage(Path(), 240, 180), Counter((each.kind, each.name) for each in marks)
    train = [
        Example(0, "p", "a", image, "positive", tally=tally, load_marks=lambda: marks),
        Example(1, "n", "b", image, "negative"),
    ]
    data = Dataset(["fungus"], ["fungus"], train, validation=[Example(2, "v", "c", image, "negative")])
    recipe = Recipe((), ("positive", "negative"), augmentation=augmentation, dark_ground=dark_ground)
    stream = Synthesizer(
        data, recipe, Sizes(30, 3), lambda each: pictures[each.id], lambda *_: heat, np.random.default_rng(0)
    )
    return list(itertools.islice(stream, 6))


@pytest.mark.parametrize(("augmentation", "spot", "has_seam"), [("poisson", 180, False), ("paste", 220, True)])
def test_both_labels_get_synthetic_images_and_only_pasting_leaves_a_seam(augmentation, spot, has_seam):
    images = made(augmentation)
    assert [(each.label, each.source.name, each.ground.name, each.found_by) for each in images] == 3 * [
        ("positive", "p", "n", "Yen's threshold"),
        ("negative", "n", "n", "Grad-CAM"),
    ]
    apart = next(each for each in images[::2] if math.dist(each.places[0], (55, 35)) > 25)
    assert apart.pixels[*apart.places[0][::-1], 0] == pytest.approx(spot, abs=12)
    assert ((apart.pixels[..., 0] == 60).sum() > 50) == has_seam
    assert len({each.places[0] for each in images}) == 6


def test_drawn_shapes_come_first_and_yen_is_kept_to_dark_grounds():
    drawn = made(marks=[Mark("outline", "fungus", shapely.box(100, 60, 120, 80))])[0]
    assert (drawn.found_by, drawn.pixels.max() > 170) == ("a drawn shape", True)
    assert made(dark_ground=False)[0].found_by == "Grad-CAM"


def test_without_look_alikes_no_positives_are_made_either():
    assert made(everywhere=True) == []


def test_negatives_without_look_alikes_do_not_end_the_stream():
    pixels, spot = np.full((90, 120, 3), 60, np.uint8), np.zeros((9, 12), np.float32)
    spot[4, 6], image = 1, SlideImage(Path("unread"), 120, 90)
    train = [Example(at, str(at), str(at), image, "negative" if at else "positive") for at in range(20)]
    stream = Synthesizer(
        Dataset(["fungus"], ["fungus"], train),
        Recipe((), ("positive", "negative"), augmentation="paste"),
        Sizes(30, 1),
        lambda each: pixels,
        lambda each, _: spot * (each.id < 2),
        np.random.default_rng(0),
    )
    assert [each.source.id for each in itertools.islice(stream, 40)] == [0, 1] * 20
