from django.urls import path

from coverslip_ops.doctor import api, views

urlpatterns = [
    path("system/", views.system, name="system"),
    path("api/system/", api.System.as_view()),
]
