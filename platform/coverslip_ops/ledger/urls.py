from django.urls import path

from coverslip_ops.ledger import api, views

urlpatterns = [
    path("confirm-members/", views.confirm_members, name="confirm-members"),
    path("api/unconfirmed-people/", api.UnconfirmedPeople.as_view()),
]
