from django.urls import path

from annotations.shapes import api

urlpatterns = [
    path("api/slides/<int:pk>/shapes/", api.Shapes.as_view()),
    path("api/slides/<int:pk>/shapes/<uuid:shape_id>/", api.OneShape.as_view()),
    path("api/shapes/<uuid:pk>/history/", api.ShapeHistory.as_view()),
]
