from django.urls import path

from studies.reports import api, views

urlpatterns = [
    path("projects/<int:pk>/vote-tables/", views.upload_page, name="agreement"),
    path("vote-tables/<int:pk>/", views.analysis_page, name="vote-table"),
    path("api/studies/<int:pk>/results/", api.StudyResults.as_view()),
    path("api/studies/<int:pk>/votes/", api.VotesFile.as_view()),
    path("api/studies/<int:pk>/history/", api.VoteHistoryFile.as_view()),
    path("api/studies/<int:pk>/key/", api.CaseKeyFile.as_view()),
    path("api/studies/<int:pk>/report/", api.ReportFile.as_view()),
    path("api/studies/<int:pk>/figures/<slug:figure>/", api.FigureFile.as_view()),
    path("api/projects/<int:pk>/vote-tables/", api.VoteTables.as_view()),
    path("api/vote-tables/<int:pk>/", api.OneVoteTable.as_view()),
]
