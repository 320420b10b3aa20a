"""Starting a project from what she wants to get, through the API and the command."""

import pytest

from coverslip.accounts.models import User
from coverslip.projects.class_lists import split_class_names
from coverslip.projects.models import Project
from coverslip_site.cli.projects import create_project


@pytest.fixture
def create(home, signed_in):
    client = signed_in(User.objects.create_superuser("lead"))
    return lambda **fields: client.post("/api/projects/", {"name": "Mine", "targets": ""} | fields)


@pytest.mark.parametrize(
    "typed",
    [
        "epidermis,stratum corneum,2+",
        " epidermis ;  stratum   corneum;2+; ",
        "epidermis\r\n\r\nstratum\N{NO-BREAK SPACE}corneum,\r\n2+\r\n",
        "1. epidermis\n2) stratum corneum\n3. 2+",
        "- epidermis\n•stratum corneum\n* 2+",
        'epidermis\t"stratum corneum"\t“2+”',
        "epidermis, stratum corneum, and 2+",
    ],
)
def test_classes_are_read_as_people_type_them(typed):
    assert split_class_names(typed) == ["epidermis", "stratum corneum", "2+"]


def test_names_that_only_look_like_a_list_stay_whole():
    names = ["blood and fibrin", "Candida spp.", "1.5 mm", "Bowen's", "-ve"]
    assert split_class_names("\n".join(names)) == names


@pytest.mark.parametrize(
    ("template", "classes", "targets", "answers", "question"),
    [
        ("tissue-regions", "tumour\r\nstroma", "", [], ""),
        ("cells", "mitosis, lymphocyte", " Mitosis", ["positive", "negative"], "Is there mitosis on this slide?"),
        ("image-labels", "naevus\nmelanoma", "", ["naevus", "melanoma"], "What does this image show?"),
        ("image-labels", "mite, Negative", "", ["mite", "negative"], "What does this image show?"),
        ("image-labels", "negative, positive", "", ["positive", "negative"], "What does this image show?"),
    ],
)
def test_a_project_asks_only_what_she_has_asked_for(create, template, classes, targets, answers, question):
    made = create(template=template, classes=classes, targets=targets).json()
    assert (made["answers"], made["question"]) == (answers, question)
    assert Project.objects.get().classes.learnt().exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"template": "cells", "classes": " ,\n"}, "Name your classes"),
        ({"template": "cells", "classes": "a", "targets": "b"}, "'b' is not among the classes: a"),
        ({"template": "tissue-regions", "classes": "tumour, Background"}, "Leave it out"),
        ({"template": "image-labels", "classes": "naevus"}, "two or more"),
        ({"template": "image-labels", "classes": "a, b", "targets": "a"}, "every class is a label"),
    ],
)
def test_a_refusal_says_why_and_leaves_no_project(create, fields, message):
    response = create(**fields)
    assert (response.status_code, Project.objects.count()) == (400, 0)
    assert message in response.json()["detail"]


def test_the_command_asks_for_a_call_only_with_targets(home):
    for name, options in (("Plain", []), ("Called", ["--targets", "mitosis"])):
        create_project([name, "--template", "cells", "--classes", "mitosis; mite", *options], standalone_mode=False)
    assert {project.name: project.makes_calls for project in Project.objects.all()} == {"Plain": False, "Called": True}
