from django.utils import timezone

from tests.coverslip_site.routes.roles import ADMIN, NOBODY

ROUTES = {
    "audit/": {"GET": NOBODY},  # site admins alone
    "projects/<int:pk>/audit/": {"GET": ADMIN},
    "api/audit/": {"GET": NOBODY},
    "api/audit/table/": {"GET": NOBODY},
    "api/projects/<int:pk>/audit/": {"GET": ADMIN},
    "api/projects/<int:pk>/audit/table/": {"GET": ADMIN},
    "cases/<int:pk>/erase/": {"GET": ADMIN},
    "slides/<int:pk>/erase/": {"GET": ADMIN},
    "api/projects/<int:pk>/erasure/": {"POST": ADMIN},
    "api/cases/<int:pk>/erasure/": {"GET": ADMIN, "POST": ADMIN},
    "api/slides/<int:pk>/erasure/": {"GET": ADMIN, "POST": ADMIN},
}
FOR_SITE_ADMINS = ("audit/", "api/audit/", "api/audit/table/")


def objects(project, cast, made):
    """The admin is outlining blind, and so reaches only the jobs and imports that she has begun since."""
    for rows in (project.jobs, project.annotation_imports):
        rows.update(created_by=cast.admin, created_at=timezone.now())
    return {}
