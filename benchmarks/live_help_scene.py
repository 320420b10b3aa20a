"""A project of fungi-tissue's training tiles, and a mosaic of them that is large enough for many different views."""

import csv
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
from PIL import Image

from benchmarks.harness import FUNGI, NOMINAL_MPP, PROJECT, coverslip, environment_for

COLUMNS = 8
ROWS = 9
VIEW_PX = (1030, 726)
SMALLEST_OBJECT_PX = 150
CLEARANCE_PX = 30
ADD_PEOPLE = """
from coverslip_site.startup import set_up_django
set_up_django()
from coverslip.accounts.models import User
from coverslip.accounts.users import create_token
from coverslip.projects.models import Project, Role
Project.objects.update(round_after=0)
for number in range({count}):
    user = User.objects.create(username=f"script-{{number}}")
    Project.objects.get().memberships.create(user=user, role=Role.ANNOTATOR)
    print(create_token(user=user, name="Benchmark")[1])
"""

XY = tuple[float, float]


@dataclass(frozen=True)
class Place:
    """One view of the mosaic at full resolution, with points on its fungi and on the tissue between them."""

    bounds: tuple[int, int, int, int]
    fungi: list[XY]
    tissue: list[XY]

    @property
    def centre(self) -> XY:
        x0, y0, x1, y1 = self.bounds
        return (x0 + x1) / 2, (y0 + y1) / 2


class Scene:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        with (FUNGI / "manifest.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
        self.positive_files = [row["file"] for row in rows if row["label"] == "positive"]
        tiles = (self.positive_files * 2)[: COLUMNS * ROWS]
        Image.fromarray(_mosaic("images", tiles, "RGB")).save(folder / "mosaic.jpg", quality=95)
        self.places = _places(_mosaic("masks", tiles, "L") > 0)

    def import_slides(self) -> None:
        images = self._copies("images", self.positive_files)
        shutil.copy(self.folder / "mosaic.jpg", images)
        manifest = self.folder / "manifest.csv"
        lines = [f"{path.name},{path.stem},train\n" for path in sorted(images.iterdir())]
        manifest.write_text("".join(["file,case,split\n", *lines]))
        coverslip(self.home, "create-project", PROJECT, "--template", "nail-histology")
        coverslip(self.home, "import-slides", PROJECT, images, "--manifest", manifest, "--mpp", NOMINAL_MPP)

    def annotate(self, files: list[str]) -> None:
        masks = self._copies("masks", files)
        coverslip(self.home, "import-annotations", PROJECT, masks, "--map", "0=background,128=tinea,255=tinea")

    def add_people(self, count: int) -> list[str]:
        """Returns their tokens. No round starts by itself afterwards, so that the idle server stays idle."""
        command = [sys.executable, "-c", ADD_PEOPLE.format(count=count)]
        return subprocess.check_output(command, env=environment_for(self.home), text=True).split()

    def _copies(self, kind: str, files: list[str]) -> Path:
        folder = self.folder / f"{kind}-{len(files)}"
        folder.mkdir()
        for name in files:
            shutil.copy(FUNGI / kind / name, folder)
        return folder


def _mosaic(kind: str, files: list[str], mode: str) -> np.ndarray:
    tiles = [np.asarray(Image.open(FUNGI / kind / name).convert(mode)) for name in files]
    return np.vstack([np.hstack(tiles[start : start + COLUMNS]) for start in range(0, len(tiles), COLUMNS)])


def _places(is_fungus: np.ndarray) -> list[Place]:
    """Views that do not overlap, those with the most fungi first."""
    width, height = VIEW_PX
    places = []
    for top in range(0, is_fungus.shape[0] - height + 1, height):
        for left in range(0, is_fungus.shape[1] - width + 1, width):
            places.append(_place(is_fungus[top : top + height, left : left + width], left, top))
    return sorted(places, key=lambda place: -len(place.fungi))


def _place(is_fungus: np.ndarray, left: int, top: int) -> Place:
    height, width = is_fungus.shape
    is_clear = np.zeros_like(is_fungus)
    is_clear[110:-180, 70:-70] = True  # of the page's messages and buttons
    labels, count = scipy.ndimage.label(is_fungus & is_clear)
    numbers = np.arange(1, count + 1)
    large = numbers[np.bincount(labels.ravel())[1:] >= SMALLEST_OBJECT_PX]
    deepest = scipy.ndimage.maximum_position(scipy.ndimage.distance_transform_edt(is_fungus), labels, large)
    free = np.argwhere(is_clear & (scipy.ndimage.distance_transform_edt(~is_fungus) > CLEARANCE_PX))
    chosen = free[np.linspace(0, len(free) - 1, 10).astype(int)] if len(free) else free
    return Place(
        bounds=(left, top, left + width, top + height),
        fungi=[(float(left + x), float(top + y)) for y, x in deepest],
        tissue=[(float(left + x), float(top + y)) for y, x in chosen],
    )
