from django.urls import path

from coverslip_ops.ingest import api, conversion_api, preview_api, views

urlpatterns = [
    path("projects/<int:pk>/files/", views.files, name="files"),
    path("api/projects/<int:pk>/slide-imports/", api.UploadsImport.as_view()),
    path("api/jobs/<int:pk>/pages/", api.UnclearFilesImport.as_view()),
    path("api/projects/<int:pk>/folders/", api.Folders.as_view()),
    path("api/folders/<int:pk>/", api.OneFolder.as_view()),
    path("api/folders/<int:pk>/imports/", api.FolderImport.as_view()),
    path("api/projects/<int:pk>/label-imports/", api.LabelImports.as_view()),
    path("api/projects/<int:pk>/annotation-conversions/", conversion_api.AnnotationConversions.as_view()),
    path("import-previews/<int:pk>/", views.import_preview, name="import-preview"),
    path("api/projects/<int:pk>/slide-previews/", preview_api.UploadsPreview.as_view()),
    path("api/folders/<int:pk>/previews/", preview_api.FolderPreview.as_view()),
    path("api/projects/<int:pk>/label-previews/", preview_api.LabelPreview.as_view()),
    path("api/import-previews/<int:pk>/", preview_api.OneImportPreview.as_view()),
]
