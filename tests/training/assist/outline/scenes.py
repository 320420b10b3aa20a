"""Synthetic pictures with objects whose outlines are known."""

import shapely
from shapely.geometry import shape

from coverslip.imaging.coordinates import Window
from coverslip.imaging.raster import rasterize
from tests.support.helpers import DARK, picture

ROUND = shapely.Point(100, 100).buffer(22)
ROD = shapely.LineString([(200, 80), (290, 140)]).buffer(9)
OTHER = shapely.Point(120, 220).buffer(18)


def scene(objects=(ROUND, ROD, OTHER), width=400, height=300):
    pixels = picture(width, height)
    for area in objects:
        part, inside = rasterize(area, Window(0, 0, width, height))
        pixels[part][inside] = DARK
    return pixels


def iou(geometry, truth):
    area = shape(geometry)
    return (area & truth).area / (area | truth).area
