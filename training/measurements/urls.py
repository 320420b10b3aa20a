from django.urls import path

from training.measurements import api, views

urlpatterns = [
    path("projects/<int:pk>/measurements/", views.measurements_page, name="measurements"),
    path("api/projects/<int:pk>/measurements/", api.MeasurementsTable.as_view()),
    path("api/projects/<int:pk>/measurement-exports/", api.MeasurementExports.as_view()),
    path("projects/<int:pk>/counts/", views.counts_page, name="counts"),
    path("api/projects/<int:pk>/counts/", api.CountsTable.as_view()),
    path("api/slides/<int:pk>/measurements/", api.SlideMeasurements.as_view()),
    path("api/slides/<int:pk>/cell-size/", api.CellSize.as_view()),
]
