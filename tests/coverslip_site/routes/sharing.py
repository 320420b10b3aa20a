from tests.coverslip_site.routes.roles import ADMIN

ROUTES = {
    "projects/<int:pk>/sharing/": {"GET": ADMIN},
    "api/projects/<int:pk>/pseudonymous-exports/": {"POST": ADMIN},
    "api/projects/<int:pk>/pseudonym-key/": {"GET": ADMIN},
}


def objects(project, cast, made):
    return {}
