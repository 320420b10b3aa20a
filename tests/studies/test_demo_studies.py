import pytest

from annotations.labels.answers import label_slide
from coverslip_site.demo.studies import add_studies, study_fields
from studies.reports.study_data import to_stats_study
from tests.support.helpers import add_slide


@pytest.mark.long
def test_the_demo_has_a_closed_study_of_simulated_readers_and_an_open_one_for_the_visitor(project, cast):
    for name, section in study_fields():
        positive = any(item.name == "tinea" for item in section.items)
        slide = add_slide(project, name, section.pixels, split="test")
        label_slide(slide=slide, answer="positive" if positive else "negative", by=None)
    add_studies(project, cast.admin)
    ongoing, closed = project.studies.all()
    data = to_stats_study(closed)
    assert (closed.stage, len(data.votes), sorted(set(data.truth.values()))) == (
        "closed",
        210,
        ["negative", "positive"],
    )
    assert all(reader.simulated and reader.name.startswith("Simulated") for reader in data.readers)
    assert ongoing.readers.get(user=cast.admin).readings.get().state == "open"
    assert not closed.items.filter(slide__embargoes__user=cast.admin).exists(), "the report's links must work for her"
