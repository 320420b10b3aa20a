"""Objects and patches of tissue, some thousands at a time, so that memory does not grow with the slide."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from training.methods.arrays import Geometries, Mask

BATCH_SIZE = 5000
# In place of a class id, for an object about which the experts are split.
UNDECIDED = 0  # between classes that all count towards the total
DISPUTED = -1  # and some take it for something that does not count, or for no object
Item = TypeVar("Item")


@dataclass(frozen=True)
class ObjectBatch:
    geometries: Geometries
    class_ids: NDArray[np.int64]
    by_people: Mask

    @classmethod
    def of(
        cls, geometries: Geometries | Sequence[BaseGeometry], class_ids: Sequence[int], *, by_people: bool = False
    ) -> "ObjectBatch":
        return cls(np.array(geometries, object), np.array(class_ids, np.int64), np.full(len(class_ids), by_people))

    @classmethod
    def joined(cls, batches: Iterable["ObjectBatch"]) -> "ObjectBatch":
        parts = [cls.of([], []), *batches]
        geometries = np.concatenate([part.geometries for part in parts])
        class_ids = np.concatenate([part.class_ids for part in parts])
        return cls(geometries, class_ids, np.concatenate([part.by_people for part in parts]))

    def __len__(self) -> int:
        return len(self.class_ids)

    def __getitem__(self, selection: NDArray[Any] | slice) -> "ObjectBatch":
        return ObjectBatch(self.geometries[selection], self.class_ids[selection], self.by_people[selection])

    def reshaped(self, geometries: Geometries) -> "ObjectBatch":
        return ObjectBatch(geometries, self.class_ids, self.by_people)

    def is_of(self, class_ids: Iterable[int]) -> Mask:
        return np.isin(self.class_ids, list(class_ids))

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        return shapely.area(self.geometries)

    @cached_property
    def centres(self) -> Geometries:
        """A point of each that lies on it, also where it is bent. It decides which region an object is in."""
        return shapely.point_on_surface(self.geometries)

    @cached_property
    def x(self) -> NDArray[np.float64]:
        return shapely.get_x(self.centres)

    @cached_property
    def y(self) -> NDArray[np.float64]:
        return shapely.get_y(self.centres)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometries)


@dataclass(frozen=True)
class Contents:
    """Some of what is on a slide: `objects` are counted, and `patches` add up to the area of each class."""

    objects: ObjectBatch
    patches: ObjectBatch

    @classmethod
    def as_found(cls, findings: ObjectBatch, region_ids: Iterable[int]) -> "Contents":
        return cls(findings[~findings.is_of(region_ids)], findings[findings.areas > 0])


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH_SIZE)):
        yield batch
