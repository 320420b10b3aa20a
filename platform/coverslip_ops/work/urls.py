from django.urls import path

from coverslip_ops.work import api, views

urlpatterns = [
    path("work/next/", views.go_to_next, name="next-work"),
    path("projects/<int:pk>/give-slides/", views.give_slides, name="give-slides"),
    path("api/work/", api.OwnWork.as_view()),
    path("api/projects/<int:pk>/tasks/plan/", api.TaskPlan.as_view()),
]
