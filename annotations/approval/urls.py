from django.urls import path

from annotations.approval import api, views

urlpatterns = [
    path("projects/<int:pk>/approvals/", views.approvals, name="approvals"),
    path("projects/<int:pk>/approvals/next/", views.next_to_approve, name="next-to-approve"),
    path("api/projects/<int:pk>/approvals/", api.Approvals.as_view()),
    path("api/slides/<int:pk>/feedback/", api.SlideFeedback.as_view()),
]
