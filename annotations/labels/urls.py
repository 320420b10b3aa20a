from django.urls import path

from annotations.labels import api

urlpatterns = [
    path("api/slides/<int:pk>/label/", api.SlideLabel.as_view()),
    path("api/projects/<int:pk>/labels/", api.ProjectLabels.as_view()),
]
