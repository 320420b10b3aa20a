from django.urls import path

from coverslip_site.monitoring import views

urlpatterns = [
    path("healthz", views.health, name="health"),
    path("metrics", views.metrics),
]
