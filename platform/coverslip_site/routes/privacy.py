from django.urls import path

from coverslip.audit import api as audit
from coverslip_site.erasure.api import CaseErasure, ProjectErasure, SlideErasure
from coverslip_site.pages.audit import audit as audit_page
from coverslip_site.pages.erasure import erase_case, erase_slide

API = {
    "audit/": audit.Events,
    "audit/table/": audit.EventTable,
    "projects/<int:pk>/audit/": audit.Events,
    "projects/<int:pk>/audit/table/": audit.EventTable,
    "projects/<int:pk>/erasure/": ProjectErasure,
    "cases/<int:pk>/erasure/": CaseErasure,
    "slides/<int:pk>/erasure/": SlideErasure,
}

PAGES = [
    path("audit/", audit_page, name="site-audit"),
    path("projects/<int:pk>/audit/", audit_page, name="audit"),
    path("cases/<int:pk>/erase/", erase_case, name="erase-case"),
    path("slides/<int:pk>/erase/", erase_slide, name="erase-slide"),
]
