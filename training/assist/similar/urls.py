from django.urls import path

from training.assist.similar import api, views

urlpatterns = [
    path("shapes/<uuid:pk>/similar/", views.like_shape, name="like-shape"),
    path("findings/<int:pk>/similar/", views.like_finding, name="like-finding"),
    path("api/slides/<int:pk>/similar/", api.SimilarPlaces.as_view()),
    path("api/slides/<int:pk>/similar/proposal/", api.SimilarProposal.as_view()),
    path("api/slides/<int:pk>/similar/answers/<uuid:answer_id>/", api.SimilarAnswer.as_view()),
    path("api/projects/<int:pk>/similar/coverage/", api.SimilarCoverage.as_view()),
]
