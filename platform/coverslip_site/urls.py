"""The root URLs: every feature's `urls.py`, and the API's schema and documentation."""

from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from coverslip.discovery import feature_modules

urlpatterns = [
    *(path("", include(module)) for module in feature_modules("urls")),
    path("api/", RedirectView.as_view(pattern_name="api-docs")),
    path("api/schema/", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs/", SpectacularSwaggerSplitView.as_view(template_name="api.html"), name="api-docs"),
]

handler500 = "coverslip_site.monitoring.views.server_error"
