from collections import Counter

import pytest

from studies.design.stages import close_study
from studies.reading.voting import hand_in
from studies.reports.study_data import study_results, to_stats_study
from tests.support.films import add_film, film_project
from tests.support.helpers import annotated_slide, draw, work

OBJECTS = ("ring",) * 4 + ("mid trophozoite",) * 2 + ("late schizont",) * 2 + ("debris",)


@pytest.fixture
def ask(cast, signed_in):
    def send(project, **body):
        answer = signed_in(cast.admin).post(f"/api/projects/{project.pk}/second-opinions/", body, "application/json")
        return project.studies.get() if answer.status_code == 201 else answer.json()["detail"]

    return send


@pytest.mark.long
def test_a_balanced_subset_opens_with_answers_from_folds_and_is_weighted_over_the_stages(cast, ask, signed_in):
    films = film_project(cast)
    for patient in (1, 2):
        add_film(films, patient, OBJECTS, by=cast.annotator, kind="point")
    study = ask(films, username="reader", count=8)
    assert "giving its own answers" in signed_in(cast.admin).get(f"/studies/{study.pk}/").content.decode()
    work()
    study.refresh_from_db()
    items = list(study.items.all())
    assert (study.stage, set(Counter(item.truth for item in items).values())) == ("open", {2})
    assert (study.scale, study.unordered) == ("ordinal", ["gametocyte", "white blood cell", "debris"])
    assert not any(item.seen for item in items)
    assert [item.model_answer for item in items] == [
        study.cross_validation.guesses[item.source]["answer"] for item in items
    ]

    reading = study.readers.get().readings.get()
    for item in items:
        answer = "late ring / early trophozoite" if item.truth == "ring" else item.truth
        reading.votes.create(item=item, answer=answer, seconds=1)
    hand_in(reading=reading)
    close_study(study=study, by=None)
    assert to_stats_study(study).models[0].name == "Out-of-fold model"
    assert study_results(study).models[0].cases == 8
    report = signed_in(cast.admin).get(f"/studies/{study.pk}/").content.decode()
    assert "without that patient" in report
    assert "eighted" in report


def test_with_one_patient_the_experts_are_compared_without_the_model(cast, ask):
    films = film_project(cast)
    assert "nothing to give a second opinion on" in ask(films, name="Second expert")
    assert not films.studies.exists()
    add_film(films, 1, OBJECTS, by=cast.annotator, kind="point")
    study = ask(films, name="Second expert")
    assert (study.stage, study.model, study.items.count()) == ("open", "", len(OBJECTS))


def test_where_no_model_classifies_objects_nothing_is_trained(project, cast, ask):
    for name in "ab":
        draw(annotated_slide(project, cast.annotator, name), cast.annotator, "serum", (10, 10, 40, 40))
    study = ask(project, name="Second expert")
    assert (study.stage, study.items.count(), project.cross_validations.exists()) == ("open", 4, False)
