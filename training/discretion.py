"""Somebody who is judging slides blind sees how good the models are, but nothing of single cases."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo
from training.methods.interface import Problem
from training.models import CrossValidation, ModelVersion, Round

WITHHELD = Problem("A slide that you are to judge blind stands in the way. Another admin can see what it needs.")


def without_cases(rounds: Iterable[Round], project: Project, user: User) -> None:
    """Changes these objects for showing. They must not be saved afterwards."""
    versions_without_cases((this.version for this in rounds if hasattr(this, "version")), project, user)


def versions_without_cases(versions: Iterable[ModelVersion], project: Project, user: User) -> None:
    for version in versions if _judges_blind(user, project) else ():
        if "card" not in version.get_deferred_fields():  # lists leave it in the database
            version.card |= {
                name: [] for name in ("learnt_from", "tuned_on", "seen_cases", "seen_slides", "seen_files")
            }
        _pool(version.evaluation)
        for comparison in version.gate.get("comparisons", []):
            comparison["worse"] = []


def hide_cases(this: CrossValidation, user: User) -> None:
    """As `without_cases`."""
    if _judges_blind(user, this.project):
        _pool(this.evaluation)


def problems_for(user: User | None, project: Project, problems: list[Problem]) -> list[Problem]:
    """What stands in the way of a round, without naming or linking to a slide that is hidden from her."""
    if not (user and problems):
        return problems
    hidden = dict(project.slides.filter(embargoes__user=user).values_list("pk", "name"))
    told = [WITHHELD if any(name in each.message for name in hidden.values()) else each for each in problems]
    return [replace(each, slide_id=None) if each.slide_id in hidden else each for each in dict.fromkeys(told)]


def _judges_blind(user: User, project: Project) -> bool:
    return Embargo.objects.filter(user=user, slide__project=project).exists()


def _pool(evaluation: dict[str, Any]) -> None:
    evaluation["mistakes"], evaluation["tables"] = [], [each for each in evaluation["tables"] if not each["by_case"]]
    for metric in evaluation["metrics"]:
        metric["counts"] = metric["value"]["cases"] = {}
