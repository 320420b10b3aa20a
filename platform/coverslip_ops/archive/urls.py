from django.urls import path

from coverslip_ops.archive import api, views

urlpatterns = [
    path("project-imports/<int:pk>/", views.project_import, name="project-import"),
    path("api/projects/<int:pk>/archives/", api.Archives.as_view()),
    path("api/project-imports/", api.ProjectImports.as_view()),
]
