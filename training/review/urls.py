from django.urls import path

from training.review import api, views

urlpatterns = [
    path("projects/<int:pk>/review/", views.review, name="review"),
    path("api/projects/<int:pk>/spots/", api.ReviewItems.as_view()),
    path("api/projects/<int:pk>/spots/take/", api.TakeReviewItems.as_view()),
    path("api/projects/<int:pk>/spots/answer/", api.AnswerReviewItems.as_view()),
]
