from django.urls import path

from annotations.notes import api, views

urlpatterns = [
    path("projects/<int:pk>/notes/", views.notes_page, name="notes"),
    path("notes/<uuid:pk>/", views.note_page, name="note"),
    path("api/projects/<int:pk>/notes/", api.ProjectNotes.as_view()),
    path("api/projects/<int:pk>/colleagues/", api.Colleagues.as_view()),
    path("api/slides/<int:pk>/notes/", api.SlideNotes.as_view()),
    path("api/slides/<int:pk>/notes/<uuid:note_id>/", api.NewSlideNote.as_view()),
    path("api/cases/<int:pk>/notes/", api.CaseNotes.as_view()),
    path("api/cases/<int:pk>/notes/<uuid:note_id>/", api.NewCaseNote.as_view()),
    path("api/notes/<uuid:pk>/", api.OneNote.as_view()),
    path("api/notes/<uuid:pk>/replies/<uuid:note_id>/", api.NewReply.as_view()),
    path("api/notes/<uuid:pk>/resolved/", api.Resolved.as_view()),
]
