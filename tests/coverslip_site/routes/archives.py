from coverslip.jobs.models import Job
from tests.coverslip_site.routes.roles import ADMIN, MARKUP, NOBODY, TEAM

ROUTES = {
    "project-imports/<int:pk>/": {"GET": NOBODY},  # site admins alone
    "versions/<int:pk>/": {"GET": TEAM},
    "api/project-imports/": {"POST": NOBODY},
    "api/projects/<int:pk>/label-imports/": {"POST": ADMIN},
    "api/projects/<int:pk>/archives/": {"POST": ADMIN},
    "api/projects/<int:pk>/versions/": {"GET": TEAM},
    "api/projects/<int:pk>/model-exports/": {"POST": ADMIN},
    "api/projects/<int:pk>/model-imports/": {"POST": ADMIN},
    "api/projects/<int:pk>/prediction-exports/": {"POST": ADMIN},
    "api/projects/<int:pk>/training-sets/": {"POST": ADMIN},
}


def objects(project, cast, made):
    return {"project-imports": Job.objects.create(project=project, kind="import-project", title=MARKUP, state="done")}
