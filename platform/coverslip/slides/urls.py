from django.urls import path

from coverslip.slides import crops, tiles, tus

urlpatterns = [
    path("api/slides/<int:pk>/thumbnail/", tiles.Thumbnail.as_view()),
    path("api/slides/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/", tiles.Tile.as_view()),
    path("api/slides/<int:pk>/crop/", crops.Crop.as_view()),
    path("api/projects/<int:pk>/uploads/", tus.Uploads.as_view()),
    path("api/uploads/<uuid:pk>/", tus.OneUpload.as_view()),
]
