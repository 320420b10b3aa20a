from django.urls import path

from coverslip.slides.crops import Crop
from coverslip_site.pages import review, rounds
from training import api as training
from training import crossvalidation_api
from training.review import api as review_api

API = {
    "projects/<int:pk>/readiness/": training.Readiness,
    "projects/<int:pk>/rounds/": training.Rounds,
    "projects/<int:pk>/proposed-test-cases/": training.ProposedTestCases,
    "slides/<int:pk>/predictions/": training.SlidePredictions,
    "rounds/<int:pk>/": training.OneRound,
    "projects/<int:pk>/cross-validations/": crossvalidation_api.CrossValidations,
    "cross-validations/<int:pk>/": crossvalidation_api.OneCrossValidation,
    "versions/<int:pk>/promote/": training.Promote,
    "versions/<int:pk>/predict/": training.OutsidePredictions,
    "versions/<int:pk>/mistakes/<int:index>/": training.MistakePicture,
    "projects/<int:pk>/spots/take/": review_api.TakeSpots,
    "projects/<int:pk>/spots/answer/": review_api.AnswerSpots,
    "projects/<int:pk>/worklist/": review_api.Worklist,
    "slides/<int:pk>/crop/": Crop,
}

PAGES = [
    path("projects/<int:pk>/review/", review.review, name="review"),
    path("projects/<int:pk>/worklist/", review.screening, name="worklist"),
    path("projects/<int:pk>/rounds/", rounds.rounds, name="rounds"),
    path("rounds/<int:pk>/", rounds.one_round, name="round"),
    path("cross-validations/<int:pk>/", rounds.cross_validation, name="cross-validation"),
]
