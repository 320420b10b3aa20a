"""A project without a target learns all its classes and calls no slide, until a class is made a target."""

import pytest

from coverslip.errors import CoverslipError
from coverslip.jobs.claiming import claim
from coverslip.jobs.models import Job
from coverslip.jobs.runner import Run
from coverslip.projects.classes import add_class, update_class
from coverslip.projects.lifecycle import create_project
from coverslip_ops.catalog.corrections import changing_classes
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import train, work
from training.methods.calls.rule import NOT_ASKED, UNDETERMINED
from training.predictions.serializers import PredictionSerializer
from training.rounds.lifecycle import start_round


def set_target(project, name, is_target):
    with changing_classes(project):
        update_class(shape_class=project.classes.get(name=name), by=None, is_target=is_target)
    project.refresh_from_db()


@pytest.mark.parametrize("template", ["tissue-regions", "cells", "image-labels"])
def test_a_general_template_needs_her_own_classes(home, template):
    with pytest.raises(CoverslipError, match="Name your classes"):
        create_project(name="Mine", template=template, by=None)


def test_every_class_is_learnt_and_none_is_a_target(home):
    project = regions_project()
    add_class(project=project, by=None, name="keratin", colour="#123456")
    assert [each.name for each in project.classes.learnt()] == ["epidermis", "dermis", "keratin"]
    assert (project.makes_calls, project.question, project.classes.filter(is_target=True).count()) == (False, "", 0)


def test_a_target_at_the_start_asks_for_a_call(home):
    project = cells_project(targets=["mitosis"])
    assert (project.question, project.answers) == ("Is there mitosis on this slide?", ["positive", "negative"])


def test_regions_are_mapped_and_no_slide_is_called(cast):
    project = regions_project(cast.admin)
    layered_slide(project, "taught", cast.admin, split="train")
    new = layered_slide(project, "new", split="train")
    version = train(project, "")
    work()
    prediction = new.predictions.get()
    assert (version.promoted, prediction.call) == (True, NOT_ASKED)
    assert version.map_ids == version.region_ids == [each.pk for each in project.classes.all()]
    assert {each.shape_class.name for each in prediction.findings.all()} == {"epidermis", "dermis"}


def test_the_legend_is_not_offered_a_class_of_which_nothing_was_drawn(cast):
    project = regions_project(cast.admin)
    drawn_ids = [shape_class.pk for shape_class in project.classes.all()]
    add_class(project=project, by=None, name="adnexa", colour="#123456")
    slide = layered_slide(project, "taught", cast.admin, split="train")
    version = train(project, "")
    work()
    assert len(version.map_ids) == 3
    assert PredictionSerializer(slide.predictions.get()).data["class_ids"] == drawn_ids


def test_a_quick_round_comes_into_use_before_the_other_slides_are_mapped(cast):
    project = regions_project(cast.admin)
    layered_slide(project, "taught", cast.admin, split="train")
    new = layered_slide(project, "new")
    start_round(project=project, by=None, preset="quick")
    while not project.versions.filter(promoted=True).exists():
        Run(claim(Job.objects.all())).execute()
    assert not new.predictions.exists()
    work()
    assert new.predictions.get().call == NOT_ASKED


def test_the_call_comes_with_the_first_target_and_goes_with_the_last(cast):
    project = cells_project(cast.admin)
    slide_of_cells(project, "taught", cast.admin, split="train")
    new = slide_of_cells(project, "new", split="train")
    train(project, "")
    work()
    assert new.predictions.get().counts == {"lymphocyte": 3, "mitosis": 1}

    set_target(project, "mitosis", True)
    assert (project.question, new.predictions.get().call) == ("Is there mitosis on this slide?", UNDETERMINED)
    set_target(project, "mitosis", False)
    assert (project.question, project.answers, new.predictions.get().call) == ("", [], NOT_ASKED)


def test_a_method_that_needs_a_target_says_so(cast):
    project = regions_project(cast.admin, method="darkness")
    layered_slide(project, "taught", cast.admin, split="train")
    with pytest.raises(CoverslipError, match="needs a target"):
        train(project, "")
