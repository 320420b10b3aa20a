"""Exact areas of overlapping outlines, and the part of a slide that is measured."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from annotations.shapes.geometry import valid_area
from coverslip.imaging.raster import valid_polygons
from training.measurements.geometry.batches import ObjectBatch
from training.methods.arrays import Geometries, Mask

MAX_PIECE_VERTICES = 1000  # cutting one outline with another takes time for all the vertices of both
MIN_PIECE_PX = 16


class Scope:
    """The part of a slide that is measured. `is_whole` says that nothing lies outside it, which saves cutting."""

    def __init__(self, geometry: BaseGeometry, *, is_whole: bool = False) -> None:
        self.geometry = geometry
        self.is_whole = is_whole
        shapely.prepare(geometry)

    @cached_property
    def pieces(self) -> Geometries:
        return np.array(list(small_pieces(self.geometry)), object)

    def narrowed_to(self, geometry: BaseGeometry) -> "Scope":
        return Scope(geometry if self.is_whole else valid_area(self.geometry.intersection(geometry)))

    def holds(self, objects: ObjectBatch) -> Mask:
        """Whether each object's centre lies in it."""
        if self.is_whole:
            return np.ones(len(objects), np.bool_)
        return shapely.intersects_xy(self.geometry, objects.x, objects.y)

    def areas_of(self, patches: ObjectBatch) -> NDArray[np.float64]:
        """The area of each patch that lies in it."""
        if self.is_whole:
            return patches.areas
        areas = np.zeros(len(patches))
        near = patches.tree.query(self.geometry)
        is_inside = shapely.contains_properly(self.geometry, patches.geometries[near])
        areas[near[is_inside]] = patches.areas[near[is_inside]]
        others = near[~is_inside]
        piece_indices, cut_indices = shapely.STRtree(patches.geometries[others]).query(self.pieces, "intersects")
        shared = shapely.intersection(self.pieces[piece_indices], patches.geometries[others[cut_indices]])
        np.add.at(areas, others[cut_indices], shapely.area(shared))
        return areas


def small_pieces(geometry: BaseGeometry) -> Iterator[BaseGeometry]:
    """Polygons of few vertices each, which together cover the geometry's area once."""
    for polygon in valid_polygons(geometry):
        x0, y0, x1, y1 = polygon.bounds
        if shapely.get_num_coordinates(polygon) <= MAX_PIECE_VERTICES or max(x1 - x0, y1 - y0) < MIN_PIECE_PX:
            yield polygon
            continue
        if x1 - x0 > y1 - y0:
            halves = [shapely.box(x0, y0, (x0 + x1) / 2, y1), shapely.box((x0 + x1) / 2, y0, x1, y1)]
        else:
            halves = [shapely.box(x0, y0, x1, (y0 + y1) / 2), shapely.box(x0, (y0 + y1) / 2, x1, y1)]
        for half in halves:
            yield from small_pieces(polygon.intersection(half))


def in_small_pieces(patches: ObjectBatch) -> ObjectBatch:
    """The same areas, with the large outlines cut up."""
    is_large = shapely.get_num_coordinates(patches.geometries) > MAX_PIECE_VERTICES
    if not is_large.any():
        return patches
    batches = [patches[~is_large]]
    for index in np.flatnonzero(is_large):
        pieces = np.array(list(small_pieces(patches.geometries[index])), object)
        batches.append(patches[np.full(len(pieces), index)].reshaped(pieces))
    return ObjectBatch.joined(batches)


def carved(patches: ObjectBatch, indices: NDArray[np.intp], cutters: Geometries) -> ObjectBatch:
    """The patches, after each of the `cutters` has been taken out of the patch with the index beside it."""
    if not len(indices):
        return patches
    geometries = patches.geometries.copy()
    order = np.argsort(indices, kind="stable")
    touched, starts = np.unique(indices[order], return_index=True)
    for index, own_cutters in zip(touched, np.split(cutters[order], starts[1:]), strict=True):
        geometries[index] = geometries[index].difference(shapely.union_all(own_cutters))
    return patches.reshaped(geometries)


def without_overlaps(patches: ObjectBatch, *, across_classes: bool) -> ObjectBatch:
    """Where two patches overlap, the smaller one keeps the place, or of equal ones the later. So it is in training."""
    lower, upper = patches.tree.query(patches.geometries, "intersects")
    areas = patches.areas
    is_on_top = (areas[upper] < areas[lower]) | ((areas[upper] == areas[lower]) & (upper > lower))
    if not across_classes:
        is_on_top &= patches.class_ids[upper] == patches.class_ids[lower]
    return carved(patches, lower[is_on_top], patches.geometries[upper[is_on_top]])
