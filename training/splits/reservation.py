"""Reserving a fifth of the cases as test cases, before a round can use them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from django.db import transaction
from django.db.models import Exists, OuterRef

from annotations.labels.answers import case_label
from annotations.labels.models import Label
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.projects.access import lock_project, visible
from coverslip.projects.models import Case, Project, Split, SplitSource
from coverslip.slides.models import DISPUTED, Exposure
from training.splits.assignment import MARKED_TO_TRAIN, MIN_CASES_FOR_VALIDATION, rarest_classes
from training.splits.locks import cases_in_training

TEST_SHARE = 0.2
CASES_TO_RESERVE = 15


class Contact(IntEnum):
    """What people have done with a case. The less, the better a test case it makes."""

    NONE = 0
    SAW_PREDICTION = 1
    DREW = 2
    CORRECTED = 3  # drew or labelled with a prediction in view


@dataclass(frozen=True)
class Candidate:
    """A case that counts towards the share of test cases.

    `digest` is the hash of one of its files. It gives an order that is stable, but unrelated to names and dates.
    """

    case_id: int
    split: str
    label: str
    lab: str
    contact: Contact
    drawn_on: bool
    digest: str


def reserves_automatically(project: Project) -> bool:
    """Whether rounds reserve test cases. Unless the admin has decided, they do not add to a test set of her own."""
    decision = Project.objects.values_list("reserves_test_cases", flat=True).get(pk=project.pk)
    if decision is not None:
        return decision
    return not project.cases.filter(split=Split.TEST).exists()


def would_use_up_test_cases(project: Project) -> bool:
    """Whether a round would use cases of which it could have reserved some."""
    return project.cases.filter(split="").count() >= CASES_TO_RESERVE and not reserves_automatically(project)


def propose_test_cases(project: Project) -> list[int]:
    """The ids of the cases that the next round would reserve. Writes nothing."""
    if not reserves_automatically(project):
        return []
    candidates = _candidates(project)
    if len(candidates) < CASES_TO_RESERVE:
        return []
    if not project.makes_calls:
        candidates = _labelled_by_rarest_class(project, candidates)
    used = cases_in_training(project)
    for imported in project.versions.filter(round=None):
        used |= imported.seen_cases
    free = []
    for case in candidates:
        if not case.split and case.case_id not in used and case.contact < Contact.CORRECTED:
            free.append(case)
    return choose_test_cases(candidates, free, _AnnotatedCases(project).release)


@transaction.atomic
def reserve_proposed_cases(*, project: Project, cases: Collection[int], by: User) -> None:
    """Reserves them without waiting for a round. `cases` is the proposal as this person was shown it."""
    lock_project(project)
    proposed = propose_test_cases(project)
    shown = visible(by, Case).filter(pk__in=proposed).values_list("pk", flat=True)
    if set(shown) != set(cases):
        raise CoverslipError("The proposed test cases have changed since you saw them. Reload the page.")
    store_test_cases(project, proposed, by)


def store_test_cases(project: Project, case_ids: Sequence[int], by: User | None) -> None:
    """Put these cases in the test split. Call with the project locked."""
    if not case_ids:
        return
    project.cases.filter(pk__in=case_ids).update(split=Split.TEST, split_source=SplitSource.RESERVED)
    Project.objects.filter(pk=project.pk).update(reserves_test_cases=True)
    record_event(by, "reserved test cases", project, count=len(case_ids))


def _candidates(project: Project) -> list[Candidate]:
    """The cases that the fifth is a fifth of: those with a label or shapes, unless a person gave them another split.

    A case that nobody has judged stays out, since reserving it would hide its call and take it off the worklist.
    """
    assigned_by_people = project.cases.filter(split_source="").exclude(split__in=["", Split.TEST])
    slides = project.slides.exclude(case__in=assigned_by_people).annotate(
        drawn_on=Exists(Revision.objects.live().filter(slide=OuterRef("pk"))),
        shown=Exists(Exposure.objects.filter(slide=OuterRef("pk"))),
        assisted=Exists(
            Label.objects.filter(slide=OuterRef("pk"), shape=None, current=True, approved=True, assisted=True)
        ),
    )
    columns = ("case_id", "case__split", "case__lab", "label", "sha256", "drawn_on", "shown", "assisted")
    by_case = defaultdict(list)
    for row in slides.order_by().values(*columns):
        by_case[row["case_id"]].append(row)
    candidates = []
    for case_id, rows in by_case.items():
        drawn_on = any(row["drawn_on"] for row in rows)
        if not drawn_on and all(row["label"] in ("", DISPUTED) for row in rows):
            continue
        candidate = Candidate(
            case_id=case_id,
            split=rows[0]["case__split"],
            label=case_label(row["label"] for row in rows),
            lab=rows[0]["case__lab"],
            contact=max(_contact_level(row["drawn_on"], row["shown"], row["assisted"]) for row in rows),
            drawn_on=drawn_on,
            digest=min(row["sha256"] for row in rows),
        )
        candidates.append(candidate)
    return candidates


def _labelled_by_rarest_class(project: Project, candidates: Sequence[Candidate]) -> list[Candidate]:
    shapes = Revision.objects.live().filter(slide__project=project, shape_class__isnull=False)
    drawn = defaultdict[int, set[str]](set)
    for case_id, name in shapes.values_list("slide__case", "shape_class__name").distinct():
        drawn[case_id].add(name)
    rarest = rarest_classes(drawn)
    return [replace(case, label=rarest.get(case.case_id, "")) for case in candidates]


def _contact_level(drawn_on: bool, shown: bool, assisted: bool) -> Contact:
    if assisted or (drawn_on and shown):
        return Contact.CORRECTED
    if drawn_on:
        return Contact.DREW
    return Contact.SAW_PREDICTION if shown else Contact.NONE


class _AnnotatedCases:
    """The cases with shapes, of which enough must remain to learn each class and to be measured on."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._classes: dict[int, set[int | None]] = defaultdict(set)
        self._cases_of_class = Counter[int | None]()

    def release(self, case_id: int) -> bool:
        """Whether training can spare the case. If so, it no longer counts here."""
        if not self._classes:
            self._load()
        classes = self._classes[case_id]
        if len(self._classes) <= MIN_CASES_FOR_VALIDATION:
            return False
        if any(self._cases_of_class[class_id] <= MARKED_TO_TRAIN for class_id in classes):
            return False
        self._cases_of_class.subtract(self._classes.pop(case_id))
        return True

    def _load(self) -> None:
        """Called only when needed, as it reads every shape's class."""
        slides = self._project.slides.exclude(case__split=Split.TEST)
        shapes = Revision.objects.live().filter(slide__in=slides)
        for case_id, class_id in shapes.values_list("slide__case", "shape_class").distinct():
            self._classes[case_id].add(class_id)
            self._cases_of_class[class_id] += 1


def choose_test_cases(
    candidates: Sequence[Candidate], free: Sequence[Candidate], release: Callable[[int], bool]
) -> list[int]:
    """The ids of free cases to reserve, each from the label, and then the laboratory, that is most short of them.

    A case with shapes is taken only if `release` lets it go.
    """
    shortfalls = _Shortfalls(candidates)
    queues = defaultdict(list)
    for case in sorted(free, key=lambda case: case.digest):
        queues[case.label, case.lab, case.contact].append(case)

    chosen = []
    while shortfalls.get() >= 1:
        heads = [queue[-1] for queue in queues.values() if queue]
        wanted = [case for case in heads if shortfalls.get(label=case.label) > 0]
        if not wanted:
            break
        best = max(wanted, key=shortfalls.priority)
        queues[best.label, best.lab, best.contact].pop()
        if best.drawn_on and not release(best.case_id):
            continue
        chosen.append(best.case_id)
        shortfalls.add(best, -1)
    return sorted(chosen)


class _Shortfalls:
    """How many test cases are missing: in all, of each label, of each laboratory, and of each pair of those."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._missing: dict[tuple[str | None, str | None], float] = defaultdict(float)
        for case in candidates:
            self.add(case, TEST_SHARE - 1 if case.split == Split.TEST else TEST_SHARE)

    def add(self, case: Candidate, amount: float) -> None:
        for label in (None, case.label):
            for lab in (None, case.lab):
                self._missing[label, lab] += amount

    def get(self, *, label: str | None = None, lab: str | None = None) -> float:
        """None stands for any. The sum is rounded, so that equal shortfalls compare as equal."""
        return round(self._missing[label, lab], 6)

    def priority(self, case: Candidate) -> tuple[object, ...]:
        """A sort key: the greatest is reserved first."""
        return (
            self.get(label=case.label),
            not case.drawn_on,
            self.get(label=case.label, lab=case.lab),
            self.get(lab=case.lab),
            -case.contact,
            case.digest,
        )
