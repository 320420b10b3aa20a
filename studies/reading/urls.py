from django.urls import path

from studies.reading import api, views

urlpatterns = [
    path("read/<str:key>/", views.reader_link, name="reader-link"),
    path("readings/<uuid:pk>/", views.reading, name="reading"),
    path("api/readings/", api.Readings.as_view()),
    path("api/readings/<uuid:pk>/", api.OneReading.as_view()),
    path("api/readings/<uuid:pk>/hand-in/", api.HandIn.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/", api.ShownCase.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/picture/", api.Picture.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/tiles/<int:level>/<int:column>/<int:row>/", api.Tile.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/vote/", api.CastVote.as_view()),
]
