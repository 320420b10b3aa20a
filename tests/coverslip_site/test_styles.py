"""All pages share one style sheet, so a rule for an id reaches every page that has this id."""

import re
from collections import defaultdict

from tests.support.helpers import ROOT

ON_SEVERAL_PAGES = {"map"}


def test_no_rule_for_a_bare_id_reaches_two_templates():
    templates_by_id = defaultdict(set)
    for package in ("platform", "annotations", "training", "studies"):
        for template in (ROOT / package).rglob("*.html"):
            for name in re.findall(r'\bid="([\w-]+)"', template.read_text()):
                templates_by_id[name].add(template.name)
    styled = set()
    for sheet in (ROOT / "frontend/src/styles").glob("*.css"):
        styled.update(re.findall(r"^\s*#([\w-]+).*[,{]$", sheet.read_text(), re.MULTILINE))
    assert styled > ON_SEVERAL_PAGES
    assert {name: templates_by_id[name] for name in styled - ON_SEVERAL_PAGES if len(templates_by_id[name]) > 1} == {}
