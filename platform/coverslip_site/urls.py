from django.urls import include, path

from coverslip_site.routes import agreement, assignments, core, findings, studies, training

SUBJECTS = (core, assignments, training, findings, studies, agreement)

urlpatterns = [
    *(page for subject in SUBJECTS for page in subject.PAGES),
    path("api/", include([path(route, view.as_view()) for each in SUBJECTS for route, view in each.API.items()])),
]
