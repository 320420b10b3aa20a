from uuid import uuid4

from annotations.approval.decisions import decide
from annotations.labels.answers import label_slide
from annotations.shapes.editing import save_shape
from coverslip.accounts.models import User
from tests.coverslip_site.routes.roles import MARKUP, REVIEWERS, TEAM

ROUTES = {
    "projects/<int:pk>/approvals/": {"GET": TEAM},
    "projects/<int:pk>/approvals/next/": {"GET": TEAM},
    "api/projects/<int:pk>/approvals/": {"POST": REVIEWERS},
    "api/slides/<int:pk>/feedback/": {"GET": TEAM},
    "rounds/<int:pk>/shapes/": {"GET": TEAM},
    "api/rounds/<int:pk>/contributions/": {"GET": TEAM},
}


def objects(project, cast, made):
    """A trainee's label and shape that wait, and a shape that has been returned."""
    trainee = User.objects.get(username="trainee")
    slide = made["slides"]
    point = {"kind": "point", "geometry": {"type": "Point", "coordinates": [3, 3]}, "base_version": 0}
    for shape_id in (uuid4(), uuid4()):
        save_shape(slide=slide, shape_id=shape_id, class_id=project.classes.first().pk, by=trainee, **point)
    decide(project=project, decision="return", remark=MARKUP, shapes=[{"id": shape_id, "version": 1}], by=cast.admin)
    label_slide(slide=slide, answer="negative", by=trainee)
    return {}
