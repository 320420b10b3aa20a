from django.urls import include, path

from coverslip_site.routes import assignments, core, findings, studies, training

SUBJECTS = (core, assignments, training, findings, studies)

urlpatterns = [
    *(page for subject in SUBJECTS for page in subject.PAGES),
    path("api/", include([path(route, view.as_view()) for each in SUBJECTS for route, view in each.API.items()])),
]
