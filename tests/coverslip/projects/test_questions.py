from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from coverslip.projects.classes import add_class, delete_class, update_class
from coverslip.projects.lifecycle import create_project, update_project

# Template, classes, a question that was typed, the class that is renamed to "mould", and the question afterwards.
RENAMINGS = pytest.mark.parametrize(
    ("template", "classes", "typed", "renamed", "expected"),
    [
        ("nail-histology", (), "", "tinea", "Is there mould on this slide?"),
        ("nail-histology", (), "", "serum", "Is there tinea on this slide?"),
        ("nail-histology", ("yeast", "hypha"), "", "yeast", "Is there mould or hypha on this slide?"),
        (
            "nail-histology",
            ("yeast", "hypha"),
            "Is there yeast on this slide?",
            "yeast",
            "Is there yeast on this slide?",
        ),
        ("nail-histology", (), "Any tinea here?", "tinea", "Any tinea here?"),
        ("fungal-screening", (), "", "fungus", "Is there mould on this slide?"),
        ("malaria-film", (), "", "ring", "Are there parasites in this field?"),
    ],
)


def made(template, classes, typed):
    project = create_project(name="P", template=template, by=None, classes=classes)
    return update_project(project=project, by=None, question=typed or project.question)


def question_of(project):
    project.refresh_from_db()
    return project.question


@RENAMINGS
def test_a_generated_question_follows_a_new_name(home, template, classes, typed, renamed, expected):
    project = made(template, classes, typed)
    update_class(shape_class=project.classes.get(name=renamed), by=None, name="mould")
    assert question_of(project) == expected


@RENAMINGS
def test_upgrading_renews_a_generated_question(home, template, classes, typed, renamed, expected):
    project = made(template, classes, typed)
    project.classes.filter(name=renamed).update(name="mould")
    migration = import_module("coverslip.projects.migrations.0010_questions")
    migration.renew_questions(apps, SimpleNamespace(connection=connection))
    assert question_of(project) == expected


def test_it_follows_targets_that_come_and_go(project):
    yeast = add_class(project=project, by=None, name="yeast", colour="#112233", is_target=True)
    assert question_of(project) == "Is there tinea or yeast on this slide?"
    update_class(shape_class=project.classes.get(name="serum"), by=None, is_target=True)
    delete_class(shape_class=yeast, by=None)
    assert question_of(project) == "Is there tinea or serum on this slide?"
