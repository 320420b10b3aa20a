"""How a file's own pixels lie on its slide, where the import has turned the picture or made its pixels square."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

UPRIGHT = 1
# For each orientation of TIFF and EXIF: swap rows and columns, then mirror left and right, then top and bottom.
STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True)
class FileGrid:
    """The size of the picture as its file stores it, its orientation tag, and how far it was stretched once upright."""

    width: int
    height: int
    orientation: int = UPRIGHT
    stretch_x: float = 1.0
    stretch_y: float = 1.0

    def __post_init__(self) -> None:
        if self.orientation not in STEPS or min(self.width, self.height, self.stretch_x, self.stretch_y) <= 0:
            raise ValueError("A file's grid needs a size, and an orientation from 1 to 8.")

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def upright(self) -> "FileGrid":
        """The picture as a program shows it that obeys the tag."""
        swaps, _, _ = STEPS[self.orientation]
        width, height = self.size[::-1] if swaps else self.size
        return replace(self, width=width, height=height, orientation=UPRIGHT)

    def to_slide(self, xy: NDArray[np.float64]) -> NDArray[np.float64]:
        """Points of the file, as rows of x and y, in the level-0 pixels of its slide."""
        swaps, *mirrors = STEPS[self.orientation]
        turned = xy[:, ::-1] if swaps else xy
        return np.where(mirrors, self.upright().size - turned, turned) * (self.stretch_x, self.stretch_y)

    def from_slide(self, xy: NDArray[np.float64]) -> NDArray[np.float64]:
        swaps, *mirrors = STEPS[self.orientation]
        unstretched = xy / (self.stretch_x, self.stretch_y)
        turned = np.where(mirrors, self.upright().size - unstretched, unstretched)
        return turned[:, ::-1] if swaps else turned
