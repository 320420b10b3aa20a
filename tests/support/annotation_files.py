"""Short ways to move annotations in and out, and to see what a slide has."""

import json

import shapely

from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import start_annotation_import
from annotations.shapes.geometry import from_geojson, to_geojson
from annotations.shapes.models import Revision
from coverslip.jobs.waiting import wait_for


def bring_in(project, path, **options):
    return wait_for(start_annotation_import(project=project, paths=[str(path)], by=None, **options)).result


def send_out(project, folder, file_format):
    return wait_for(start_annotation_export(project=project, file_format=file_format, by=None, out=folder)).result


def shapes_of(slide):
    rows = Revision.objects.live().filter(slide=slide).values_list("kind", "shape_class__name", "geometry")
    return sorted((kind, name or "", from_geojson(geometry).normalize().wkt) for kind, name, geometry in rows)


def areas(slide):
    return [(kind, name, round(shapely.from_wkt(wkt).area)) for kind, name, wkt in shapes_of(slide)]


def feature(name, geometry):
    return {"type": "Feature", "geometry": to_geojson(geometry), "properties": {"classification": {"name": name}}}


def write(path, *features):
    path.write_text(json.dumps(features))
    return path
