"""The URLs of model reports."""

from django.urls import path

from training.model_report import api

urlpatterns = [
    path("api/versions/<int:pk>/report/", api.VersionReports.as_view()),
    path("api/evaluations/<int:pk>/report/", api.EvaluationReports.as_view()),
]
