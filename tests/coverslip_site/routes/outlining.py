from tests.coverslip_site.routes.assignments import OWNER
from tests.coverslip_site.routes.roles import ADMIN, TEAM
from tests.support.outlinings import previewed_outlining

ROUTES = {
    "api/slides/<int:pk>/outline/": {"POST": TEAM},
    "api/slides/<int:pk>/outline/prepare/": {"POST": TEAM},
    "api/layers/<int:pk>/outline/": {"POST": OWNER},
    "api/layers/<int:pk>/outline/prepare/": {"POST": OWNER},
    "outlinings/<int:pk>/": {"GET": ADMIN},
    "api/projects/<int:pk>/outlinings/": {"POST": ADMIN},
    "api/outlinings/<int:pk>/confirm/": {"POST": ADMIN},
}


def objects(project, cast, made):
    return {"outlinings": previewed_outlining(made["slides"], cast.admin)}
