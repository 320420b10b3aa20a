from django.urls import path

from training.predictions import api

urlpatterns = [
    path("api/slides/<int:pk>/predictions/", api.SlidePredictions.as_view()),
    path("api/versions/<int:pk>/predict/", api.BatchInference.as_view()),
    path("api/predictions/<int:pk>/findings/", api.Findings.as_view()),
    path("api/predictions/<int:pk>/marks/", api.Marks.as_view()),
    path("api/predictions/<int:pk>/maps/<int:target>/<int:level>/<int:column>/<int:row>/", api.MapTile.as_view()),
    path("api/predictions/<int:pk>/maps/all/<int:level>/<int:column>/<int:row>/", api.OverlayTile.as_view()),
]
