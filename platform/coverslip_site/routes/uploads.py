from django.urls import URLPattern

from coverslip.slides import tus
from coverslip_site import import_api

API = {
    "projects/<int:pk>/uploads/": tus.Uploads,
    "uploads/<uuid:pk>/": tus.OneUpload,
    "projects/<int:pk>/slide-imports/": import_api.UploadsImport,
    "jobs/<int:pk>/pages/": import_api.AboutPages,
    "projects/<int:pk>/folders/": import_api.Folders,
    "folders/<int:pk>/": import_api.OneFolder,
    "folders/<int:pk>/imports/": import_api.FolderImport,
}

PAGES: list[URLPattern] = []
