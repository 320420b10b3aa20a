from django.urls import path

from coverslip_ops.catalog import api, class_api, project_api, project_views, views

urlpatterns = [
    path("", views.projects, name="projects"),
    path("new-project/", project_views.new_project, name="new-project"),
    path("projects/<int:pk>/settings/", project_views.project_settings, name="settings"),
    path("projects/<int:pk>/", views.slides, name="slides"),
    path("projects/<int:pk>/cases/", views.cases, name="cases"),
    path("api/projects/", project_api.Projects.as_view()),
    path("api/projects/<int:pk>/", project_api.OneProject.as_view()),
    path("api/projects/<int:pk>/classes/", class_api.Classes.as_view()),
    path("api/projects/<int:pk>/call/", class_api.Call.as_view()),
    path("api/projects/<int:pk>/cases/", api.Cases.as_view()),
    path("api/projects/<int:pk>/joined-cases/", api.JoinedCases.as_view()),
    path("api/projects/<int:pk>/slides/", api.Slides.as_view()),
    path("api/projects/<int:pk>/missing-pixel-sizes/", api.MissingPixelSizes.as_view()),
    path("api/classes/<int:pk>/", class_api.OneClass.as_view()),
    path("api/slides/<int:pk>/", api.OneSlide.as_view()),
]
