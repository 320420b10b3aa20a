"""No route asks the database more often in a larger project. New routes are found by themselves."""

from dataclasses import replace

import pytest

from tests.support.large.filling import fill
from tests.support.large.seed import Size
from tests.support.large.walking import Walk

SMALL = Size(slides=20, shapes_a_slide=3, findings_a_prediction=4, rounds=2, people=2, copies=1)
LARGER = replace(SMALL, shapes_a_slide=4, findings_a_prediction=6, rounds=3, people=3, copies=2)


@pytest.mark.long
@pytest.mark.parametrize(
    ("template", "only"), [("malaria-film", "^(?!api.schema)"), ("nail-histology", "gallery|counts|rounds|readiness")]
)
def test_query_counts_do_not_grow(home, template, only):
    small = Walk(fill("small", template, SMALL), only=only)
    larger = Walk(fill("larger", template, LARGER), only=only)
    assert (small.unreached, larger.unreached) == ([], [])
    assert len(larger.visits) > 10
    assert larger.grown_from(small) == {}
