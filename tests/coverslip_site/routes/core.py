from annotations.import_export.exporter import start_annotation_export
from annotations.shapes.models import Shape
from coverslip.accounts.users import create_token
from coverslip.projects.members import invite
from tests.coverslip_site.routes.roles import ADMIN, ANYONE, MARKUP, METHODS, NOBODY, SIGNED_IN, TEAM
from tests.support.helpers import annotated_slide, work

ROUTES = {
    "": {"GET": SIGNED_IN},
    "healthz": {"GET": ANYONE},
    "metrics": {},  # no person's: it has a token of its own
    "projects/<int:pk>/": {"GET": TEAM},
    "projects/<int:pk>/cases/": {"GET": TEAM},
    "projects/<int:pk>/files/": {"GET": ADMIN},
    "projects/<int:pk>/members/": {"GET": ADMIN},
    "projects/<int:pk>/settings/": {"GET": ADMIN},
    "projects/<int:pk>/jobs/": {"GET": ADMIN},
    "jobs/<int:pk>/": {"GET": ADMIN},
    "slides/<int:pk>/": {"GET": TEAM},
    "api/": dict.fromkeys(METHODS, SIGNED_IN),
    "api/schema/": {"GET": SIGNED_IN},
    "api/docs/": {"GET": SIGNED_IN},
    "api/projects/": {"GET": SIGNED_IN, "POST": NOBODY},  # site admins alone
    "api/projects/<int:pk>/": {"GET": TEAM, "PATCH": ADMIN},
    "new-project/": {"GET": NOBODY},
    "api/projects/<int:pk>/call/": {"POST": ADMIN, "DELETE": ADMIN},
    "api/projects/<int:pk>/classes/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/members/": {"GET": ADMIN, "POST": ADMIN},
    "api/projects/<int:pk>/invitations/": {"GET": ADMIN, "POST": ADMIN},
    "api/projects/<int:pk>/cases/": {"GET": TEAM},
    "api/projects/<int:pk>/splits/": {"POST": ADMIN},
    "api/projects/<int:pk>/joined-cases/": {"POST": ADMIN},
    "api/projects/<int:pk>/slides/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/missing-pixel-sizes/": {"POST": ADMIN},
    "api/projects/<int:pk>/jobs/": {"GET": ADMIN},
    "api/classes/<int:pk>/": {"PATCH": ADMIN, "DELETE": ADMIN},
    "api/members/<int:pk>/": {"PUT": ADMIN, "DELETE": ADMIN},
    "api/invitations/<int:pk>/": {"DELETE": ADMIN},
    "api/cases/<int:pk>/": {"PATCH": ADMIN},
    "api/slides/<int:pk>/": {"GET": TEAM, "PATCH": ADMIN, "DELETE": ADMIN},
    "api/slides/<int:pk>/live/": {"POST": TEAM},
    "api/slides/<int:pk>/trace/": {"GET": TEAM, "POST": TEAM, "DELETE": TEAM},
    "api/slides/<int:pk>/snapshots/": {"POST": TEAM},
    "api/slides/<int:pk>/thumbnail/": {"GET": TEAM},
    "api/slides/<int:pk>/windows/": {"GET": TEAM, "PUT": ADMIN, "DELETE": ADMIN},
    "api/slides/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/": {"GET": TEAM},
    "api/slides/<int:pk>/shapes/": {"GET": TEAM},
    "api/slides/<int:pk>/shapes/<uuid:shape_id>/": {"PUT": TEAM},
    "api/slides/<int:pk>/label/": {"GET": TEAM, "PUT": TEAM},
    "api/shapes/<uuid:pk>/history/": {"GET": TEAM},
    "api/jobs/<int:pk>/": {"GET": ADMIN},
    "api/jobs/<int:pk>/cancel/": {"POST": ADMIN},
    "api/jobs/<int:pk>/retry/": {"POST": ADMIN},
    "api/jobs/<int:pk>/download/": {"GET": ADMIN},
}


def objects(project, cast, made):
    annotated_slide(project, cast.annotator, "learnt", "train")
    slide = annotated_slide(project, cast.annotator, MARKUP, "validation", lab=MARKUP)
    project.classes.filter(name="serum").update(name=MARKUP)
    type(project).objects.filter(pk=project.pk).update(name=MARKUP, question=MARKUP)
    type(cast.admin).objects.update(first_name=MARKUP)
    export = start_annotation_export(project=project, file_format="geojson", by=None)
    work()
    invitation, secret = invite(project=project, role="reader", by=None, note=MARKUP)
    shape = Shape.objects.filter(slide=slide).first()
    return {
        "projects": project,
        "slides": slide,
        "cases": slide.case,
        "shapes": shape,
        "classes": project.classes.last(),
        "members": project.memberships.last(),
        "invitations": invitation,
        "tokens": create_token(user=cast.admin, name=MARKUP)[0],
        "jobs": export,
        "<str:secret>": secret,
        "<uuid:shape_id>": shape.pk,
    }
