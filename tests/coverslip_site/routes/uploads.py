from coverslip.slides.folders import allow_folder
from coverslip.slides.uploads import begin_upload
from tests.coverslip_site.routes.roles import ADMIN, MARKUP, NOBODY
from tests.support.helpers import ROOT

ROUTES = {
    "api/projects/<int:pk>/uploads/": {"GET": ADMIN, "POST": ADMIN},
    "api/uploads/<uuid:pk>/": {"GET": ADMIN, "PATCH": ADMIN, "DELETE": ADMIN},
    "api/projects/<int:pk>/slide-imports/": {"POST": ADMIN},
    "api/jobs/<int:pk>/pages/": {"POST": ADMIN},
    "api/projects/<int:pk>/folders/": {"GET": ADMIN, "POST": NOBODY},
    "api/folders/<int:pk>/": {"GET": ADMIN, "DELETE": NOBODY},
    "api/folders/<int:pk>/imports/": {"POST": ADMIN},
}


def objects(project, cast, made):
    return {
        "uploads": begin_upload(project=project, by=cast.admin, name=MARKUP, size=9),
        "folders": allow_folder(project=project, path=ROOT / "docs", by=None),
    }
