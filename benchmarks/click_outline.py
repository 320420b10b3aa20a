"""How well clicks, boxes and `convert --outline` outline the objects of a data set's masks, beside the wand.

python -m benchmarks.click_outline fungi-tissue|colon-nuclei [--split test] [--ways viewer convert] [--images N]
python -m benchmarks.click_outline fungi-tissue --split validation --ways model --home HOME

The viewer shows 1,050 x 700 pixels: a whole fungi tile, or a quarter of an image of nuclei, of which 20 are taken at
random. A click falls at random on the inner part of its object, and a box is tight. The second and third click go to
the middle of the largest error. `model` needs the installation of `benchmarks.fungi_tissue`, with a promoted version.
"""

import argparse
import csv
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from PIL import Image
from shapely.geometry.base import BaseGeometry
from skimage.measure import label, regionprops

from benchmarks.click_outline_wand import wand
from benchmarks.harness import SHARED, report
from coverslip.imaging.coordinates import Bounds, Window
from coverslip.imaging.raster import rasterize
from coverslip_site.startup import set_up_django
from training.assist.outline.prompts import Click, Prompt

if TYPE_CHECKING:
    from coverslip.imaging.reader import SlideReader

SCREEN = (1050, 700)
NUCLEI_VIEW = (0, 0, 500, 500)
NUCLEI_IN_A_VIEW = 20
MIN_AREA_PX = 20
INNER_DEPTH = 0.7  # of the depth of the object's deepest pixel
Scores = Iterator[tuple[str, float]]


@dataclass(frozen=True)
class Target:
    mask: NDArray[np.bool_]
    click: Click
    box: Bounds

    def covered_by(self, area: BaseGeometry | None) -> NDArray[np.bool_]:
        covered = np.zeros_like(self.mask)
        if area is not None and area.area:
            part, inside = rasterize(area, Window(0, 0, self.mask.shape[1], self.mask.shape[0]))
            covered[part] = inside
        return covered

    def iou(self, area: BaseGeometry | None) -> float:
        covered = self.covered_by(area)
        return float((covered & self.mask).sum() / (covered | self.mask).sum())

    def correction(self, area: BaseGeometry | None) -> Click:
        wrong = self.covered_by(area) != self.mask
        depths = scipy.ndimage.distance_transform_edt(np.pad(wrong, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(depths.argmax(), depths.shape)
        return Click(x + 0.5, y + 0.5, bool(self.mask[y, x]))


@dataclass(frozen=True)
class Scene:
    path: Path
    case: str
    bounds: Bounds
    targets: list[Target]

    @property
    def scale(self) -> float:
        return max(self.bounds[2] / SCREEN[0], self.bounds[3] / SCREEN[1])


def scenes(name: str, split: str) -> Iterator[Scene]:
    folder = SHARED / "data" / name
    with (folder / "manifest.csv").open(newline="") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["split"] == split]
    random = np.random.default_rng(0)
    for row in rows:
        path = folder / "images" / row["file"]
        if name == "fungi-tissue":
            objects = label(np.asarray(Image.open(folder / "masks" / path.name).convert("L")))
            bounds: Bounds = (0, 0, objects.shape[1], objects.shape[0])
        else:
            objects = np.asarray(Image.open(folder / "instances" / f"{path.stem}.png")).astype(int)
            bounds = NUCLEI_VIEW
        in_view = []
        for region in regionprops(objects):
            if region.area >= MIN_AREA_PX and region.bbox[2] <= bounds[3] and region.bbox[3] <= bounds[2]:
                in_view.append(region.label)
        if name != "fungi-tissue":
            in_view = list(random.permutation(in_view)[:NUCLEI_IN_A_VIEW])
        if in_view:
            yield Scene(path, row["case"], bounds, [_target(objects == number, random) for number in in_view])


def _target(mask: NDArray[np.bool_], random: np.random.Generator) -> Target:
    depths = scipy.ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    y, x = random.choice(np.argwhere(depths >= INNER_DEPTH * depths.max()))
    rows, columns = np.nonzero(mask)
    return Target(mask, Click(x + 0.5, y + 0.5), (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))


def in_viewer(scene: Scene, reader: "SlideReader") -> Scores:
    from training.assist.outline.features import Picture
    from training.assist.outline.handlers import frame_in_view
    from training.assist.outline.loading import loader
    from training.assist.outline.outliner import Outliner
    from training.assist.view import View

    picture = Picture(loader.load(), reader, scene.path)
    view = View(0, scene.bounds, scene.scale)

    def outline(prompt: Prompt) -> BaseGeometry | None:
        found = Outliner(picture).outline(prompt, frame_in_view(picture, view, prompt))
        return found.area if found else None

    for target in scene.targets:
        yield "wand", target.iou(wand(reader, target.click.x, target.click.y, scene.scale))
        yield "box", target.iou(outline(Prompt(box=target.box)))
        clicks = [target.click]
        area = outline(Prompt(tuple(clicks)))
        yield "one click", target.iou(area)
        yield "vertices", int(shapely.get_num_coordinates(area))
        for name in ("two clicks", "three clicks"):
            clicks.append(target.correction(area))
            area = outline(Prompt(tuple(clicks)))
            yield name, target.iou(area)


def by_convert(scene: Scene, reader: "SlideReader") -> Scores:
    from annotations.formats.records import AnnotationItem, ShapeReport
    from training.assist.outline.conversion import outline_items

    points = [AnnotationItem("point", "", target.click.point) for target in scene.targets]
    boxes = [AnnotationItem("box", "", shapely.box(*target.box)) for target in scene.targets]
    items = outline_items(reader, lambda share: None, points + boxes, ShapeReport())
    for mark, item, target in zip(points + boxes, items, scene.targets * 2, strict=True):
        yield f"convert, {mark.kind}", target.iou(item.geometry)


def with_model(scene: Scene, reader: "SlideReader") -> Scores:
    from annotations.shapes.geometry import from_geojson
    from coverslip.slides.models import Slide
    from training.assist.outline.handlers import outline
    from training.assist.outline.services import OutlineQuestion
    from training.assist.view import View

    slide = Slide.objects.get(name=scene.path.name)
    view = View(slide.pk, scene.bounds, scene.scale)
    for target in scene.targets:
        for name, class_id in (("without", None), ("with", slide.project.classes.get(name="tinea").pk)):
            answer = outline(OutlineQuestion(view, Prompt((target.click,)), class_id))
            yield f"one click {name} the model", target.iou(from_geojson(answer.geometry) if answer.geometry else None)
        yield "share from the model", answer.model_version is not None


def summary(by_case: dict[str, list[float]]) -> dict[str, object]:
    """The mean over objects, with a 95% bootstrap interval over cases."""
    sums = np.array([(sum(values), len(values)) for values in by_case.values()])
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    low, high = np.percentile(drawn[:, 0] / drawn[:, 1], [2.5, 97.5])
    total, count = sums.sum(axis=0)
    return {"mean": f"{total / count:.3f} ({low:.3f} to {high:.3f})", "n": f"{count:.0f} objects, {len(sums)} cases"}


def main() -> None:
    ways = {"viewer": in_viewer, "convert": by_convert, "model": with_model}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["fungi-tissue", "colon-nuclei"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--ways", nargs="+", choices=list(ways), default=["viewer", "convert"])
    parser.add_argument("--images", type=int)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    scores = defaultdict[str, defaultdict[str, list[float]]](lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["COVERSLIP_HOME"] = str(options.home or scratch)
        set_up_django()
        from annotations.import_export.converter import opened_slide

        for scene in list(scenes(options.data, options.split))[: options.images]:
            with opened_slide(scene.path) as reader:
                for way in options.ways:
                    for name, value in ways[way](scene, reader):
                        scores[name][scene.case].append(value)
    report(data=options.data, split=options.split, **{name: summary(values) for name, values in scores.items()})


if __name__ == "__main__":
    main()
