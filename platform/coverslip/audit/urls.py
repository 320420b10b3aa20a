from django.urls import path

from coverslip.audit import api, views

urlpatterns = [
    path("audit/", views.audit, name="site-audit"),
    path("projects/<int:pk>/audit/", views.audit, name="audit"),
    path("api/audit/", api.Events.as_view()),
    path("api/audit/table/", api.EventTable.as_view()),
    path("api/projects/<int:pk>/audit/", api.Events.as_view()),
    path("api/projects/<int:pk>/audit/table/", api.EventTable.as_view()),
]
