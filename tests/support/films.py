"""Projects of small synthetic films."""

import uuid

import shapely

from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from coverslip.projects.lifecycle import create_project
from coverslip_site.demo.films import make_film
from tests.support.helpers import add_slide, class_id, draw

SIZE, CELL_PX = (360, 300), 40
STAGES = ("ring",) * 3 + ("late schizont",) * 3


def film_project(cast):
    project = create_project(name="Films", template="malaria-film", by=cast.admin)
    for role in ("annotator", "reader"):
        project.memberships.create(user=getattr(cast, role), role=role)
    return project


def small_film(patient, objects=STAGES, field=0):
    return make_film(field, objects, patient=patient, cell_px=CELL_PX, size=SIZE)


def add_film(project, patient, objects=STAGES, field=0, by=None, name="", kind="outline", **row):
    """If somebody marks it, then with the true classes unless they are all to have one `name`."""
    film = small_film(patient, objects, field)
    slide = add_slide(project, f"film-{patient}-{field}", film.pixels, case=f"patient {patient}", **row)
    for item in film.items if by else ():
        geometry = {"outline": item.geometry, "box": item.geometry.envelope, "point": item.geometry.centroid}[kind]
        classed = {"kind": kind, "class_id": class_id(project, name or item.name), "geometry": to_geojson(geometry)}
        save_shape(slide=slide, shape_id=uuid.uuid4(), base_version=0, by=by, **classed)
    if by and kind == "outline":
        draw(slide, by, None, (0, 0, *SIZE))
    slide.truth = film.items
    return slide


def true_name(slide, geometry):
    shape = shapely.geometry.shape(geometry)
    return next((item.name for item in slide.truth if item.geometry.intersects(shape.centroid)), None)
