from django.urls import path

from training.assist.outline import api, bulk_api, views

urlpatterns = [
    path("api/slides/<int:pk>/outline/", api.SlideOutline.as_view()),
    path("api/slides/<int:pk>/outline/prepare/", api.PrepareSlideOutline.as_view()),
    path("api/layers/<int:pk>/outline/", api.LayerOutline.as_view()),
    path("api/layers/<int:pk>/outline/prepare/", api.PrepareLayerOutline.as_view()),
    path("outlinings/<int:pk>/", views.outlining, name="outlining"),
    path("api/projects/<int:pk>/outlinings/", bulk_api.Outlinings.as_view()),
    path("api/outlinings/<int:pk>/confirm/", bulk_api.ConfirmOutlining.as_view()),
]
