from django.urls import path

from training.splits import api

urlpatterns = [
    path("api/projects/<int:pk>/proposed-test-cases/", api.ProposedTestCases.as_view()),
]
