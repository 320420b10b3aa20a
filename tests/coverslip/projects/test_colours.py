"""No colour that Coverslip gives a class can be taken for that of the model's findings."""

import re
from importlib import import_module
from itertools import combinations, product, starmap
from types import SimpleNamespace

import numpy as np
from django.apps import apps
from django.db import connection
from PIL.ImageColor import getrgb
from skimage.color import deltaE_ciede2000, rgb2lab

from coverslip.projects.colours import PALETTE
from coverslip.projects.lifecycle import create_project, project_templates
from tests.support.helpers import ROOT

STYLES = (ROOT / "frontend/src/shared/slide/styles.ts").read_text()
MODEL_COLOUR = re.search(r'MODEL_COLOUR = "(#\w+)"', STYLES)[1]
LEAST_DIFFERENCE = 25  # in CIEDE2000; white is just beyond it
H_AND_E = ("#f0f0ee", "#f2c6dc", "#e696be", "#d2609c", "#b07cc0", "#783c96", "#46286e")  # from glass to nuclei


def difference(first, second):
    return deltaE_ciede2000(*rgb2lab(np.array([getrgb(first), getrgb(second)], np.uint8)))


def test_twenty_classes_stand_apart_from_each_other_and_from_the_stain(home):
    project = create_project(name="Many", template="tissue-regions", by=None, classes=list("abcdefghijklmnopqrst"))
    colours = list(project.classes.values_list("colour", flat=True))
    assert min(starmap(difference, combinations(colours, 2))) > 18
    assert min(starmap(difference, product(colours, H_AND_E))) > 18


def test_templates_and_the_palette_keep_away_from_the_models_colour():
    colours = list(PALETTE)
    for template in project_templates().values():
        colours += [entry["colour"] for entry in template["classes"]]
        colours += template.get("more_colours", ())
    assert [colour for colour in colours if difference(colour, MODEL_COLOUR) < LEAST_DIFFERENCE] == []


def test_the_upgrade_recolours_parasite_unless_somebody_chose_its_colour(project):
    films = [create_project(name=name, template="malaria-film", by=None) for name in ("new", "default", "chosen")]
    films[1].classes.filter(name="parasite").update(colour=MODEL_COLOUR)
    films[2].classes.filter(name="parasite").update(colour="#123456")
    project.classes.filter(name="tinea").update(colour=MODEL_COLOUR)
    migration = import_module("coverslip.projects.migrations.0009_parasite_colour")
    migration.recolour(apps, SimpleNamespace(connection=connection))
    new, default, chosen = (film.classes.get(name="parasite").colour for film in films)
    assert (default, chosen, project.classes.get(name="tinea").colour) == (new, "#123456", MODEL_COLOUR)
