import random
from collections import Counter
from dataclasses import replace

import pytest

from annotations.teamwork.division import divide
from annotations.teamwork.tasks import SlideState

FOUR = dict.fromkeys([1, 2, 3, 4], frozenset())


def study(seed):
    """664 slides of four laboratories, with up to six slides in a case."""
    rng = random.Random(seed)
    slides = []
    for lab, size in {"A": 400, "B": 150, "C": 90, "D": 24}.items():
        end = len(slides) + size
        while len(slides) < end:
            case_id = len(slides)
            for _ in range(min(rng.choice([1, 1, 1, 2, 2, 3, 6]), end - len(slides))):
                slides.append(SlideState(len(slides), case_id, lab, None, finished=False))
    return slides


def single(pk, owner=None, finished=False, case=None):
    return SlideState(pk, case or pk, "", owner, finished)


def owner_of(shares):
    owners = {}
    for share in shares:
        owners |= dict.fromkeys(share.slide_ids, share.person_id)
    return owners


@pytest.mark.parametrize("seed", range(5))
def test_cases_stay_together_and_laboratories_are_spread(seed):
    slides = study(seed)
    shares = divide(slides, [], FOUR)
    owners = owner_of(shares)
    assert [len(share.slide_ids) for share in shares] == [166] * 4
    assert len(owners) == 664
    assert len({(slide.case_id, owners[slide.id]) for slide in slides}) == len({slide.case_id for slide in slides})
    for lab, size in Counter(slide.lab for slide in slides).items():
        assert all(abs(share.labs[lab] - size / 4) <= 6 for share in shares)


def test_whoever_has_more_left_gets_fewer():
    held = [single(100 + n, owner=1) for n in range(30)] + [single(200 + n, owner=2) for n in range(4)]
    done = [single(300 + n, owner=3, finished=True) for n in range(50)]
    shares = divide([single(n) for n in range(1, 21)], held + done, FOUR)
    assert [len(share.slide_ids) for share in shares] == [0, 4, 8, 8]


def test_a_new_slide_follows_its_case():
    others = [single(1, owner=2, case=7), single(2, owner=2)]
    assert owner_of(divide([single(3, case=7)], others, FOUR)) == {3: 2}


def test_nobody_gets_what_is_hidden_from_her_if_another_can_see_it():
    shares = divide([single(n) for n in (1, 2, 3, 4)], [], {1: {1, 2, 3}, 2: {3}})
    owners = owner_of(shares)
    assert [owners[1], owners[2], owners[4]] == [2, 2, 1]
    assert sum(share.hidden_count for share in shares) == 1


def test_a_newcomer_gets_her_part_and_little_else_moves():
    slides = study(0)
    before = owner_of(divide(slides, [], dict.fromkeys([1, 2, 3], frozenset())))
    shares = divide([replace(slide, owner_id=before[slide.id]) for slide in slides], [], FOUR)
    moved = sum(before[pk] != owner for pk, owner in owner_of(shares).items())
    assert [len(share.slide_ids) for share in shares] == [166] * 4
    assert 166 <= moved <= 180
    assert 90 <= shares[3].labs["A"] <= 110
