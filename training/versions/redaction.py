"""Somebody who is judging slides blind sees how good the models are, but nothing of single cases.

The functions that take rounds, versions or cross-validations change them for showing. Do not save them afterwards.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from training.evaluation.models import CrossValidation
from training.methods.interface import Problem
from training.rounds.models import Round
from training.versions.models import ModelVersion

WITHHELD = "A slide that you are to judge blind stands in the way. Another admin can see what it needs."


class HiddenSlides:
    """The slides of a project that she must learn nothing about. False if there are none."""

    def __init__(self, user: User | None, project: Project) -> None:
        rows = project.slides.filter(embargoes__user=user).values_list("pk", "name", "case__name") if user else ()
        self._slides = {pk for pk, *_ in rows}
        self._names = {name for _, *names in rows for name in names}

    def __bool__(self) -> bool:
        return bool(self._slides)

    def sentence(self, text: str) -> str:
        """Merely being named in a problem or a caveat tells that a slide or case has a label, and often which."""
        named = (name for name in self._names if name in text)
        return WITHHELD if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in named) else text

    def sentences(self, texts: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.sentence, texts)))

    def problems(self, problems: Iterable[Problem]) -> list[Problem]:
        told = (each if self.sentence(each.message) == each.message else Problem(WITHHELD) for each in problems)
        return [replace(each, slide_id=None) if each.slide_id in self._slides else each for each in dict.fromkeys(told)]


def redact_rounds(rounds: Iterable[Round], project: Project, user: User) -> None:
    for this in rounds if (hidden := HiddenSlides(user, project)) else ():
        _pool_plans(this.plans, hidden)
        if hasattr(this, "version"):
            _pool_version(this.version, hidden)


def redact_versions(versions: Iterable[ModelVersion], project: Project, user: User) -> None:
    for version in versions if (hidden := HiddenSlides(user, project)) else ():
        _pool_version(version, hidden)


def redact_cross_validation(this: CrossValidation, user: User) -> None:
    if hidden := HiddenSlides(user, this.project):
        _pool(this.evaluation, hidden)


def _pool_version(version: ModelVersion, hidden: HiddenSlides) -> None:
    if "card" not in version.get_deferred_fields():  # lists leave it in the database
        version.card |= {name: [] for name in ("learnt_from", "tuned_on", "seen_cases", "seen_slides", "seen_files")}
        _pool_plans(version.card["plans"], hidden)
    _pool(version.evaluation, hidden)
    for comparison in version.gate.get("comparisons", []):
        comparison["worse"] = []


def _pool_plans(plans: dict[str, Any], hidden: HiddenSlides) -> None:
    for plan in plans.values():
        plan["caveats"] = hidden.sentences(plan["caveats"])


def _pool(evaluation: dict[str, Any], hidden: HiddenSlides) -> None:
    evaluation["mistakes"], evaluation["tables"] = [], [each for each in evaluation["tables"] if not each["by_case"]]
    evaluation["caveats"] = hidden.sentences(evaluation["caveats"])
    for metric in evaluation["metrics"]:
        metric["counts"] = metric["value"]["cases"] = {}
