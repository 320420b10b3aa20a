import json
import random
from collections import Counter

import pytest
from click.testing import CliRunner

from annotations.labels.answers import label_slide
from coverslip.projects.cases import set_splits
from coverslip.projects.lifecycle import update_project
from coverslip.slides.prediction_exposure import record_exposure
from coverslip_site.cli import training as commands
from studies.design.cases import add_sample
from studies.design.drafts import create_study
from tests.support.helpers import add_slide, picture, train
from tests.support.training.cohorts import diagnosed, kinds, outlined, thirty_cases
from training.review.selection import reviewable_slides
from training.rounds.lifecycle import start_round
from training.splits.reservation import Candidate, Contact, choose_test_cases, propose_test_cases


@pytest.fixture
def cohort(project, cast):
    thirty_cases(project, cast.annotator)


def proposed(project):
    return project.cases.filter(pk__in=propose_test_cases(project))


def in_test(project):
    return project.cases.filter(split="test")


@pytest.mark.long
def test_the_first_round_reserves_the_proposed_fifth_which_a_study_can_use(project, cast, cohort):
    shown = set(proposed(project))
    assert kinds(shown) == {"positive": 3, "negative": 3}
    assert Counter(case.lab for case in shown) == {"A": 2, "B": 2, "C": 2}
    assert not project.cases.exclude(split="").exists()

    version = train(project)
    assert (set(in_test(project)), version.round.reserved) == (shown, 6)
    assert not version.seen_cases & {case.pk for case in shown}
    study = create_study(project=project, name="Panel", by=cast.admin, design="panel")
    add_sample(study=study, count=6, by=cast.admin, split="test")
    assert train(project).round.reserved == 0


@pytest.mark.parametrize("seed", range(20))
def test_labels_and_laboratories_are_balanced_whatever_the_files_are(seed):
    order = random.Random(seed)
    sizes = {("positive", "A"): 20, ("positive", "B"): 5, ("negative", "A"): 10, ("negative", "B"): 40}
    groups = [group for group, size in sizes.items() for _ in range(size)]
    cases = [Candidate(pk, "", *group, Contact.NONE, False, str(order.random())) for pk, group in enumerate(groups)]
    chosen = Counter(groups[pk] for pk in choose_test_cases(cases, cases, lambda case_id: True))
    assert chosen == {group: size // 5 for group, size in sizes.items()}


def test_nothing_is_reserved_under_fifteen_judged_cases(project):
    for number in range(14):
        diagnosed(project, f"negative {number}", "negative")
    unjudged = [add_slide(project, f"new {number}", picture(64, 64)) for number in range(6)]
    assert not proposed(project)
    label_slide(slide=unjudged[0], answer="positive", by=None)
    assert len(proposed(project)) == 3
    assert not set(proposed(project)) & {slide.case for slide in unjudged[1:]}


def test_splits_that_were_given_are_kept_and_an_own_test_set_is_not_filled_up(project, cast, cohort):
    given = list(proposed(project).values_list("pk", flat=True))
    set_splits(project=project, cases=given, split="train", by=cast.admin)
    assert len(proposed(project)) == 4
    assert not proposed(project).filter(pk__in=given)
    own = diagnosed(project, "own", "negative", split="test")
    train(project)
    assert list(in_test(project)) == [own.case]


def test_cases_taken_out_of_test_stay_out_until_the_admin_asks_again(project, cast, cohort):
    train(project)
    set_splits(project=project, cases=[case.pk for case in in_test(project)], split="", by=cast.admin)
    assert not proposed(project)
    update_project(project=project, by=cast.admin, reserves_test_cases=True)
    assert len(proposed(project)) == 6


def test_trying_out_a_test_case_of_ones_own_does_not_end_reserving(project, cast, cohort, signed_in):
    def warns():
        return b"Rounds reserve no test cases" in signed_in(cast.admin).get(f"/projects/{project.pk}/rounds/").content

    tried = [project.cases.first().pk]
    set_splits(project=project, cases=tried, split="test", by=cast.admin)
    assert (list(proposed(project)), warns()) == ([], True)
    set_splits(project=project, cases=tried, split="", by=cast.admin)
    assert (len(proposed(project)), warns()) == (6, False)


@pytest.mark.long
def test_later_cases_give_their_fifth_too_but_no_correction_is_taken_away(project, cast, cohort):
    train(project)
    first = set(in_test(project))
    corrected = [outlined(project, cast.annotator, f"corrected {number}") for number in range(5)]
    record_exposure(cast.annotator, [slide.pk for slide in corrected])
    for number in range(10):
        diagnosed(project, f"later {number}", "negative")
    assert reviewable_slides(project.slides.filter(name__startswith="later")).count() == 6
    train(project)
    added = kinds(set(in_test(project)) - first)
    assert added == {"later": 2, "positive": 1}


def test_cases_whose_prediction_nobody_has_seen_come_first(project, cast):
    slides = [diagnosed(project, f"negative {number}", "negative") for number in range(15)]
    record_exposure(cast.admin, [slide.pk for slide in slides[3:]])
    assert set(proposed(project)) == {slide.case for slide in slides[:3]}


@pytest.mark.parametrize(("drawn_on", "taken"), [(6, 0), (7, 1), (15, 3)])
def test_outlined_cases_are_taken_only_where_enough_remain(project, cast, drawn_on, taken):
    for number in range(drawn_on):
        outlined(project, cast.annotator, f"outlined {number}")
    for number in range(15):
        diagnosed(project, f"negative {number}", "negative")
    assert kinds(proposed(project)) == Counter(negative=3, outlined=taken)


def test_no_case_is_proposed_that_a_round_is_training_on(project, cast, cohort):
    update_project(project=project, by=cast.admin, reserves_test_cases=False)
    started = start_round(project=project, by=None)
    update_project(project=project, by=cast.admin, reserves_test_cases=True)
    assert kinds(proposed(project)) == {"positive": 3}
    assert not set(propose_test_cases(project)) & {entry.case_id for entry in started.snapshot.slides}


def test_the_pages_and_the_api_show_the_proposal_and_store_only_what_was_shown(project, cast, cohort, signed_in):
    client, address = signed_in(cast.admin), f"/api/projects/{project.pk}/proposed-test-cases/"
    assert "6 cases as test cases" in client.get(f"/projects/{project.pk}/rounds/").text
    assert client.get(f"/projects/{project.pk}/cases/").text.count("Proposed as test") == 6
    assert "See and reserve the 6 proposed cases" in client.get(f"/projects/{project.pk}/studies/").text
    assert client.get(f"/api/projects/{project.pk}/readiness/").json()["test_cases"] == 6
    shown = [case["id"] for case in client.get(address).json()["results"]]

    assert client.post(address, {"cases": shown[1:]}).status_code == 400
    assert not in_test(project)
    assert client.post(address, {"cases": shown}).status_code == 204
    assert {case.pk for case in in_test(project)} == set(shown)


@pytest.mark.long
def test_the_command_says_what_it_reserves_and_can_be_told_not_to(project, cohort, monkeypatch):
    monkeypatch.setattr("coverslip_site.cli.base.interrupt_on_signals", lambda: None)

    def run(*options):
        result = CliRunner().invoke(commands.train, [project.name, "--json", *options], catch_exceptions=False)
        return json.loads(result.stdout), result.stderr

    assert run("--dry-run")[0]["test_cases"] == [case.name for case in proposed(project)]
    assert not project.rounds.exists()
    result, said = run()
    assert (result["reserved"], "Reserved 6 cases as test cases" in said, result["learnt"] in said) == (6, True, True)
    for number in range(10):
        diagnosed(project, f"later {number}", "negative")
    assert run("--no-reserve-test-cases")[0]["reserved"] == 0
