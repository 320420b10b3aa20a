from django.urls import path

from coverslip.jobs import api, views

urlpatterns = [
    path("projects/<int:pk>/jobs/", views.job_list, name="jobs"),
    path("jobs/<int:pk>/", views.job_detail, name="job"),
    path("api/projects/<int:pk>/jobs/", api.Jobs.as_view()),
    path("api/jobs/<int:pk>/", api.OneJob.as_view()),
    path("api/jobs/<int:pk>/cancel/", api.Cancel.as_view()),
    path("api/jobs/<int:pk>/retry/", api.Retry.as_view()),
    path("api/jobs/<int:pk>/download/", api.Download.as_view()),
]
