from django.urls import path

from coverslip_site.pages import rounds
from training import api as training

API = {
    "projects/<int:pk>/readiness/": training.Readiness,
    "projects/<int:pk>/rounds/": training.Rounds,
    "slides/<int:pk>/predictions/": training.SlidePredictions,
    "rounds/<int:pk>/": training.OneRound,
    "versions/<int:pk>/promote/": training.Promote,
    "versions/<int:pk>/predict/": training.OutsidePredictions,
    "versions/<int:pk>/mistakes/<int:index>/": training.MistakePicture,
}

PAGES = [
    path("projects/<int:pk>/rounds/", rounds.rounds, name="rounds"),
    path("rounds/<int:pk>/", rounds.one_round, name="round"),
]
