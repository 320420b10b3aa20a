"""The Dice of the live preview after a few simulated strokes of each class on a real data set, over all pixels.

python -m benchmarks.live_preview skin-layers HOME [--split validation] [--seeds 0,1,2,3,4] [--strokes 20]

The scored images are imported without their split and have no strokes, as a test case would get no preview.
"""

import argparse
import os
import statistics
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from benchmarks.harness import SHARED, coverslip, environment_for, report
from benchmarks.regions import CLASSES, SCORED, Brush, Mask, files_of, read_truth, room_for_brush, simulate_stroke
from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from coverslip_site.startup import set_up_django

if TYPE_CHECKING:
    from coverslip.accounts.models import User
    from coverslip.slides.models import Slide

PROJECT = "preview"


@dataclass(frozen=True)
class DataSet:
    """`classes` are in the order of their values in the masks, from the background's 0 on."""

    template: str
    classes: list[str]
    scored: list[str]
    brush: Brush


def _regions(name: str) -> DataSet:
    return DataSet("tissue-regions", ["glass", *CLASSES[name]], SCORED[name], Brush())


DATA_SETS = {
    "fungi-tissue": DataSet("nail-histology", ["not pathological", "tinea"], ["tinea"], Brush(radius=3, step=4)),
    "skin-layers": _regions("skin-layers"),
    "lung-regions": _regions("lung-regions"),
}


def truth_of(folder: Path, file: str) -> Mask:
    """Yeast and hyphae are one class."""
    return np.minimum(read_truth(folder, file), len(DATA_SETS[folder.name].classes) - 1)


def strokes_of(folder: Path, count: int, seed: int) -> Iterator[tuple[str, str, shapely.Polygon]]:
    """The file, class and outline of `count` strokes of each class, on training images in turn."""
    data_set = DATA_SETS[folder.name]
    rng = np.random.default_rng(seed)
    truths = {file: truth_of(folder, file) for file in files_of(folder, "train")}
    for value, name in enumerate(data_set.classes):
        rooms = {file: room_for_brush(truth == value, data_set.brush) for file, truth in truths.items()}
        files = rng.permutation([file for file, room in rooms.items() if room.any()])
        for file in np.resize(files, count):
            yield file, name, simulate_stroke(rooms[file], rng, data_set.brush)


def previewed(slide: "Slide", user: "User", values: dict[int, int]) -> Mask:
    """The preview of the whole image at one pixel to a screen pixel, once it has read all strokes."""
    from training.assist.preview.previewer import preview
    from training.assist.preview.services import PreviewQuestion
    from training.assist.view import View

    view = View(slide.pk, (0, 0, slide.width, slide.height), scale=1)
    answer = preview(PreviewQuestion(user.pk, view))
    while answer.pending:
        answer = preview(PreviewQuestion(user.pk, view, answer.state))
    mask = np.zeros((slide.height, slide.width), np.uint8)
    for shape in answer.shapes:
        area, inside = rasterize(shapely.geometry.shape(shape.geometry), Window(0, 0, slide.width, slide.height))
        mask[area][inside] = values[shape.class_id]
    return mask


def dice_of_seed(folder: Path, split: str, strokes: int, seed: int) -> float:
    from django.db import transaction

    from annotations.shapes.editing import save_shape
    from annotations.shapes.geometry import to_geojson
    from annotations.shapes.models import Revision
    from coverslip.accounts.models import User
    from coverslip.projects.models import Project

    data_set = DATA_SETS[folder.name]
    project = Project.objects.get()
    user, _ = User.objects.get_or_create(username="simulated", is_superuser=True)
    slides = {slide.name: slide for slide in project.slides.all()}
    class_ids = dict(project.classes.values_list("name", "id"))
    with transaction.atomic():
        for old in Revision.objects.live():
            edit = {"kind": old.kind, "geometry": old.geometry, "class_id": old.shape_class_id, "deleted": True}
            save_shape(slide=old.slide, shape_id=old.shape_id, base_version=old.version, by=user, **edit)
        for file, name, stroke in strokes_of(folder, strokes, seed):
            edit = {"kind": "outline", "geometry": to_geojson(stroke), "class_id": class_ids[name]}
            save_shape(slide=slides[file], shape_id=uuid.uuid4(), base_version=0, by=user, **edit)

    values = {class_ids[name]: value for value, name in enumerate(data_set.classes)}
    confusion = np.zeros((len(values), len(values)))
    for file in files_of(folder, split):
        np.add.at(confusion, (truth_of(folder, file), previewed(slides[file], user, values)), 1)
    dice = 2 * confusion.diagonal() / (confusion.sum(axis=0) + confusion.sum(axis=1))
    return round(statistics.mean(dice[data_set.classes.index(name)] for name in data_set.scored), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_set", choices=DATA_SETS)
    parser.add_argument("home", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", default="0,1,2,3,4")
    parser.add_argument("--strokes", type=int, default=20)
    arguments = parser.parse_args()
    folder = SHARED / "data" / arguments.data_set
    data_set = DATA_SETS[arguments.data_set]
    if not arguments.home.exists():
        classes = ["--classes", ",".join(data_set.classes)] if data_set.template == "tissue-regions" else []
        coverslip(arguments.home, "create-project", PROJECT, "--template", data_set.template, *classes)
        coverslip(arguments.home, "import-slides", PROJECT, folder / "images")
    os.environ.update(environment_for(arguments.home))
    set_up_django()
    seeds = map(int, arguments.seeds.split(","))
    dice = [dice_of_seed(folder, arguments.split, arguments.strokes, seed) for seed in seeds]
    report(split=arguments.split, dice=dice, mean=round(statistics.mean(dice), 3))


if __name__ == "__main__":
    main()
