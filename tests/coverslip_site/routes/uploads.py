import uuid

from django.conf import settings

from coverslip.slides.folders import allow_folder
from coverslip.slides.uploads import begin_upload
from coverslip.tables.writer import save_table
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
    "api/folders/<int:pk>/previews/": {"POST": ADMIN},
    "api/projects/<int:pk>/slide-previews/": {"POST": ADMIN},
    "api/projects/<int:pk>/label-previews/": {"POST": ADMIN},
    "import-previews/<int:pk>/": {"GET": ADMIN},
    "api/import-previews/<int:pk>/": {"GET": ADMIN, "PATCH": ADMIN, "POST": ADMIN, "DELETE": ADMIN},
}


def objects(project, cast, made):
    table = settings.HOME / "uploads" / uuid.uuid4().hex / "table.csv"
    table.parent.mkdir()
    save_table(table, ["file", "case", "label", MARKUP], [[MARKUP] * 4])
    return {
        "import-previews": project.import_previews.create(manifests=[str(table)], created_by=cast.admin),
        "uploads": begin_upload(project=project, by=cast.admin, name=MARKUP, size=9),
        "folders": allow_folder(project=project, path=ROOT / "docs", by=None),
    }
