"""The URLs of cross-validations."""

from django.urls import path

from training.evaluation import api, views

urlpatterns = [
    path("cross-validations/<int:pk>/", views.one_cross_validation, name="cross-validation"),
    path("api/projects/<int:pk>/cross-validations/", api.CrossValidations.as_view()),
    path("api/cross-validations/<int:pk>/", api.OneCrossValidation.as_view()),
]
