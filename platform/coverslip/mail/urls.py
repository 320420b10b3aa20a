from django.urls import path

from coverslip.mail import api

urlpatterns = [
    path("api/account/mail/", api.OwnMail.as_view()),
    path("api/people/<int:pk>/mail/", api.PersonMail.as_view()),
    path("api/system/test-mail/", api.TestMail.as_view()),
]
