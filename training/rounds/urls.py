"""The URLs of rounds."""

from django.urls import path

from training.rounds import api, contribution_views, views

urlpatterns = [
    path("projects/<int:pk>/rounds/", views.rounds, name="rounds"),
    path("rounds/<int:pk>/", views.one_round, name="round"),
    path("rounds/<int:pk>/shapes/", contribution_views.new_shapes, name="round-shapes"),
    path("api/rounds/<int:pk>/contributions/", contribution_views.RoundContributions.as_view()),
    path("api/projects/<int:pk>/readiness/", api.Readiness.as_view()),
    path("api/projects/<int:pk>/rounds/", api.Rounds.as_view()),
    path("api/rounds/<int:pk>/", api.OneRound.as_view()),
]
