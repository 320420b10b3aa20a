"""A study's own Votes and Key, analysed again, give the study's own report."""

import csv
import io
import json
import zipfile
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from coverslip.errors import CoverslipError
from studies.design.models import Study
from studies.design.stages import close_study
from studies.reading.voting import hand_in
from studies.reports.analysis_options import AnalysisOptions
from studies.reports.report import Report
from studies.reports.study_data import study_results
from studies.reports.vote_table_analysis import build_report
from tests.support.helpers import work
from tests.support.studies import labelled_slides, opened, reading_of, trained, vote

LABELS = "ppppppnnnnnn"
VOTES = {"Zoë; =B": "pppppnnnnnp?", "Ann": "ppppnpnnnpnn", "Model": "ppnnppnnpnn-"}
GRADES = {"p": "severe", "n": "None", "m": "mild", "d": "debris", "?": "not classifiable", "-": "-"}
GRADED_VOTES = {"Zoë; =B": "ppmmpdnnmn?n", "Ann": "pmmppdnmnnnn", "Model": "mpmpmpnndnm-"}
GRADED = {"scale": "ordinal", "answers": ["None", "mild", "severe", "debris"], "unordered": ["debris"]}
COLUMNS_OF_0_1_0 = {
    "votes": ["case", "reader", "answer", "seconds", "patient", "group"],
    "key": ["case", "patient", "slide", "x", "y", "lab", "truth", "model", "model_answer", "score", "seen_by_model"],
}


@pytest.fixture
def slides(project, cast):
    """The model is right on all twelve, with scores far below 0.5."""
    slides = labelled_slides(project, LABELS)
    trained(project, cast.annotator)
    return slides


@pytest.fixture
def download(admin, tmp_path):
    def save(study, name, query="", old=False):
        text = admin.get(f"/api/studies/{study.pk}/{name}/{query}").content.decode()
        path = tmp_path / f"{name}{query.partition('=')[2]}.csv"
        path.write_text(text, newline="")
        if old:
            with path.open("w", newline="", encoding="utf-8-sig") as file:
                writer = csv.DictWriter(file, COLUMNS_OF_0_1_0[name], extrasaction="ignore")
                writer.writeheader()
                writer.writerows(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
        return str(path)

    return save


def closed(study):
    while Study.objects.get(pk=study.pk).stage != "closed":
        close_study(study=study, by=None)
    return study


def plain(project, slides, readers=VOTES, **settings):
    study = opened(project, slides, readers, **settings)
    for name, answers in VOTES.items():
        vote(study, name, answers)
    return study


def by_truth(project, slides):
    readers = ["Zoë; =B", ("Model", "beginner"), "Ann", "Absent"]
    choices = {"margin_points": 12.5, "prevalence_percent": 20, "endpoint": "sensitivity", "consensus": "dawid-skene"}
    return plain(project, slides, readers, reference="truth", **choices)


def with_labels_as_an_expert(project, slides):
    return plain(project, slides, reference="opinion")


def with_an_untidy_model(project, slides):
    """It has seen one case and cannot judge another. Patients repeat, and nobody read the last case."""
    study = opened(project, slides, VOTES, reference="truth")
    first, second, third, *_ = study.items.all()
    study.items.filter(pk=first.pk).update(seen=True)
    study.items.filter(pk=second.pk).update(model_answer="not classifiable", model_score=None)
    study.items.filter(pk__gt=third.pk, pk__lt=third.pk + 4).update(patient=third.patient)
    vote(study, "Ann", "n" * 11 + "-")
    for name, answers in VOTES.items():
        vote(study, name, answers[:-1] + "-")
    return study


def graded(project, slides, positive="mild"):
    study = opened(project, slides, VOTES, reference="truth")
    Study.objects.filter(pk=study.pk).update(positive=positive, **GRADED)
    for label, grade in (("positive", "severe"), ("negative", "None")):
        study.items.filter(truth=label).update(truth=grade, model_answer=grade)
    for name, answers in GRADED_VOTES.items():
        vote(study, name, [GRADES[letter] for letter in answers])
    return study


def graded_without_a_positive_answer(project, slides):
    return graded(project, slides, positive="")


def of_its_own_findings(project, slides):
    study = plain(project, slides)
    Study.objects.filter(pk=study.pk).update(unit="findings")
    return study


def without_model_and_labels(project, slides):
    study = plain(project, slides, version=None)
    study.items.update(truth="")
    return study


def adjudicated_with_a_second_arm(project, slides):
    experts = list(VOTES)[:2]
    study = opened(project, slides, [*experts, ("Judge", "adjudicator")], second_arm=True, washout_days=0)
    for name in experts:
        vote(study, name, VOTES[name])
        hand_in(reading=reading_of(study, name))
    vote(study, "Ann", LABELS, "assisted")
    vote(study, "Zoë; =B", "pppppp?n----", "assisted")
    close_study(study=study, by=None)
    vote(study, "Judge", "----pp---n?-", "adjudication")
    return study


DESIGNS = [
    plain,
    by_truth,
    with_labels_as_an_expert,
    with_an_untidy_model,
    graded,
    graded_without_a_positive_answer,
    of_its_own_findings,
    without_model_and_labels,
    adjudicated_with_a_second_arm,
]


def test_votes_and_key_give_every_figure_and_sentence_of_the_report(project, slides, download):
    for design in DESIGNS:
        study = closed(design(project, slides))
        key = download(study, "key")
        again = build_report(AnalysisOptions(votes=download(study, "votes"), truth=key, scores=key))
        own = study_results(Study.objects.get(pk=study.pk))
        assert again.results.as_json() == own.as_json(), design.__name__
        assert Report(own).fragment() in again.fragment(), design.__name__
        assert again.notes == [], design.__name__
    assert own.assistance
    assert own.consensus.adjudicated == 3


def test_the_files_of_0_1_0_give_every_figure_once_the_design_is_stated(project, slides, download):
    stated = {
        plain: {"reference": "consensus"},
        with_labels_as_an_expert: {"flagged": "First opinion"},
        with_an_untidy_model: {},
        graded: {"scale": "ordinal", "order": "None,mild,severe,debris", "unordered": "debris", "positive": "mild"},
        without_model_and_labels: {},
        adjudicated_with_a_second_arm: {"reference": "consensus"},
    }
    for design, options in stated.items():
        study = closed(design(project, slides))
        if study.second_arm:
            options["assisted"] = download(study, "votes", "?arm=assisted", old=True)
            options["adjudications"] = download(study, "votes", "?arm=adjudication", old=True)
        key = download(study, "key", old=True)
        votes = download(study, "votes", old=True)
        again = build_report(AnalysisOptions(votes=votes, truth=key, scores=key, **options))
        own = study_results(Study.objects.get(pk=study.pk))
        assert unordered(again.results.as_json()) == unordered(own.as_json()), design.__name__
        assert "does not hold its study's design" in again.notes[0]


def unordered(value):
    """Those files hold neither the order of the readers nor the reason for a flag."""
    if isinstance(value, dict):
        pair = {"pair": sorted([value["a"], value["b"]])} if "a" in value else {}
        skipped = ("a", "b", "flag")
        return pair | {key: unordered(item) for key, item in value.items() if key not in skipped}
    if isinstance(value, list):
        return sorted(map(unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return round(value, 9) + 0.0 if isinstance(value, float) else value


def test_one_key_can_be_uploaded_as_truth_and_scores_and_options_go_before_it(project, slides, admin, download):
    study = closed(by_truth(project, slides))
    files = {}
    for field, name in {"votes": "votes", "truth": "key", "scores": "key"}.items():
        files[field] = SimpleUploadedFile(f"{name}.csv", admin.get(f"/api/studies/{study.pk}/{name}/").content)
    job = admin.post(f"/api/projects/{project.pk}/vote-tables/", files).json()
    work()
    archive = zipfile.ZipFile(io.BytesIO(admin.get(f"/api/jobs/{job['id']}/download/").getvalue()))
    results = json.loads(archive.read("results.json"))
    assert results["models"] == admin.get(f"/api/studies/{study.pk}/results/").json()["models"]
    assert results["models"][0]["against"]["truth"]["accuracy"]["hits"] == 12

    key = download(study, "key")
    options = AnalysisOptions(votes=download(study, "votes"), truth=key, margin=0.3, positive="negative")
    changed = build_report(options).results.study
    assert (changed.margin, changed.question.positive, changed.endpoint) == (0.3, "negative", "sensitivity")
    Path(key).write_text(Path(key).read_text().replace("margin", "question"))
    with pytest.raises(CoverslipError, match=r"key\.csv, line 2: the design was changed"):
        build_report(options)
