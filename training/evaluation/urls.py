"""The URLs of cross-validations and of stored evaluations."""

from django.urls import path

from training.evaluation import api, version_api, version_views, views

urlpatterns = [
    path("projects/<int:pk>/evaluations/", version_views.evaluations, name="evaluations"),
    path("evaluations/<int:pk>/", version_views.one_evaluation, name="evaluation"),
    path("api/projects/<int:pk>/evaluations/", version_api.Evaluations.as_view()),
    path("api/evaluations/<int:pk>/", version_api.OneEvaluation.as_view()),
    path("cross-validations/<int:pk>/", views.one_cross_validation, name="cross-validation"),
    path("api/projects/<int:pk>/cross-validations/", api.CrossValidations.as_view()),
    path("api/cross-validations/<int:pk>/", api.OneCrossValidation.as_view()),
]
