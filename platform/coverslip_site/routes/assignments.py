from django.urls import path

from annotations.blind import api, layer_api
from coverslip_site.pages import assignments

API = {
    "projects/<int:pk>/assignments/": api.Assignments,
    "assignments/<int:pk>/": api.OneAssignment,
    "assignments/<int:pk>/slides/": api.AssignedSlides,
    "assignments/<int:pk>/open/": api.Open,
    "assignments/<int:pk>/progress/": api.Progress,
    "assignments/<int:pk>/close/": api.Close,
    "assignments/<int:pk>/agreement/": api.Agreement,
    "assignments/<int:pk>/adopt/": api.Adopt,
    "assignments/<int:pk>/layers/": layer_api.Layers,
    "assigned-slides/<int:pk>/": api.OneAssignedSlide,
    "assigned-slides/<int:pk>/patches/": api.Patches,
    "assigned-slides/<int:pk>/outlines/": api.Outlines,
    "layers/<int:pk>/": layer_api.OneLayer,
    "layers/<int:pk>/tiles/<int:level>/<int:column>/<int:row>/": layer_api.LayerTile,
    "layers/<int:pk>/shapes/": layer_api.LayerShapes,
    "layers/<int:pk>/shapes/<uuid:blind_id>/": layer_api.LayerShape,
    "layers/<int:pk>/shapes/<uuid:blind_id>/history/": layer_api.LayerHistory,
}

PAGES = [
    path("projects/<int:pk>/assignments/", assignments.assignments, name="assignments"),
    path("assignments/<int:pk>/", assignments.one_assignment, name="assignment"),
    path("layers/<int:pk>/", assignments.blind_viewer, name="layer"),
    path("assigned-slides/<int:pk>/", assignments.differences, name="differences"),
]
