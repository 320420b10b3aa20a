from django.urls import path

from annotations.teamwork import api, views

urlpatterns = [
    path("projects/<int:pk>/progress/", views.team_progress, name="progress"),
    path("api/projects/<int:pk>/progress/", api.TeamProgress.as_view()),
    path("api/projects/<int:pk>/tasks/", api.Tasks.as_view()),
    path("api/slides/<int:pk>/task/", api.SlideTask.as_view()),
]
