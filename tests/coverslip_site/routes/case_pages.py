from tests.coverslip_site.routes.roles import TEAM

ROUTES = {
    "cases/<int:pk>/": {"GET": TEAM},
}


def objects(project, cast, made):
    return {}
