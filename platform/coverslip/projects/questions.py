"""The question that a slide's label answers. It follows the project's targets, unless somebody has typed her own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from coverslip.projects.models import Project
from coverslip.projects.template_files import template_of

QUESTION_LENGTH = 200
POSITIVE = "positive"
YES_NO_ANSWERS = (POSITIVE, "negative")


def question_about(targets: Sequence[str]) -> str:
    return f"Is there {' or '.join(targets)} on this slide?"[:QUESTION_LENGTH] if targets else ""


def asked_of_case(question: str) -> str:
    """The usual questions ask about one slide, which would mislead where the answer is for a whole case."""
    return question.replace("on this slide", "in this case")


@contextmanager
def question_following_targets(project: Project) -> Iterator[None]:
    """Write the question anew if the block outdates it. Call with the project locked.

    The first target gives the project its question and answers, and they go with the last.
    """
    before = _target_names(project)
    yield
    after = _target_names(project)
    if before == after:
        return
    project.refresh_from_db(fields=["question", "answers"])
    if not (project.answers and after):
        project.answers = list(YES_NO_ANSWERS) if after else []
        project.question = question_about(after)
    elif before and _is_outdated(project, before, after):
        project.question = question_about(after)
    project.save(update_fields=["question", "answers"])


def _target_names(project: Project) -> list[str]:
    return list(project.classes.filter(is_target=True).values_list("name", flat=True))


def _is_outdated(project: Project, before: Sequence[str], after: Sequence[str]) -> bool:
    words = _words(project.question)
    if words == _words(question_about(before)):
        return True
    is_the_templates = project.question == template_of(project).get("question")
    return is_the_templates and any(name in words for name in set(before) - set(after))


def _words(question: str) -> list[str]:
    """Without order and letter case, since a new project's question has the targets as they were typed."""
    return sorted(re.findall(r"\w+", question.casefold()))
