from django.urls import path

from studies.reading import api, views

urlpatterns = [
    path("read/<str:key>/", views.reader_link, name="reader-link"),
    path("readings/<uuid:pk>/", views.reading_page, name="reading"),
    path("api/readings/", api.ReadingList.as_view()),
    path("api/readings/<uuid:pk>/", api.ReadingDetail.as_view()),
    path("api/readings/<uuid:pk>/hand-in/", api.HandIn.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/", api.ShownCase.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/picture/", api.CasePicture.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/tiles/<int:level>/<int:column>/<int:row>/", api.CaseTile.as_view()),
    path("api/readings/<uuid:pk>/cases/<int:place>/vote/", api.CastVote.as_view()),
]
