from django.urls import path

from training.screening import api, views

urlpatterns = [
    path("projects/<int:pk>/worklist/", views.worklist_page, name="worklist"),
    path("projects/<int:pk>/saved-time/", views.saved_time, name="saved-time"),
    path("api/projects/<int:pk>/worklist/", api.Worklist.as_view()),
    path("api/projects/<int:pk>/case-calls/", api.CaseCalls.as_view()),
    path("api/projects/<int:pk>/screening/", api.Screening.as_view()),
]
