"""Somebody who is judging slides blind sees how good the models are, but nothing of single cases."""

from collections.abc import Iterable

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from coverslip.slides.models import Embargo
from training.models import Round


def without_cases(rounds: Iterable[Round], project: Project, user: User) -> None:
    """Changes these objects for showing. They must not be saved afterwards."""
    if not Embargo.objects.filter(user=user, slide__project=project).exists():
        return
    for this in rounds:
        if version := getattr(this, "version", None):
            version.card |= {name: [] for name in ("learnt_from", "tuned_on", "seen_cases", "seen_slides")}
            version.evaluation["mistakes"] = []
            for metric in version.evaluation["metrics"]:
                metric["counts"] = metric["value"]["cases"] = {}
            for comparison in version.gate.get("comparisons", []):
                comparison["worse"] = []
