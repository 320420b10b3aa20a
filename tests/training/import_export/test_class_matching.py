"""Whatever a refused model import advises has to work."""

import re

import pytest

from coverslip.errors import CoverslipError
from coverslip.projects.lifecycle import create_project
from tests.support.cards import synthetic_card
from training.import_export.class_matching import match_classes


@pytest.mark.parametrize(
    ("theirs", "our_targets", "mapping", "example"),
    [
        ("triple,fungus", "triple", "", None),
        ("triple,fungus", "triple,mould", "", "fungus=mould"),
        ("a,b", "x,y", "", "a=x,b=y"),
        ("a,b", "x,y", "b=x", "b=x,a=y"),
        ("a,b", "x", "", None),
        ("debris", "x", "", "debris=x"),
        ("a", "x", "a=debris", "a=x"),
        ("a,b", "b,x", "a=b", "a=b,b=x"),
        ("a,b", "b", "a=b", None),
        ("a,b", "a,b", "a=debris", "a=a"),
        ("a", "x=y", "", None),
    ],
)
def test_each_advice_works(home, theirs, our_targets, mapping, example):
    there = create_project(name="There", template="nail-histology", by=None, classes=theirs.split(","))
    targets = our_targets.split(",")
    here = create_project(
        name="Here", template="nail-histology", by=None, classes=[*targets, "debris"], targets=targets
    )
    card = synthetic_card(there)
    with pytest.raises(CoverslipError) as refusal:
        match_classes(card, here, mapping)
    advice = str(refusal.value)

    advised = re.search(r"as in (.*)\.$", advice)
    assert (advised and advised[1]) == example
    if advised:
        assert set(match_classes(card, here, advised[1])) == set(card.targets)

    if "without the mapping" in advice:
        mapping = ""
        wanted = re.search("once (.*) is among", advice)
    else:
        wanted = re.search("finds (.*), which", advice)
    for name in wanted[1].split(", ") if wanted else ():
        here.classes.update_or_create(name=name, defaults={"is_target": True})
    assert set(match_classes(card, here, mapping)) == set(card.targets)
