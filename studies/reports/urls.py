from django.urls import path

from studies.reports import api, views

urlpatterns = [
    path("projects/<int:pk>/vote-tables/", views.upload_page, name="agreement"),
    path("api/studies/<int:pk>/results/", api.Results.as_view()),
    path("api/studies/<int:pk>/votes/", api.Votes.as_view()),
    path("api/studies/<int:pk>/history/", api.History.as_view()),
    path("api/studies/<int:pk>/key/", api.CaseKey.as_view()),
    path("api/studies/<int:pk>/report/", api.ReportFile.as_view()),
    path("api/studies/<int:pk>/figures/<slug:figure>/", api.Figure.as_view()),
    path("api/projects/<int:pk>/vote-tables/", api.VoteTables.as_view()),
]
