from django.urls import path

from annotations import exchange_api
from coverslip_site.pages import annotation_imports

API = {
    "projects/<int:pk>/annotation-imports/": exchange_api.AnnotationImports,
    "projects/<int:pk>/annotation-previews/": exchange_api.AnnotationPreviews,
    "projects/<int:pk>/annotation-exports/": exchange_api.AnnotationExports,
    "projects/<int:pk>/annotation-conversions/": exchange_api.AnnotationConversions,
    "annotation-imports/<int:pk>/": exchange_api.OneImport,
    "annotation-imports/<int:pk>/views/<int:index>/": exchange_api.PreviewedShapes,
    "annotation-imports/<int:pk>/confirm/": exchange_api.ConfirmImport,
    "annotation-imports/<int:pk>/undo/": exchange_api.UndoImport,
}

PAGES = [
    path("projects/<int:pk>/annotation-imports/", annotation_imports.imports, name="annotation-imports"),
    path("annotation-imports/<int:pk>/", annotation_imports.one_import, name="annotation-import"),
]
