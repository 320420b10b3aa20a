from django.urls import path

from coverslip_ops.erasure import api, views

urlpatterns = [
    path("cases/<int:pk>/erase/", views.erase_case, name="erase-case"),
    path("slides/<int:pk>/erase/", views.erase_slide, name="erase-slide"),
    path("api/projects/<int:pk>/erasure/", api.ProjectErasure.as_view()),
    path("api/cases/<int:pk>/erasure/", api.CaseErasure.as_view()),
    path("api/slides/<int:pk>/erasure/", api.SlideErasure.as_view()),
]
