"""Planning a round without writing anything: what it would learn from, or why it cannot start."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from coverslip.errors import CoverslipError
from coverslip.projects.models import Project, Split
from coverslip.wording import counted
from training.methods.calls.rule import is_screening_task
from training.methods.data import Dataset
from training.methods.interface import Method, Part, Plan, Problem, Request
from training.methods.registry import get_method, resolve_method_name
from training.rounds.handwork import cases_left_to_admin, labelled_cases
from training.rounds.snapshot_records import Snapshot, SnapshotSlide
from training.rounds.snapshots import (
    build_dataset,
    current_classes,
    take_snapshot,
    with_fitted_input,
    with_target_order,
    with_untrained_input,
)
from training.splits.reservation import propose_test_cases, reserves_automatically
from training.versions.integrity import is_intact
from training.versions.models import ModelVersion

PATIENTS_UNKNOWN = (
    "Some slides came without a case, so each counts as a patient of its own. If a patient has several, the model may "
    "be measured on somebody it has learnt from, and will look better than it is. Before a round uses them, say whose "
    "they are: join them under Cases, or import a spreadsheet with the columns file and case."
)
IMPORTS_LEFT_OUT = (
    "It leaves out cases that were only imported and have no split, until an admin starts a round or gives them one."
)


class NotReady(CoverslipError):
    """A round cannot start with the labels as they are."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(" ".join(problem.message for problem in problems))


@dataclass(frozen=True)
class Proposal:
    """A round that has not been stored yet."""

    method: str
    snapshot: Snapshot
    """Only the slides that the round uses."""
    data: Dataset
    """All labelled slides outside the test cases."""
    parts: list[Part]
    skipped: list[str]
    earlier: ModelVersion | None
    """The version that its parts may continue from."""
    passed_over: ModelVersion | None
    """The version that they would have continued from, had it not seen a case that has been erased."""
    caveats: list[str]
    test_cases: list[int]
    """The ids of the cases that it reserves for testing as it starts."""
    leaves_imports: bool
    """Whether it leaves cases with imported labels or shapes to a round that an admin starts."""

    @property
    def summary(self) -> str:
        """Sentences on what it learns from, is measured on, and leaves out."""
        summary = describe_splits(self.snapshot)
        used_ids = {entry.id for entry in self.snapshot.slides}
        unused_ids = {example.id for example in self.data.train} - used_ids
        if unused_ids:
            left_out = counted(len(unused_ids), "slide")
            summary += f" It leaves out {left_out} on which nothing is drawn that it can learn from."
        if self.leaves_imports:
            summary += f" {IMPORTS_LEFT_OUT}"
        if self.passed_over:
            summary += f" It starts afresh, because version {self.passed_over.number} saw a case that has been erased."
        return summary

    @property
    def effort(self) -> int:
        """The number of shapes and labels on its training slides."""
        total = 0
        for entry in self.snapshot.slides_in(Split.TRAIN):
            total += len(entry.revisions)
            if entry.label:
                total += 1
        return total

    @cached_property
    def problems(self) -> list[Problem]:
        if problems := class_problems(get_method(self.method), self.data):
            return problems
        for part in self.parts:
            problems += part.problems(self._data_by_part[part.name])
        return problems

    @cached_property
    def why_skipped(self) -> list[str]:
        reasons = []
        for part in get_method(self.method).parts:
            if part not in self.parts:
                for problem in part.problems(dataset_for_part(part, self.data)):
                    reasons.append(f"The {part.name} was skipped. {problem.message}")
        return reasons

    @cached_property
    def _data_by_part(self) -> dict[str, Dataset]:
        return {part.name: dataset_for_part(part, self.data) for part in self.parts}

    @property
    def _earlier_names(self) -> dict[str, str]:
        names = {shape_class.id: shape_class.name for shape_class in self.snapshot.classes}
        earlier_classes = self.earlier.card.classes if self.earlier else []
        return {record.name: names[record.id] for record in earlier_classes if record.id in names}

    def plans(
        self, preset: str, *, seed: int = 0, minutes: float | None = None, options: dict[str, str] | None = None
    ) -> dict[str, Plan]:
        """Each part's plan, by its name. The last one also carries the caveats of the round as a whole."""
        get_method(self.method).check_preset(preset)
        options = get_method(self.method).checked(options)
        request = Request(preset, seed, minutes, options=options, earlier_names=self._earlier_names)
        if self.problems:
            raise NotReady(self.problems)
        earlier_plans = self.earlier.card.plans if self.earlier else {}
        plans = {}
        for part in self.parts:
            plan = part.plan(self._data_by_part[part.name], replace(request, earlier=earlier_plans.get(part.name)))
            if plan.keeps and self.earlier and self.earlier.card.model_input != self.snapshot.model_input:
                plan = part.plan(self._data_by_part[part.name], request)  # it has learnt through other windows
            # A part that is kept brings its old plan along, with a caveat that may no longer hold.
            caveats = [caveat for caveat in plan.caveats if caveat != PATIENTS_UNKNOWN]
            if part is self.parts[-1]:
                caveats += self.why_skipped + self.caveats
            plans[part.name] = replace(plan, caveats=caveats)
        return plans


def propose_round(
    project: Project, method: str = "", *, untrained: bool = False, automatic: bool = False, at_once: bool = False
) -> Proposal:
    """What a round would be with today's labels. An `untrained` one uses none. `build_dataset` explains `at_once`."""
    method_name = resolve_method_name(method, project.method)
    chosen_method = get_method(method_name)
    left_to_admin = cases_left_to_admin(project) if automatic else set()
    proposed = [] if untrained else propose_test_cases(project)
    test_cases = [case_id for case_id in proposed if case_id not in left_to_admin]
    snapshot = take_snapshot(project, {*test_cases, *left_to_admin})
    if untrained:
        snapshot = replace(snapshot, slides=[])
    if newest := project.versions.first():
        snapshot = with_target_order(snapshot, newest.target_ids)
    data = build_dataset(snapshot, project, at_once=at_once)
    parts = _parts_to_train(chosen_method, data)
    part_names = [part.name for part in parts]
    snapshot = replace(snapshot, slides=used_slides(snapshot, data, chosen_method, part_names))
    snapshot = with_untrained_input(snapshot, project) if untrained else with_fitted_input(snapshot, project)
    parent = _version_to_continue(project, method_name, snapshot)
    passed_over = parent if parent and parent.card.erased else None
    earlier = None if passed_over else parent
    if earlier and earlier.card.model_input.is_similar(snapshot.model_input):
        snapshot = replace(snapshot, model_input=earlier.card.model_input)  # so that cached features stay valid
    return Proposal(
        method=method_name,
        snapshot=snapshot,
        data=data.seen_through(snapshot.model_input),
        parts=parts,
        skipped=[part.name for part in chosen_method.parts if part not in parts],
        earlier=earlier,
        passed_over=passed_over,
        caveats=caveats_on_patients(project, snapshot),
        test_cases=test_cases,
        leaves_imports=automatic and not left_to_admin.isdisjoint(labelled_cases(project)),
    )


def is_still_valid(proposal: Proposal, project: Project) -> bool:
    """Whether its slides, splits and classes are unchanged. New shapes and labels just wait for the next round."""
    if proposal.earlier and project.versions.filter(pk=proposal.earlier.pk, card__erased__0__isnull=False).exists():
        return False
    if proposal.test_cases:
        still_free = project.cases.filter(pk__in=proposal.test_cases, split="").count()
        if still_free < len(proposal.test_cases) or not reserves_automatically(project):
            return False
    rows = project.slides.order_by().values_list("case__split", "id", "case_id", "mpp", "stain", "cell_px")
    split_by_slide = {tuple(slide): split for split, *slide in rows}
    for entry in proposal.snapshot.slides:
        split = split_by_slide.get((entry.id, entry.case_id, entry.mpp, entry.stain, entry.cell_px))
        if split not in ("", entry.split):
            return False
    classes = current_classes(project)
    return all(shape_class in classes for shape_class in proposal.snapshot.classes)


def class_problems(method: Method, data: Dataset) -> list[Problem]:
    """Why the method has nothing to learn, whatever is drawn."""
    if not data.targets and method.needs_target:
        return [Problem(f"The method {method.title} needs a target. Ask for a call first.")]
    if not data.learnt:
        return [Problem("No class is to be learnt. Choose at least one under Classes and settings.")]
    return []


def dataset_for_part(part: Part, data: Dataset) -> Dataset:
    """The data set as one part sees it: only slides with the kind of labels that it needs, in its own terms."""
    train = [example for example in data.train if part.has_labels(example)]
    validation = [example for example in data.validation if part.has_labels(example)]
    further = data.further if part.learns_further_classes else ()
    return part.view(replace(data, train=train, validation=validation, further=further))


def used_slides(
    snapshot: Snapshot, data: Dataset, method: Method, trained_parts: Collection[str]
) -> list[SnapshotSlide]:
    """Training slides that teach one of the trained parts, and held-out slides that measure or calibrate.

    A positive label alone teaches a segmenter nothing, but on a held-out slide it sets the threshold for calls.
    """
    used_ids = {example.id for example in data.diagnosed_held_out}
    for part in method.parts:
        examples = list(data.validation)
        if part.name in trained_parts:
            examples += data.train
        used_ids |= {example.id for example in examples if part.has_labels(example)}
    return [entry for entry in snapshot.slides if entry.id in used_ids]


def _parts_to_train(method: Method, data: Dataset) -> list[Part]:
    """The parts that have labels and no problems. If there is none, one part stays, to say what it needs."""
    labelled = [part for part in method.parts if dataset_for_part(part, data).train]
    if not labelled:
        return [method.calling_part]
    if len(labelled) == 1:
        return labelled
    ready = [part for part in labelled if not part.problems(dataset_for_part(part, data))]
    return ready or labelled[:1]


def _version_to_continue(project: Project, method: str, snapshot: Snapshot) -> ModelVersion | None:
    """The method's newest version, or an older one that an admin has rolled back to since.

    None if that version does not suit today's targets, or is damaged.
    """
    versions = project.versions.filter(card__method=method)
    newest = versions.select_related("round__job").first()
    if newest is None:
        return None
    begun_at = newest.round.job.created_at if newest.round else newest.created_at
    rolled_back_to = versions.filter(promoted=True, promoted_at__gt=begun_at, gate__chosen=True).first()
    version = rolled_back_to or newest
    if version.suits_targets(snapshot.target_ids) and is_intact(version):
        return version
    return None


def describe_splits(snapshot: Snapshot) -> str:
    train = snapshot.slides_in(Split.TRAIN)
    if not train:
        return "It learns from no labels."
    sentences = [f"It learns from {_describe_slides(train)}."]
    if validation := snapshot.slides_in(Split.VALIDATION):
        sentences.append(f"It is validated on {_describe_slides(validation)}.")
    if calibration := snapshot.slides_in(Split.CALIBRATION):
        purpose = "sets its threshold for calls on" if is_screening_task(snapshot.asked.answers) else "sets aside"
        sentences.append(f"It {purpose} {_describe_slides(calibration)}.")
    return " ".join(sentences)


def _describe_slides(entries: Sequence[SnapshotSlide]) -> str:
    """For example "2 cases: 14 shapes on 3 slides"."""
    drawn_on = [entry for entry in entries if entry.revisions]
    only_labelled = [entry for entry in entries if not entry.revisions]
    phrases = []
    if drawn_on:
        shapes = sum(len(entry.revisions) for entry in drawn_on)
        phrases.append(f"{counted(shapes, 'shape')} on {counted(len(drawn_on), 'slide')}")
    if only_labelled:
        labels = " or ".join(sorted({entry.label for entry in only_labelled}))
        phrases.append(f"{counted(len(only_labelled), 'slide')} without shapes, labelled {labels}")
    cases = {entry.case_id for entry in entries}
    return f"{counted(len(cases), 'case')}: {', and '.join(phrases)}"


def caveats_on_patients(project: Project, snapshot: Snapshot) -> list[str]:
    """A warning if a slide came without a case, so that one patient may be in both training and validation."""
    assumed_case_ids = set(project.cases.filter(assumed=True).order_by().values_list("pk", flat=True))
    if any(entry.case_id in assumed_case_ids for entry in snapshot.slides):
        return [PATIENTS_UNKNOWN]
    return []
