from django.urls import path

from coverslip_ops.viewer import api, snapshot_api, views

urlpatterns = [
    path("slides/<int:pk>/", views.viewer, name="viewer"),
    path("api/slides/<int:pk>/live/", api.Live.as_view()),
    path("api/slides/<int:pk>/snapshots/", snapshot_api.Snapshots.as_view()),
]
