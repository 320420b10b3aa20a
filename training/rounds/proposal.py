"""What a round would do, or why it cannot work, before it starts."""

from dataclasses import dataclass, replace
from functools import cached_property

from coverslip.errors import CoverslipError
from coverslip.projects.models import Project
from coverslip.wording import counted
from training.methods.data import Dataset
from training.methods.interface import Part, Plan, Problem, Request
from training.methods.registry import get_method, method_within
from training.rounds.patient_caveats import PATIENTS_UNKNOWN, caveats_on_patients
from training.rounds.snapshot_records import Snapshot
from training.rounds.snapshots import dataset_of, take_snapshot
from training.rounds.usage import usage_summary, used_entries
from training.splits.reservation import propose_test_cases
from training.versions.integrity import is_intact
from training.versions.models import ModelVersion


class NotReady(CoverslipError):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(" ".join(problem.message for problem in problems))


def data_for(part: Part, data: Dataset) -> Dataset:
    """The slides that have the kind of labels that this part needs, in its own terms."""
    train, validation = ([each for each in split if part.has_labels(each)] for split in (data.train, data.validation))
    return part.view(replace(data, train=train, validation=validation))


@dataclass(frozen=True)
class Proposal:
    """`snapshot` has only the slides that the round uses, and `data` all that it could. `test_cases` it reserves."""

    method: str
    snapshot: Snapshot
    data: Dataset
    parts: list[Part]
    skipped: list[str]
    earlier: ModelVersion | None
    caveats: list[str]
    test_cases: list[int]

    @property
    def summary(self) -> str:
        """What it learns from, is measured on, and leaves out."""
        entries = self.snapshot.slides
        sentences = [usage_summary(entries)]
        if unused := len({example.id for example in self.data.train} - {entry.id for entry in entries}):
            sentences.append(
                f"It leaves out {counted(unused, 'slide')} on which nothing is drawn that it can learn from."
            )
        return " ".join(sentences)

    @cached_property
    def why_skipped(self) -> list[str]:
        left_out = [
            (part, data_for(part, self.data)) for part in get_method(self.method).parts if part not in self.parts
        ]
        return [f"The {part.name} was skipped. {each.message}" for part, own in left_out for each in part.problems(own)]

    @cached_property
    def problems(self) -> list[Problem]:
        return [problem for part in self.parts for problem in part.problems(self._views[part.name])]

    @cached_property
    def _views(self) -> dict[str, Dataset]:
        return {part.name: data_for(part, self.data) for part in self.parts}

    def plans(
        self, preset: str, *, seed: int = 0, minutes: float | None = None, options: dict[str, str] | None = None
    ) -> dict[str, Plan]:
        request = Request(preset, seed, minutes, options=get_method(self.method).checked(options))
        if problems := self.problems:
            raise NotReady(problems)
        earlier = self.earlier.card.plans if self.earlier else {}
        plans = {
            part.name: part.plan(self._views[part.name], replace(request, earlier=earlier.get(part.name)))
            for part in self.parts
        }
        # A part that is kept brings its old plan along.
        plans = {
            name: replace(plan, caveats=[each for each in plan.caveats if each != PATIENTS_UNKNOWN])
            for name, plan in plans.items()
        }
        last = plans[self.parts[-1].name]
        return plans | {self.parts[-1].name: replace(last, caveats=[*last.caveats, *self.why_skipped, *self.caveats])}


def propose_round(project: Project, method: str = "", *, untrained: bool = False, at_once: bool = False) -> Proposal:
    """Parts without labels are skipped. If that is all of them, the first stays, to say what it needs."""
    method = method_within(method, project.method)
    every_part = get_method(method).parts
    test_cases = [] if untrained else propose_test_cases(project)
    snapshot = take_snapshot(project, test_cases)
    if untrained:
        snapshot = replace(snapshot, slides=[])
    if newest := project.versions.first():
        snapshot = in_order_of(newest, snapshot)
    data = dataset_of(snapshot, project, at_once=at_once)
    labelled = [part for part in every_part if data_for(part, data).train]
    # One part that lacks something must not hold up another that is ready.
    ready = [part for part in labelled if not part.problems(data_for(part, data))] if len(labelled) > 1 else []
    parts = ready or labelled[:1] or [get_method(method).calling_part]
    skipped = [part.name for part in every_part if part not in parts]
    earlier = _version_to_continue(project, method, snapshot)
    used = used_entries(snapshot, data, get_method(method), [part.name for part in parts])
    snapshot = replace(snapshot, slides=used)
    caveats = caveats_on_patients(project, snapshot)
    return Proposal(method, snapshot, data, parts, skipped, earlier, caveats, test_cases)


def in_order_of(version: ModelVersion, snapshot: Snapshot) -> Snapshot:
    """An imported version may have the project's targets in another order, which its descendants then keep."""
    targets = {each.id: each for each in snapshot.classes if each.is_target}
    if sorted(targets) != sorted(version.target_ids):
        return snapshot
    ordered = (targets[pk] for pk in version.target_ids)
    return replace(snapshot, classes=[next(ordered) if each.is_target else each for each in snapshot.classes])


def _version_to_continue(project: Project, method: str, snapshot: Snapshot) -> ModelVersion | None:
    """The newest, unless an admin has gone back to an older one since its round began or it was imported."""
    own = project.versions.filter(card__method=method)
    if (newest := own.select_related("round__job").first()) is None:
        return None
    begun = newest.round.job.created_at if newest.round else newest.created_at
    version = own.filter(promoted=True, promoted_at__gt=begun, gate__chosen=True).first() or newest
    same_targets = version.target_ids == snapshot.target_ids
    return version if same_targets and is_intact(version) else None
