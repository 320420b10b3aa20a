from tests.coverslip_site.routes.assignments import OWNER
from tests.coverslip_site.routes.roles import TEAM

ROUTES = {
    "api/slides/<int:pk>/outline/": {"POST": TEAM},
    "api/slides/<int:pk>/outline/prepare/": {"POST": TEAM},
    "api/layers/<int:pk>/outline/": {"POST": OWNER},
    "api/layers/<int:pk>/outline/prepare/": {"POST": OWNER},
}


def objects(project, cast, made):
    return {}
