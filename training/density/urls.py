from django.urls import path

from training.density import api

urlpatterns = [
    path("api/slides/<int:pk>/density/", api.DensityMap.as_view()),
    path("api/slides/<int:pk>/density/classes/", api.DensityClasses.as_view()),
    path("api/slides/<int:pk>/hot-spot/", api.HotSpot.as_view()),
]
