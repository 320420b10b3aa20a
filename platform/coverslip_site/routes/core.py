from django.urls import path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from annotations import api as annotations
from coverslip.jobs import api as jobs
from coverslip.projects import api as projects
from coverslip.slides import tiles
from coverslip_site import api as slides
from coverslip_site import class_api
from coverslip_site.monitoring import views as monitoring
from coverslip_site.pages import project, viewer

API = {
    "projects/": projects.Projects,
    "projects/<int:pk>/": projects.OneProject,
    "projects/<int:pk>/classes/": class_api.Classes,
    "projects/<int:pk>/members/": projects.Members,
    "projects/<int:pk>/invitations/": projects.Invitations,
    "projects/<int:pk>/cases/": projects.Cases,
    "projects/<int:pk>/splits/": projects.Splits,
    "projects/<int:pk>/joined-cases/": slides.JoinedCases,
    "projects/<int:pk>/slides/": slides.Slides,
    "projects/<int:pk>/missing-pixel-sizes/": slides.MissingPixelSizes,
    "projects/<int:pk>/jobs/": jobs.Jobs,
    "classes/<int:pk>/": class_api.OneClass,
    "members/<int:pk>/": projects.OneMember,
    "invitations/<int:pk>/": projects.OneInvitation,
    "cases/<int:pk>/": projects.OneCase,
    "slides/<int:pk>/": slides.OneSlide,
    "slides/<int:pk>/live/": slides.Live,
    "slides/<int:pk>/thumbnail/": tiles.Thumbnail,
    "slides/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/": tiles.Tile,
    "slides/<int:pk>/shapes/": annotations.Shapes,
    "slides/<int:pk>/shapes/<uuid:shape_id>/": annotations.OneShape,
    "slides/<int:pk>/label/": annotations.SlideLabel,
    "shapes/<uuid:pk>/history/": annotations.History,
    "jobs/<int:pk>/": jobs.OneJob,
    "jobs/<int:pk>/cancel/": jobs.Cancel,
    "jobs/<int:pk>/retry/": jobs.Retry,
    "jobs/<int:pk>/download/": jobs.Download,
}

PAGES = [
    path("", project.projects, name="projects"),
    path("healthz", monitoring.health, name="health"),
    path("metrics", monitoring.metrics),
    path("projects/<int:pk>/", project.slides, name="slides"),
    path("projects/<int:pk>/cases/", project.cases, name="cases"),
    path("projects/<int:pk>/files/", project.files, name="files"),
    path("projects/<int:pk>/members/", project.members, name="members"),
    path("projects/<int:pk>/settings/", project.project_settings, name="settings"),
    path("projects/<int:pk>/jobs/", project.jobs, name="jobs"),
    path("jobs/<int:pk>/", project.job, name="job"),
    path("slides/<int:pk>/", viewer.viewer, name="viewer"),
    path("api/", RedirectView.as_view(pattern_name="api-docs")),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerSplitView.as_view(template_name="pages/api.html"), name="api-docs"),
]
