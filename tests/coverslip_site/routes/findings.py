from tests.coverslip_site.routes.roles import TEAM

ROUTES = {
    "api/predictions/<int:pk>/findings/": {"GET": TEAM},
    "api/predictions/<int:pk>/marks/": {"GET": TEAM},
    "api/predictions/<int:pk>/maps/all/<int:level>/<int:column>/<int:row>/": {"GET": TEAM},
    "api/predictions/<int:pk>/maps/<int:target>/<int:level>/<int:column>/<int:row>/": {"GET": TEAM},
}


def objects(project, cast, made):
    return {}
