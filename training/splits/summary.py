"""What the pages say about a project's test cases."""

from collections import Counter
from dataclasses import dataclass

from annotations.labels.answers import case_label
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project, Split
from training.splits.reservation import CASES_TO_RESERVE, propose_test_cases, reserves_automatically


@dataclass(frozen=True)
class Reservation:
    """`reserved` counts the test cases. `proposed` are those that the next round would add."""

    reserved: int
    proposed: list[Case]
    automatic: bool
    cases_needed: int = CASES_TO_RESERVE

    @property
    def balance(self) -> str:
        """How many proposed cases have each label, in words."""
        labels = Counter[str]()
        for case in self.proposed:
            label = case_label(slide.label for slide in case.slides.all())
            labels[label or "without a label"] += 1
        return ", ".join(f"{count} {label}" for label, count in labels.most_common())


def summarise_reservation(project: Project, user: User) -> Reservation:
    proposed = visible(user, Case).filter(pk__in=propose_test_cases(project))
    return Reservation(
        reserved=project.cases.filter(split=Split.TEST).count(),
        proposed=list(proposed.prefetch_related("slides")),
        automatic=reserves_automatically(project),
    )
