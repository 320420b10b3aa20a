"""The URLs of model imports, and of the exports of models, predictions and training sets."""

from django.urls import path

from training.import_export import api

urlpatterns = [
    path("api/projects/<int:pk>/model-exports/", api.ModelExports.as_view()),
    path("api/projects/<int:pk>/model-imports/", api.ModelImports.as_view()),
    path("api/projects/<int:pk>/prediction-exports/", api.PredictionExports.as_view()),
    path("api/projects/<int:pk>/training-sets/", api.TrainingSets.as_view()),
]
