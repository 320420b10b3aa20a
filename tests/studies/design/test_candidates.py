import pytest

from studies.design.candidates import Candidates
from studies.design.cases import add_cases
from tests.support.helpers import annotated_slide
from tests.support.studies import draft, trained

BOXES = [(20 + 90 * at, 100, 80 + 90 * at, 130) for at in range(3)]


@pytest.mark.parametrize(("unit", "count"), [("slides", 4), ("shapes", 6), ("findings", 6)])
def test_every_slice_is_that_of_the_whole_list(unit, count, project, cast):
    for name, boxes in (("c", BOXES), ("b", []), ("a", BOXES[:2])):
        annotated_slide(project, cast.admin, name, "train", boxes)
    study = draft(project, design="objects", unit=unit, version=trained(project, cast.admin))
    add_cases(study=study, sources=[Candidates(study, cast.admin)[2:3][0].source], by=None)
    found = Candidates(study, cast.admin)
    whole = [each.source for each in found]
    assert len(found) == len(whole) == count
    for start in range(count + 1):
        assert [each.source for each in found[start : start + 2]] == whole[start : start + 2]
    assert len(Candidates(study, cast.admin, name="serum")) == len(Candidates(study, cast.admin, name="\0")) == 0
