"""Checking and repairing geometry on its way in."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
import shapely.geometry
from numpy.typing import NDArray
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from coverslip.errors import CoverslipError
from coverslip.imaging.raster import valid_polygons

GRID_PX = 0.001
AREA_TYPES = ("Polygon", "MultiPolygon")
GEOMETRY_TYPES_BY_KIND = {
    "outline": AREA_TYPES,
    "box": AREA_TYPES,
    "reviewed": AREA_TYPES,
    "measuring": AREA_TYPES,
    "point": ("Point",),
    "line": ("LineString",),
    "distance": ("LineString",),
}


def from_geojson(document: Any) -> BaseGeometry:
    try:
        with np.errstate(invalid="ignore"):
            geometry = shapely.force_2d(shapely.geometry.shape(document))
    except (ShapelyError, AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise CoverslipError(f"The geometry is not valid GeoJSON ({error}).") from error
    if not (np.abs(shapely.get_coordinates(geometry)) < 1e9).all():
        raise CoverslipError("The geometry has coordinates that are no pixel positions.")
    return geometry


def from_stored(texts: Iterable[str]) -> NDArray[Any]:
    """An array of geometries from the JSON text of stored ones, which need no checking."""
    return shapely.force_2d(shapely.from_geojson(np.array(list(texts), object)))


def to_geojson(geometry: BaseGeometry) -> dict[str, Any]:
    return dict(shapely.geometry.mapping(geometry))


def clean_geometry(geometry: BaseGeometry, kind: str, *, width: int, height: int, max_vertices: int) -> BaseGeometry:
    """Check a geometry for its kind of shape. An area is also made valid, cut to the slide and rounded.

    A self-crossing outline keeps all its area.
    """
    if geometry.geom_type not in GEOMETRY_TYPES_BY_KIND[kind]:
        raise CoverslipError(
            f"A shape of kind '{kind}' is a {' or '.join(GEOMETRY_TYPES_BY_KIND[kind])}, not a {geometry.geom_type}."
        )
    vertices = shapely.get_num_coordinates(geometry)
    if vertices > max_vertices:
        raise CoverslipError(f"The shape has {vertices:,} vertices; the limit is {max_vertices:,}.")
    slide = shapely.box(0, 0, width, height)
    if geometry.geom_type in AREA_TYPES:
        geometry = valid_area(geometry)
        if geometry.is_empty:
            raise CoverslipError("The shape has no area.")
        if not slide.covers(geometry):
            geometry = valid_area(geometry.intersection(slide))
        geometry = shapely.set_precision(geometry, GRID_PX)
    if kind == "distance" and not geometry.length:
        raise CoverslipError("The distance has no length.")
    if geometry.is_empty or not geometry.intersects(slide):
        raise CoverslipError(f"The shape lies outside the slide, which is {width:,} x {height:,} pixels.")
    return geometry


def valid_area(geometry: BaseGeometry) -> BaseGeometry:
    """The geometry's area as one valid Polygon or MultiPolygon."""
    parts = valid_polygons(geometry)
    return parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
