from django.urls import path

from coverslip_ops.case_pages import api, side_by_side, views

urlpatterns = [
    path("cases/<int:pk>/", views.case_page, name="case"),
    path("cases/<int:pk>/report/", views.case_report, name="case-report"),
    path("slides/<int:pk>/beside/", side_by_side.choose_other, name="choose-beside"),
    path("slides/<int:pk>/beside/<int:other>/", side_by_side.side_by_side, name="side-by-side"),
    path("api/cases/<int:pk>/details/", api.CaseDetails.as_view()),
    path("api/slides/<int:pk>/matches/<int:other>/", api.Match.as_view()),
    path("api/slides/<int:pk>/label-image/", api.LabelImage.as_view()),
]
