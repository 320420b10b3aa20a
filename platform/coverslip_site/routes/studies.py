from django.urls import path

from coverslip_site import study_downloads
from coverslip_site.pages import reading as reader_pages
from coverslip_site.pages import studies
from studies.api import designing, reading, results

CASE = "readings/<uuid:pk>/cases/<int:place>/"

API = {
    "projects/<int:pk>/studies/": designing.Studies,
    "studies/<int:pk>/": designing.OneStudy,
    "studies/<int:pk>/candidates/": designing.Candidates,
    "studies/<int:pk>/cases/": designing.Cases,
    "studies/<int:pk>/samples/": designing.Samples,
    "studies/<int:pk>/readers/": designing.Readers,
    "studies/<int:pk>/review/": designing.Review,
    "studies/<int:pk>/predict/": designing.Predict,
    "studies/<int:pk>/open/": designing.Open,
    "studies/<int:pk>/close/": designing.Close,
    "studies/<int:pk>/results/": results.Results,
    "studies/<int:pk>/votes/": results.Votes,
    "studies/<int:pk>/history/": results.History,
    "studies/<int:pk>/key/": results.CaseKey,
    "studies/<int:pk>/report/": study_downloads.ReportFile,
    "studies/<int:pk>/figures/<slug:figure>/": study_downloads.Figure,
    "study-cases/<int:pk>/": designing.OneCase,
    "study-readers/<int:pk>/": designing.OneReader,
    "study-readers/<int:pk>/link/": designing.Link,
    "readings/": reading.Readings,
    "readings/<uuid:pk>/": reading.OneReading,
    "readings/<uuid:pk>/hand-in/": reading.HandIn,
    CASE: reading.ShownCase,
    CASE + "picture/": reading.Picture,
    CASE + "tiles/<int:level>/<int:column>/<int:row>/": reading.Tile,
    CASE + "vote/": reading.CastVote,
}

PAGES = [
    path("projects/<int:pk>/studies/", studies.studies, name="studies"),
    path("studies/<int:pk>/", studies.one_study, name="study"),
    path("studies/<int:pk>/cases/", studies.study_cases, name="study-cases"),
    path("studies/<int:pk>/pick/", studies.pick_cases, name="study-pick"),
    path("read/<str:key>/", reader_pages.reader_link, name="reader-link"),
    path("readings/<uuid:pk>/", reader_pages.reading, name="reading"),
]
