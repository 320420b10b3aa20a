from annotations.teamwork.tasks import give_slides
from tests.coverslip_site.routes.roles import ADMIN, SIGNED_IN, TEAM

ROUTES = {
    "work/next/": {"GET": SIGNED_IN},
    "projects/<int:pk>/progress/": {"GET": ADMIN},
    "projects/<int:pk>/give-slides/": {"GET": ADMIN},
    "api/work/": {"GET": SIGNED_IN},
    "api/projects/<int:pk>/progress/": {"GET": ADMIN},
    "api/projects/<int:pk>/tasks/": {"GET": TEAM, "POST": ADMIN},
    "api/projects/<int:pk>/tasks/plan/": {"GET": ADMIN},
    "api/slides/<int:pk>/task/": {"PUT": TEAM},
}


def objects(project, cast, made):
    give_slides(project=project, shares={cast.annotator.pk: [made["slides"].pk]}, by=cast.admin)
    return {}
