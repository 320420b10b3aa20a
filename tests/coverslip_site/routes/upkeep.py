from tests.coverslip_site.routes.roles import NOBODY

ROUTES = {"system/": {"GET": NOBODY}, "api/system/": {"GET": NOBODY}}  # site admins alone


def objects(project, cast, made):
    return {}
