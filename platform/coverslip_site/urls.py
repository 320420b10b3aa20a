from django.urls import include, path

from coverslip_site.routes import (
    accounts,
    agreement,
    archives,
    assignments,
    core,
    exchange,
    findings,
    gallery,
    privacy,
    screening,
    studies,
    training,
    upkeep,
    uploads,
)

SUBJECTS = (
    core,
    assignments,
    training,
    findings,
    studies,
    agreement,
    gallery,
    screening,
    upkeep,
    uploads,
    exchange,
    archives,
    accounts,
    privacy,
)

urlpatterns = [
    *(page for subject in SUBJECTS for page in subject.PAGES),
    path("api/", include([path(route, view.as_view()) for each in SUBJECTS for route, view in each.API.items()])),
]

handler500 = "coverslip_site.monitoring.views.server_error"
