"""Where slides have no labels, splits and folds go by the classes that are drawn."""

from collections import Counter

import pytest

from coverslip.errors import CoverslipError
from coverslip.jobs.waiting import wait_for
from tests.support.general import layered_slide, regions_project
from tests.support.helpers import add_slide, draw, picture
from training.evaluation.cross_validation import start_cross_validation
from training.rounds.snapshots import take_snapshot
from training.splits.reservation import propose_test_cases


def cases(project, by, kind, count, classes):
    for number in range(count):
        slide = add_slide(project, f"{kind} {number}", picture(64 + len(kind), 64 + number))
        for name in classes:
            draw(slide, by, name, (10, 10, 30, 30))


def kinds(project, case_ids):
    return Counter(case.name.split()[0] for case in project.cases.filter(pk__in=case_ids))


def validation(project):
    return kinds(project, [entry.case_id for entry in take_snapshot(project).slides_in("validation")])


def test_validation_gets_a_rare_class_that_three_cases_have(cast):
    project = regions_project(cast.admin)
    cases(project, cast.admin, "common", 6, ["dermis"])
    cases(project, cast.admin, "rare", 3, ["dermis", "epidermis"])
    assert validation(project)["rare"] == 1


def test_the_only_case_of_a_class_stays_in_training_after_another_has_become_a_target(cast):
    project = regions_project(cast.admin, targets=["dermis"])
    cases(project, cast.admin, "common", 5, ["dermis"])
    cases(project, cast.admin, "rare", 1, ["dermis", "epidermis"])
    assert not validation(project)["rare"]


@pytest.mark.long
def test_test_cases_are_a_fifth_of_each_kind(cast):
    project = regions_project(cast.admin)
    for name in ("keratin", "fat"):
        project.classes.create(name=name, colour="#123456", is_learnt=True)
    for name in ("dermis", "epidermis", "keratin", "fat"):
        cases(project, cast.admin, name, 5, {"dermis", name})
    assert kinds(project, propose_test_cases(project)) == {"dermis": 1, "epidermis": 1, "keratin": 1, "fat": 1}


def test_cross_validation_needs_no_call(cast):
    project = regions_project(cast.admin)
    for name in ("first", "second"):
        layered_slide(project, name, cast.admin)
    result = wait_for(start_cross_validation(project=project, by=None, folds=2).job).result
    assert (result["metrics"]["dice"]["estimate"], result["metrics"]["dice"]["n"]) == (1, 2)
    with pytest.raises(CoverslipError, match="needs a target"):
        start_cross_validation(project=project, by=None, method="darkness", folds=2)
