from django.urls import path

from studies.reading import api, views

CASE = "api/readings/<uuid:pk>/cases/<int:place>/"  # which shows its first slide
SLIDE = CASE + "slides/<int:number>/"
TILE = "tiles/<int:level>/<int:column>/<int:row>/"

urlpatterns = [
    path("read/<str:key>/", views.reader_link, name="reader-link"),
    path("readings/<uuid:pk>/", views.reading_page, name="reading"),
    path("api/readings/", api.ReadingList.as_view()),
    path("api/readings/<uuid:pk>/", api.ReadingDetail.as_view()),
    path("api/readings/<uuid:pk>/hand-in/", api.HandIn.as_view()),
    path(CASE, api.ShownCase.as_view()),
    path(CASE + "picture/", api.CasePicture.as_view()),
    path(CASE + TILE, api.CaseTile.as_view()),
    path(CASE + "vote/", api.CastVote.as_view()),
    path(SLIDE, api.ShownCase.as_view()),
    path(SLIDE + "picture/", api.CasePicture.as_view()),
    path(SLIDE + TILE, api.CaseTile.as_view()),
]
