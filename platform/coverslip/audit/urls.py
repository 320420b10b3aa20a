from django.urls import path

from coverslip.audit import api, views

urlpatterns = [
    path("audit/", views.audit_trail, name="site-audit"),
    path("projects/<int:pk>/audit/", views.audit_trail, name="audit"),
    path("api/audit/", api.AuditEvents.as_view()),
    path("api/audit/table/", api.AuditTable.as_view()),
    path("api/projects/<int:pk>/audit/", api.AuditEvents.as_view()),
    path("api/projects/<int:pk>/audit/table/", api.AuditTable.as_view()),
]
