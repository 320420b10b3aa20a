from tests.coverslip_site.routes.roles import TEAM

ROUTES = {
    "api/projects/<int:pk>/labels/": {"GET": TEAM},
    "projects/<int:pk>/saved-time/": {"GET": TEAM},
    "api/projects/<int:pk>/case-calls/": {"GET": TEAM},
    "api/projects/<int:pk>/screening/": {"GET": TEAM},
}


def objects(project, cast, made):
    return {}
