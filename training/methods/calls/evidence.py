"""How much speaks for an infection on a slide, in measures that clean tissue around it cannot lower."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from training.methods.interface import Found

FIELD_PX = 256
POINT_AREA_PX = 1.0


@dataclass(frozen=True)
class Evidence:
    """`confidence` is that of the strongest finding or faint spot, or else the class score of the whole slide.

    `count` and `area` are of the findings of targets, the area in the model's working pixels.
    """

    confidence: float = 0.0
    count: int = 0
    area: float = 0.0

    def exceeds(self, limit: "Evidence") -> bool:
        return self.confidence > limit.confidence or self.count > limit.count or self.area > limit.area


class Coverage:
    """The area of findings, in all and in the square field that has most. Lengths are in level-0 pixels."""

    def __init__(self, field_side: float) -> None:
        self._field_side = field_side
        self._by_quarter_field = defaultdict[tuple[int, int], float](float)

    def add(self, findings: Iterable[Found]) -> None:
        step = self._field_side / 2
        for found in findings:
            left, top, right, bottom = found.geometry.bounds
            column = math.floor((left + right) / 2 / step)
            row = math.floor((top + bottom) / 2 / step)
            self._by_quarter_field[column, row] += found.geometry.area or POINT_AREA_PX

    @property
    def area(self) -> float:
        return sum(self._by_quarter_field.values(), 0.0)

    @property
    def share_of_densest_field(self) -> float:
        """Fields overlap by half, so that no cluster is split. A slide smaller than a field counts as a whole one."""
        by_field = defaultdict[tuple[int, int], float](float)
        for (column, row), area in self._by_quarter_field.items():
            for right, down in ((0, 0), (0, 1), (1, 0), (1, 1)):
                by_field[column + right, row + down] += area
        return min(1.0, max(by_field.values(), default=0) / self._field_side**2)
