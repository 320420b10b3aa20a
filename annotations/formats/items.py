"""Shapes as files hold them."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

# Names that mean the same in every project.
BACKGROUND, IGNORE, REVIEWED, REJECTED = "background", "ignore", "reviewed", "rejected"


@dataclass(frozen=True)
class Item:
    """`name` is the class as the file spells it: empty where there is none. Once `mapped`, it is the project's name."""

    kind: str
    name: str
    geometry: BaseGeometry
    id: str = ""
    colour: str = ""
    score: float | None = None
    mapped: bool = False
    plane: int | None = None

    def shifted(self, x: float, y: float) -> "Item":
        return (
            replace(self, geometry=shapely.transform(self.geometry, lambda xy: np.add(xy, (x, y)))) if x or y else self
        )


@dataclass
class Sheet:
    """What a file says about one image. Only COCO names the `image` and gives its `size`."""

    items: list[Item]
    image: str = ""
    size: tuple[int, int] | None = None
