import uuid

import shapely

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from tests.coverslip_site.routes.roles import ADMIN, MARKUP, TEAM
from tests.support.helpers import add_slide, picture, work

OWNER = {"annotator"}  # the layer is hers
ROUTES = {
    "projects/<int:pk>/assignments/": {"GET": TEAM},
    "assignments/<int:pk>/": {"GET": TEAM},
    "assigned-slides/<int:pk>/": {"GET": TEAM},
    "layers/<int:pk>/": {"GET": OWNER},
    "api/projects/<int:pk>/assignments/": {"GET": TEAM, "POST": ADMIN},
    "api/assignments/<int:pk>/": {"GET": TEAM, "DELETE": ADMIN},
    "api/assignments/<int:pk>/slides/": {"GET": TEAM, "POST": ADMIN},
    "api/assignments/<int:pk>/open/": {"POST": ADMIN},
    "api/assignments/<int:pk>/progress/": {"GET": ADMIN},
    "api/assignments/<int:pk>/close/": {"POST": ADMIN},
    "api/assignments/<int:pk>/agreement/": {"GET": TEAM},
    "api/assignments/<int:pk>/adopt/": {"POST": ADMIN},
    "api/assignments/<int:pk>/layers/": {"GET": TEAM},
    "api/assigned-slides/<int:pk>/": {"DELETE": ADMIN},
    "api/assigned-slides/<int:pk>/patches/": {"GET": TEAM},
    "api/assigned-slides/<int:pk>/outlines/": {"GET": TEAM},
    "api/layers/<int:pk>/": {"GET": OWNER, "PUT": OWNER},
    "api/layers/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/": {"GET": OWNER},
    "api/layers/<int:pk>/shapes/": {"GET": OWNER},
    "api/layers/<int:pk>/shapes/<uuid:blind_id>/": {"PUT": OWNER},
    "api/layers/<int:pk>/shapes/<uuid:blind_id>/history/": {"GET": OWNER},
}


def objects(project, cast, made):
    def started(slide):
        assignment = draft_assignment(
            project=project, name=MARKUP, instructions=MARKUP, people=[cast.admin.pk, cast.annotator.pk],
            classes=[marked.pk], by=cast.admin,
        )  # fmt: skip
        assign_slides(assignment=assignment, slides=[slide.pk], by=cast.admin)
        open_assignment(assignment=assignment, by=cast.admin)
        return assignment

    marked = project.classes.get(name=MARKUP)
    closed = started(made["slides"])
    Layer.objects.update(finished=True)
    close_assignment(assignment=closed, by=cast.admin)
    work()
    slide = add_slide(project, "blind", picture(400, 300))
    layer = started(slide).slides.get().layers.get(user=cast.annotator)
    shape = save_shape(
        slide=slide, layer=layer, shape_id=uuid.uuid4(), base_version=0, kind="outline", class_id=marked.pk,
        geometry=to_geojson(shapely.box(0, 0, 9, 9)), by=cast.annotator,
    )  # fmt: skip
    return {
        "assignments": closed,
        "assigned-slides": closed.slides.get(),
        "layers": layer,
        "<uuid:blind_id>": shape.shape_id,
    }
