"""The URLs of rounds."""

from django.urls import path

from training.rounds import api, views

urlpatterns = [
    path("projects/<int:pk>/rounds/", views.rounds, name="rounds"),
    path("rounds/<int:pk>/", views.one_round, name="round"),
    path("api/projects/<int:pk>/readiness/", api.Readiness.as_view()),
    path("api/projects/<int:pk>/rounds/", api.Rounds.as_view()),
    path("api/rounds/<int:pk>/", api.OneRound.as_view()),
]
