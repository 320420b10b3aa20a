from django.urls import path

from annotations.blind import api, layer_api, views

urlpatterns = [
    path("projects/<int:pk>/assignments/", views.assignment_list, name="assignments"),
    path("assignments/<int:pk>/", views.assignment_detail, name="assignment"),
    path("layers/<int:pk>/", views.blind_viewer, name="layer"),
    path("assigned-slides/<int:pk>/", views.differences, name="differences"),
    path("api/projects/<int:pk>/assignments/", api.Assignments.as_view()),
    path("api/assignments/<int:pk>/", api.OneAssignment.as_view()),
    path("api/assignments/<int:pk>/slides/", api.AssignedSlides.as_view()),
    path("api/assignments/<int:pk>/open/", api.OpenAssignment.as_view()),
    path("api/assignments/<int:pk>/progress/", api.AssignmentProgress.as_view()),
    path("api/assignments/<int:pk>/close/", api.CloseAssignment.as_view()),
    path("api/assignments/<int:pk>/agreement/", api.AssignmentAgreement.as_view()),
    path("api/assignments/<int:pk>/adopt/", api.AdoptConsensus.as_view()),
    path("api/assignments/<int:pk>/layers/", layer_api.Layers.as_view()),
    path("api/assigned-slides/<int:pk>/", api.OneAssignedSlide.as_view()),
    path("api/assigned-slides/<int:pk>/patches/", api.ComparisonPatches.as_view()),
    path("api/assigned-slides/<int:pk>/outlines/", api.ComparedOutlines.as_view()),
    path("api/layers/<int:pk>/", layer_api.OneLayer.as_view()),
    path("api/layers/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/", layer_api.LayerTile.as_view()),
    path("api/layers/<int:pk>/shapes/", layer_api.LayerShapes.as_view()),
    path("api/layers/<int:pk>/shapes/<uuid:blind_id>/", layer_api.LayerShape.as_view()),
    path("api/layers/<int:pk>/shapes/<uuid:blind_id>/history/", layer_api.LayerHistory.as_view()),
]
