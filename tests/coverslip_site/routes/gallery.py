from tests.coverslip_site.routes.roles import ADMIN, TEAM

ROUTES = {
    "projects/<int:pk>/gallery/": {"GET": TEAM},
    "projects/<int:pk>/counts/": {"GET": TEAM},
    "api/projects/<int:pk>/gallery/": {"GET": TEAM},
    "api/projects/<int:pk>/gallery/items/": {"POST": TEAM},
    "api/projects/<int:pk>/gallery/labels/": {"PUT": TEAM},
    "api/projects/<int:pk>/second-opinions/": {"POST": ADMIN},
    "api/projects/<int:pk>/counts/": {"GET": TEAM},
    "projects/<int:pk>/measurements/": {"GET": TEAM},
    "api/projects/<int:pk>/measurements/": {"GET": TEAM},
    "api/projects/<int:pk>/measurement-exports/": {"POST": ADMIN},
    "api/slides/<int:pk>/measurements/": {"GET": TEAM, "POST": TEAM},
    "api/slides/<int:pk>/density/": {"GET": TEAM},
    "api/slides/<int:pk>/density/classes/": {"GET": TEAM},
    "api/slides/<int:pk>/preview/": {"POST": TEAM},
    "api/slides/<int:pk>/hot-spot/": {"GET": TEAM},
    "api/slides/<int:pk>/cell-size/": {"GET": TEAM, "PUT": ADMIN},
}


def objects(project, cast, made):
    return {}
