from django.urls import path

from coverslip_ops.case_pages import views

urlpatterns = [
    path("cases/<int:pk>/", views.case_page, name="case"),
]
