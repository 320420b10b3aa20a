import pytest

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from coverslip_site.cli import training as commands
from tests.support.helpers import add_slide, annotated_slide, draw, picture, work
from tests.support.studies import opened
from training.evaluation.cross_validation import _pooled_dataset, start_cross_validation
from training.methods.folds import Design, make_folds
from training.methods.registry import get_method
from training.rounds.snapshots import take_snapshot


@pytest.fixture
def two_labs(project, cast):
    """The stain of Mainz is so pale that the model finds nothing there."""
    for number, lab in enumerate(["Essen", "ESSEN", ""]):
        annotated_slide(project, cast.annotator, f"dark {number}", lab=lab, dark=[(100, 100, 160 + number, 130)])
    pale = add_slide(project, "pale", picture(400, 300), lab="Mainz")
    draw(pale, cast.annotator, "tinea", (10, 10, 60, 60))
    draw(pale, cast.annotator, None, (0, 0, 400, 300))
    annotated_slide(project, cast.annotator, "test", "test", lab="Salzburg", dark=[(50, 50, 90, 90)])
    return project


def test_no_fold_learns_from_its_own_laboratory_or_from_a_case_without_one(two_labs):
    part = get_method("darkness").parts[0]
    data = _pooled_dataset(part, take_snapshot(two_labs), two_labs)
    labs = {}
    for fold in make_folds(part, data, Design(by_lab=True), seed=0):
        labs[fold.lab] = [[example.lab for example in side] for side in (fold.data.train, fold.data.validation)]
    assert labs == {"Essen": [["Mainz"], ["Essen", "ESSEN"]], "Mainz": [["Essen", "ESSEN"], ["Mainz"]]}


def test_each_laboratory_gets_its_own_figure_in_the_api_and_on_the_page(two_labs, cast, signed_in):
    client = signed_in(cast.admin)
    url = f"/api/projects/{two_labs.pk}/cross-validations/"
    pk = client.post(url, {"method": "darkness", "by_lab": True, "repeats": 2}).json()["id"]
    work()
    answer = client.get(f"/api/cross-validations/{pk}/").json()
    figures = {metric["key"]: metric["value"] for metric in answer["evaluation"]["metrics"]}
    assert figures["dice at Essen"]["estimate"] > 0.9
    assert (figures["dice at Essen"]["n"], figures["dice at Mainz"]["estimate"], figures["dice"]["n"]) == (2, 0, 3)
    page = client.get(f"/cross-validations/{pk}/").text
    assert "3 cases from 2 laboratories, each laboratory left out in turn, with 2 seeds." in page
    assert "Mainz was left out" in page
    assert "1 case without a laboratory" in page


def test_the_command_prints_each_laboratory(two_labs, capsys):
    commands.cross_validate.main([two_labs.name, "--method", "darkness", "--by-lab"], standalone_mode=False)
    assert "dice at Mainz: 0.000 on 1 held-out case" in capsys.readouterr().out


def test_a_blind_reader_gets_no_figure_of_a_small_laboratory(two_labs, cast, signed_in):
    tried = start_cross_validation(project=two_labs, by=None, method="darkness", by_lab=True)
    wait_for(tried.job)
    opened(two_labs, [two_labs.slides.get(name="pale.png")], [cast.annotator, "B"], version=None)
    page = signed_in(cast.annotator).get(f"/cross-validations/{tried.pk}/").text
    assert "held-out cases" in page
    assert "Mainz" not in page


@pytest.mark.parametrize(("labs", "named"), [(["Essen", "essen", ""], "only Essen"), (["", ""], "none")])
def test_fewer_than_two_laboratories_are_refused(project, cast, labs, named):
    for number, lab in enumerate(labs):
        annotated_slide(project, cast.annotator, f"slide {number}", lab=lab, dark=[(100, 100, 160 + number, 130)])
    with pytest.raises(CoverslipError, match=f"takes at least two, .* name {named}\\."):
        start_cross_validation(project=project, by=None, method="darkness", by_lab=True)
    assert not project.cross_validations.exists()


def test_a_number_of_folds_is_not_passed_over():
    with pytest.raises(CoverslipError, match="Give no number of folds"):
        Design(folds=3, by_lab=True)
