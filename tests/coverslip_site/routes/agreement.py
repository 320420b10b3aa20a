from tests.coverslip_site.routes.roles import ADMIN, MARKUP
from tests.support.vote_tables import stored_analysis

ROUTES = {
    "projects/<int:pk>/vote-tables/": {"GET": ADMIN},
    "api/projects/<int:pk>/vote-tables/": {"POST": ADMIN},
    "vote-tables/<int:pk>/": {"GET": ADMIN},
    "api/vote-tables/<int:pk>/": {"POST": ADMIN, "DELETE": ADMIN},
}


def objects(project, cast, made):
    return {"vote-tables": stored_analysis(project, cast.admin, title=MARKUP)}
