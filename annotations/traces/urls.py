from django.urls import path

from annotations.traces import api

urlpatterns = [path("api/slides/<int:pk>/trace/", api.OwnTrace.as_view())]
