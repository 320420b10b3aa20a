from django.urls import path

from coverslip_site.archive import api as archives
from coverslip_site.import_api import LabelImports
from coverslip_site.pages.archives import project_import
from coverslip_site.pages.versions import version
from training.exchange import api as exchange

API = {
    "projects/<int:pk>/label-imports/": LabelImports,
    "projects/<int:pk>/archives/": archives.Archives,
    "project-imports/": archives.ProjectImports,
    "projects/<int:pk>/versions/": exchange.Versions,
    "projects/<int:pk>/model-exports/": exchange.ModelExports,
    "projects/<int:pk>/model-imports/": exchange.ModelImports,
    "projects/<int:pk>/prediction-exports/": exchange.PredictionExports,
    "projects/<int:pk>/training-sets/": exchange.TrainingSets,
}

PAGES = [
    path("project-imports/<int:pk>/", project_import, name="project-import"),
    path("versions/<int:pk>/", version, name="version"),
]
