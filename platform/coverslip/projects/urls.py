from django.urls import path

from coverslip.projects import api, views

urlpatterns = [
    path("projects/<int:pk>/members/", views.members, name="members"),
    path("api/projects/<int:pk>/members/", api.Members.as_view()),
    path("api/projects/<int:pk>/invitations/", api.Invitations.as_view()),
    path("api/projects/<int:pk>/splits/", api.Splits.as_view()),
    path("api/members/<int:pk>/", api.OneMember.as_view()),
    path("api/invitations/<int:pk>/", api.OneInvitation.as_view()),
    path("api/cases/<int:pk>/", api.OneCase.as_view()),
]
