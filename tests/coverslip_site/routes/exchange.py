import shapely
from django.conf import settings

from annotations.formats import geojson
from annotations.formats.records import AnnotationItem
from annotations.import_export.previews import start_preview
from tests.coverslip_site.routes.roles import ADMIN, MARKUP
from tests.support.helpers import work

ROUTES = {
    "projects/<int:pk>/annotation-imports/": {"GET": ADMIN},
    "annotation-imports/<int:pk>/": {"GET": ADMIN},
    "api/projects/<int:pk>/annotation-imports/": {"GET": ADMIN, "POST": ADMIN},
    "api/projects/<int:pk>/annotation-previews/": {"POST": ADMIN},
    "api/projects/<int:pk>/annotation-exports/": {"POST": ADMIN},
    "api/projects/<int:pk>/annotation-conversions/": {"POST": ADMIN},
    "api/annotation-imports/<int:pk>/views/<int:index>/": {"GET": ADMIN},
    "api/annotation-imports/<int:pk>/confirm/": {"POST": ADMIN},
    "api/annotation-imports/<int:pk>/undo/": {"POST": ADMIN},
    "api/annotation-imports/<int:pk>/": {"GET": ADMIN, "DELETE": ADMIN},  # last, as it removes the files
}


def objects(project, cast, made):
    path = settings.HOME / "uploads" / "annotations" / "shapes.geojson"
    geojson.write(path, [AnnotationItem("outline", MARKUP, shapely.box(0, 0, 9, 9))])
    batch = start_preview(project=project, paths=[str(path)], by=cast.admin, slide=made["slides"].name)
    work()
    return {"annotation-imports": batch}
