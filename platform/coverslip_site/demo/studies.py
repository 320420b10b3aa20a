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

CLOSED_CASES = 30
OPEN_CASES = 10
FIELD_PREFIX = "synthetic-study"
# How often each simulated reader is right on a case of middling difficulty.
EXPERT_SKILLS = [0.96, 0.93, 0.91, 0.9, 0.86]
BEGINNER_SKILLS = [0.8, 0.74]
UNSURE_RATE = 0.03


def make_small_field(seed: int, hyphae: int) -> Section:
    """A section so small that all of a study's take no longer to make than a few whole slides."""
    return make_section(seed, hyphae=hyphae, width=768, height=512)


def study_fields() -> Iterator[tuple[str, Section]]:
    """The name and picture of each case in the studies. Every other one is positive."""
    for number in range(1, CLOSED_CASES + OPEN_CASES + 1):
        positive = number % 2 == 1
        hyphae = 2 + number % 7 if positive else 0
        yield f"{FIELD_PREFIX}-{number:02}", make_small_field(100 + number, hyphae)


@transaction.atomic
def add_studies(project: Project, visitor: User) -> None:
    """Add a finished study, and an open one in which the visitor is a reader."""
    closed = create_study(project=project, name="Finished example (simulated readers)", by=None)
    update_study(study=closed, by=None, reference=Reference.TRUTH, prevalence_percent=40, margin_points=10)
    add_sample(study=closed, count=CLOSED_CASES, balance="label", split=Split.TEST, by=None)
    _simulate_readers(closed, EXPERT_SKILLS, BEGINNER_SKILLS)
    close_study(study=closed, by=None)

    ongoing = create_study(project=project, name="Try reading ten cases", by=None)
    unused_fields = project.slides.filter(name__startswith=FIELD_PREFIX, study_items=None)
    add_cases(study=ongoing, sources=[f"slide-{slide.pk}" for slide in unused_fields], by=None)
    add_reader(study=ongoing, username=visitor.username, by=None)
    _simulate_readers(ongoing, EXPERT_SKILLS[:2], [])


def _simulate_readers(study: Study, expert_skills: list[float], beginner_skills: list[float]) -> None:
    """Add the readers, open the study, and let them read all of it."""
    skill_by_reader = {}
    for group, skills in ((Group.EXPERTS.value, expert_skills), (Group.BEGINNERS.value, beginner_skills)):
        for number, skill in enumerate(skills, 1):
            reader = add_reader(study=study, name=f"Simulated {group} {number}", group=group, simulated=True, by=None)
            skill_by_reader[reader] = skill
    open_study(study=study, by=None)
    rng = random.Random(1)
    difficulty_by_item = {item: rng.expovariate(1) for item in study.items.all()}
    for reader, skill in skill_by_reader.items():
        reading = reader.readings.get()
        for item, difficulty in difficulty_by_item.items():
            answer = _simulate_answer(study, item.truth, skill, difficulty, rng)
            seconds = round(rng.lognormvariate(2, 0.4) * (1 + difficulty / 2), 1)
            cast_vote(reading=reading, place=reading.order.index(item.pk), answer=answer, seconds=seconds)
        hand_in(reading=reading)


def _simulate_answer(study: Study, truth: str, skill: float, difficulty: float, rng: random.Random) -> str:
    is_wrong = rng.random() < (1 - skill) * difficulty
    is_unsure = rng.random() < UNSURE_RATE * difficulty
    if is_unsure:
        return NOT_CLASSIFIABLE
    if is_wrong:
        return next(answer for answer in study.answers if answer != truth)
    return truth
