"""No colour that Coverslip gives a class can be taken for that of the model's findings."""

import re
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from django.apps import apps
from django.db import connection
from django.template.loader import render_to_string
from PIL.ImageColor import getrgb
from skimage.color import deltaE_ciede2000, rgb2lab

from coverslip.projects.lifecycle import create_project, project_templates
from tests.support.helpers import ROOT

STYLES = (ROOT / "frontend/src/shared/slide/styles.ts").read_text()
MODEL_COLOUR = re.search(r'MODEL_COLOUR = "(#\w+)"', STYLES)[1]
LEAST_DIFFERENCE = 25  # in CIEDE2000; white is just beyond it


def difference_from_the_model(colour):
    return deltaE_ciede2000(*rgb2lab(np.array([getrgb(colour), getrgb(MODEL_COLOUR)], np.uint8)))


def test_templates_and_the_form_for_a_new_class_keep_away_from_the_models_colour(project):
    form = render_to_string("projects/_class_fields.html", {"project": project, "shape_class": None})
    colours = [re.search(r'name="colour" value="(#\w+)"', form)[1]]
    for template in project_templates().values():
        colours += [entry["colour"] for entry in template["classes"]]
        colours += template.get("more_colours", ())
    assert [colour for colour in colours if difference_from_the_model(colour) < LEAST_DIFFERENCE] == []


def test_the_upgrade_recolours_parasite_unless_somebody_chose_its_colour(project):
    films = [create_project(name=name, template="malaria-film", by=None) for name in ("new", "default", "chosen")]
    films[1].classes.filter(name="parasite").update(colour=MODEL_COLOUR)
    films[2].classes.filter(name="parasite").update(colour="#123456")
    project.classes.filter(name="tinea").update(colour=MODEL_COLOUR)
    migration = import_module("coverslip.projects.migrations.0009_parasite_colour")
    migration.recolour(apps, SimpleNamespace(connection=connection))
    new, default, chosen = (film.classes.get(name="parasite").colour for film in films)
    assert (default, chosen, project.classes.get(name="tinea").colour) == (new, "#123456", MODEL_COLOUR)
