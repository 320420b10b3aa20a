from django.urls import path

from training.assist.preview import api

urlpatterns = [path("api/slides/<int:pk>/preview/", api.LivePreview.as_view())]
