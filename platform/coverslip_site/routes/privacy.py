from django.urls import path

from coverslip.audit import api as audit
from coverslip_site.pages.audit import audit as audit_page

API = {
    "audit/": audit.Events,
    "audit/table/": audit.EventTable,
    "projects/<int:pk>/audit/": audit.Events,
    "projects/<int:pk>/audit/table/": audit.EventTable,
}

PAGES = [
    path("audit/", audit_page, name="site-audit"),
    path("projects/<int:pk>/audit/", audit_page, name="audit"),
]
