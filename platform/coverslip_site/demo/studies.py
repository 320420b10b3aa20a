"""The demo's two reader studies. Their slides are synthetic and their readers simulated."""

import random
from collections.abc import Iterator

from django.db import transaction

from coverslip.accounts.models import User
from coverslip.projects.models import Project, Split
from coverslip.stats.study import NOT_CLASSIFIABLE
from coverslip_site.demo.nail import Section, make_section
from studies.design.cases import add_cases, add_sample
from studies.design.drafts import create_study, update_study
from studies.design.models import Group, Reference, Study
from studies.design.readers import add_reader
from studies.design.stages import close_study, open_study
from studies.reading.voting import cast_vote, hand_in

CLOSED_CASES, OPEN_CASES = 30, 10
FIELD_PREFIX = "synthetic-study"
# How often each simulated reader is right on a case of middling difficulty.
EXPERTS, BEGINNERS = [0.96, 0.93, 0.91, 0.9, 0.86], [0.8, 0.74]
UNSURE = 0.03


def small_field(seed: int, hyphae: int) -> Section:
    """A study's worth of them takes no longer than a few slides."""
    return make_section(seed, hyphae=hyphae, width=768, height=512)


def study_fields() -> Iterator[tuple[str, Section]]:
    for number in range(1, CLOSED_CASES + OPEN_CASES + 1):
        hyphae = number % 2 * (2 + number % 7)
        yield f"{FIELD_PREFIX}-{number:02}", small_field(100 + number, hyphae)


@transaction.atomic
def add_studies(project: Project, visitor: User) -> None:
    closed = create_study(project=project, name="Finished example (simulated readers)", by=None)
    update_study(study=closed, by=None, reference=Reference.TRUTH, prevalence_percent=40, margin_points=10)
    add_sample(study=closed, count=CLOSED_CASES, balance="label", split=Split.TEST, by=None)
    _simulate(closed, EXPERTS, BEGINNERS)
    close_study(study=closed, by=None)

    ongoing = create_study(project=project, name="Try reading ten cases", by=None)
    rest = project.slides.filter(name__startswith=FIELD_PREFIX, study_items=None)
    add_cases(study=ongoing, sources=[f"slide-{slide.pk}" for slide in rest], by=None)
    add_reader(study=ongoing, username=visitor.username, by=None)
    _simulate(ongoing, EXPERTS[:2], [])


def _simulate(study: Study, experts: list[float], beginners: list[float]) -> None:
    """Adds the readers, opens the study, and lets them read all of it."""
    skills = {
        add_reader(study=study, name=f"Simulated {group} {number}", group=group, simulated=True, by=None): skill
        for group, own in ((Group.EXPERTS.value, experts), (Group.BEGINNERS.value, beginners))
        for number, skill in enumerate(own, 1)
    }
    open_study(study=study, by=None)
    dice = random.Random(1)
    difficulty = {item: dice.expovariate(1) for item in study.items.all()}
    for reader, skill in skills.items():
        reading = reader.readings.get()
        for item, hard in difficulty.items():
            wrong = next(answer for answer in study.answers if answer != item.truth)
            answer = wrong if dice.random() < (1 - skill) * hard else item.truth
            answer = NOT_CLASSIFIABLE if dice.random() < UNSURE * hard else answer
            seconds = round(dice.lognormvariate(2, 0.4) * (1 + hard / 2), 1)
            cast_vote(reading=reading, place=reading.order.index(item.pk), answer=answer, seconds=seconds)
        hand_in(reading=reading)
