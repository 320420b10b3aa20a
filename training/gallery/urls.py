from django.urls import path

from training.gallery import api, views

urlpatterns = [
    path("projects/<int:pk>/gallery/", views.gallery, name="gallery"),
    path("api/projects/<int:pk>/gallery/", api.Gallery.as_view()),
    path("api/projects/<int:pk>/gallery/items/", api.GalleryItems.as_view()),
    path("api/projects/<int:pk>/gallery/labels/", api.GalleryLabels.as_view()),
]
