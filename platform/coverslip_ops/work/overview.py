"""What the first page and the viewer show of a person's own work."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q

from annotations.notes.questions import open_questions_for
from annotations.teamwork.models import Task
from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.models import Slide
from coverslip_ops.work.steps import Step, StepKind, own_tasks, parse_step, question_step, steps_of

QUESTIONS_SHOWN = 5


@dataclass(frozen=True)
class SlideWork:
    """Her steps of one kind in one project. Only her own slides have numbers of `given` and `finished` ones."""

    project: Project
    first: Step
    left: int
    given: int = 0
    finished: int = 0


def own_work(user: User) -> dict[str, Any]:
    """The context of `work/_own_work.html`."""
    tasks = own_tasks(user)
    counts = tasks.order_by().values_list("slide__project").annotate(Count("pk"), Count("finished_at"))
    task_counts = {project_id: (given, finished) for project_id, given, finished in counts}
    questions = open_questions_for(user)
    return {
        "returned": _by_project(steps_of(user, StepKind.RETURNED), {}),
        "slides": _by_project(steps_of(user, StepKind.SLIDE), task_counts),
        "approvals": _by_project(steps_of(user, StepKind.APPROVAL), {}),
        "questions": [(note, question_step(note)) for note in questions[:QUESTIONS_SHOWN]],
        "further_questions": max(0, questions.count() - QUESTIONS_SHOWN),
        "last_finished": tasks.exclude(finished_at=None).select_related("slide").order_by("-finished_at").first(),
    }


def _by_project(steps: list[Step], task_counts: dict[int, tuple[int, int]]) -> list[SlideWork]:
    left = Counter(step.project_id for step in steps)
    first_steps = {step.project_id: step for step in reversed(steps)}
    projects = Project.objects.filter(pk__in=left).order_by("pk")
    rows = []
    for project in projects:
        rows.append(SlideWork(project, first_steps[project.pk], left[project.pk], *task_counts.get(project.pk, ())))
    return rows


def viewer_work(user: User, slide: Slide, step: str) -> dict[str, Any]:
    """The context of `work/_viewer_controls.html`. `step` is the parameter `work`, if Next has led her here."""
    task = Task.objects.filter(slide=slide).select_related("owner").first()
    is_own = task is not None and task.owner == user
    current = parse_step(step)
    context: dict[str, Any] = {
        "task": task,
        "is_own": is_own,
        "is_led": bool(current),
        "step": step if current else f"slide-{slide.pk}",
    }
    kind = current[0] if current else None
    context["is_approving"] = kind == StepKind.APPROVAL
    if kind == StepKind.SLIDE:
        tasks = own_tasks(user).filter(slide__project=slide.project_id)
        earlier = Q(slide__case__lt=slide.case_id) | Q(slide__case=slide.case_id, slide__lt=slide.pk)
        context["previous"] = tasks.filter(earlier).values_list("slide", flat=True).last()
        context["left"] = tasks.filter(finished_at=None).count()
    return context
