from django.urls import path

from studies.design import api, views

urlpatterns = [
    path("projects/<int:pk>/studies/", views.studies, name="studies"),
    path("studies/<int:pk>/", views.one_study, name="study"),
    path("studies/<int:pk>/cases/", views.study_cases, name="study-cases"),
    path("studies/<int:pk>/pick/", views.pick_cases, name="study-pick"),
    path("api/projects/<int:pk>/studies/", api.Studies.as_view()),
    path("api/studies/<int:pk>/", api.OneStudy.as_view()),
    path("api/studies/<int:pk>/candidates/", api.StudyCandidates.as_view()),
    path("api/studies/<int:pk>/cases/", api.StudyCases.as_view()),
    path("api/studies/<int:pk>/samples/", api.Samples.as_view()),
    path("api/studies/<int:pk>/readers/", api.StudyReaders.as_view()),
    path("api/studies/<int:pk>/review/", api.DraftChecklist.as_view()),
    path("api/studies/<int:pk>/predict/", api.PredictCases.as_view()),
    path("api/studies/<int:pk>/open/", api.OpenStudy.as_view()),
    path("api/studies/<int:pk>/close/", api.CloseStudy.as_view()),
    path("api/study-cases/<int:pk>/", api.OneCase.as_view()),
    path("api/study-readers/<int:pk>/", api.OneReader.as_view()),
    path("api/study-readers/<int:pk>/link/", api.ReaderLink.as_view()),
    path("api/study-readers/<int:pk>/reminder/", api.ReaderReminder.as_view()),
    path("api/projects/<int:pk>/second-opinions/", api.SecondOpinions.as_view()),
]
