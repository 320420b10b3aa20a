from django.urls import path

from coverslip.accounts import api, people_api, people_views, views

urlpatterns = [
    path("join/<str:secret>/", views.join, name="join"),
    path("reset/<str:reset_secret>/", views.choose_password, name="reset"),
    path("access-ended/", views.access_ended),
    path("account/", views.account, name="account"),
    path("people/", people_views.people_list, name="people"),
    path("people/<int:pk>/", people_views.person_detail, name="person"),
    path("api/tokens/", api.Tokens.as_view()),
    path("api/tokens/<int:pk>/", api.OneToken.as_view()),
    path("api/people/", people_api.People.as_view()),
    path("api/people/<int:pk>/", people_api.OnePerson.as_view()),
    path("api/people/<int:pk>/reset-link/", people_api.PersonResetLink.as_view()),
    path("api/people/<int:pk>/second-factor/", people_api.PersonSecondFactor.as_view()),
    path("api/people/<int:pk>/tokens/", people_api.PersonTokens.as_view()),
    path("api/people/<int:pk>/tokens/<int:token_id>/", people_api.OnePersonToken.as_view()),
]
