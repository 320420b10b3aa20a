"""The URLs of model versions."""

from django.urls import path

from training.versions import api, views

urlpatterns = [
    path("versions/<int:pk>/", views.imported_version, name="version"),
    path("api/versions/<int:pk>/promote/", api.Promote.as_view()),
    path("api/versions/<int:pk>/mistakes/<int:index>/", api.MistakePicture.as_view()),
    path("api/projects/<int:pk>/versions/", api.Versions.as_view()),
]
