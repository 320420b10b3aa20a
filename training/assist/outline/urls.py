from django.urls import path

from training.assist.outline import api

urlpatterns = [
    path("api/slides/<int:pk>/outline/", api.SlideOutline.as_view()),
    path("api/slides/<int:pk>/outline/prepare/", api.PrepareSlideOutline.as_view()),
    path("api/layers/<int:pk>/outline/", api.LayerOutline.as_view()),
    path("api/layers/<int:pk>/outline/prepare/", api.PrepareLayerOutline.as_view()),
]
