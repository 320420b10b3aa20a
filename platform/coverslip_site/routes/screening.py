from django.urls import path

from coverslip_site.pages import review
from training import screening_api

API = {
    "projects/<int:pk>/case-calls/": screening_api.CaseCalls,
    "projects/<int:pk>/screening/": screening_api.Screening,
}

PAGES = [path("projects/<int:pk>/saved-time/", review.saved_time, name="saved-time")]
