from tests.coverslip_site.routes.roles import NOBODY

ROUTES = {  # for site admins alone
    "system/": {"GET": NOBODY},
    "api/system/": {"GET": NOBODY},
    "confirm-members/": {"GET": NOBODY},
    "api/unconfirmed-people/": {"GET": NOBODY, "POST": NOBODY},
}


def objects(project, cast, made):
    return {}
