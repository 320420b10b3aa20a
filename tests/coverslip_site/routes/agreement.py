from tests.coverslip_site.routes.roles import ADMIN

ROUTES = {
    "projects/<int:pk>/vote-tables/": {"GET": ADMIN},
    "api/projects/<int:pk>/vote-tables/": {"POST": ADMIN},
}


def objects(project, cast, made):
    return {}
