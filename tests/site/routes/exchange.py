from tests.site.routes.roles import ADMIN

ROUTES = {
    "api/projects/<int:pk>/annotation-imports/": {"POST": ADMIN},
    "api/projects/<int:pk>/annotation-exports/": {"POST": ADMIN},
}


def objects(project, cast, made):
    return {}
