from django.urls import include, path

urlpatterns = [
    path("", include("training.assist.outline.urls")),
    path("", include("training.assist.preview.urls")),
    path("", include("training.assist.similar.urls")),
]
