from django.urls import path

from coverslip_ops.sharing import api, views

urlpatterns = [
    path("projects/<int:pk>/sharing/", views.sharing_page, name="sharing"),
    path("api/projects/<int:pk>/pseudonymous-exports/", api.PseudonymousExports.as_view()),
    path("api/projects/<int:pk>/pseudonym-key/", api.PseudonymKey.as_view()),
]
