from django.urls import path

from annotations.import_export import api, views

urlpatterns = [
    path("projects/<int:pk>/annotation-imports/", views.import_list, name="annotation-imports"),
    path("annotation-imports/<int:pk>/", views.import_detail, name="annotation-import"),
    path("api/projects/<int:pk>/annotation-imports/", api.AnnotationImports.as_view()),
    path("api/projects/<int:pk>/annotation-previews/", api.AnnotationPreviews.as_view()),
    path("api/projects/<int:pk>/annotation-exports/", api.AnnotationExports.as_view()),
    path("api/annotation-imports/<int:pk>/", api.AnnotationImportDetail.as_view()),
    path("api/annotation-imports/<int:pk>/views/<int:index>/", api.PreviewedShapes.as_view()),
    path("api/annotation-imports/<int:pk>/confirm/", api.ConfirmImport.as_view()),
    path("api/annotation-imports/<int:pk>/undo/", api.UndoImport.as_view()),
]
