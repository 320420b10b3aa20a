from django.urls import path

from coverslip.slides import api, upload_api, window_api

urlpatterns = [
    path("api/slides/<int:pk>/thumbnail/", api.Thumbnail.as_view()),
    path("api/slides/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/", api.Tile.as_view()),
    path("api/slides/<int:pk>/crop/", api.Crop.as_view()),
    path("api/slides/<int:pk>/windows/", window_api.SlideWindows.as_view()),
    path("api/projects/<int:pk>/uploads/", upload_api.Uploads.as_view()),
    path("api/uploads/<uuid:pk>/", upload_api.OneUpload.as_view()),
]
