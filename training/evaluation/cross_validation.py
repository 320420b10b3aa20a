"""Cross-validation on the labels as they are now. Test cases stay out, and no split is fixed by it."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Max

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import JobKind, NoArguments
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip.wording import counted
from training import priorities
from training.evaluation.jobs import CROSS_VALIDATE
from training.evaluation.models import CrossValidation, CrossValidationRequest
from training.job_progress import explain_unreadable_slides, job_reporter
from training.methods.data import Dataset
from training.methods.folds import Design, Fold, cross_validate, make_folds
from training.methods.interface import Part, Reporter, Request
from training.methods.progress import stage
from training.methods.registry import get_method, resolve_method_name
from training.methods.results import Evaluation
from training.rounds.proposal import NotReady, caveats_on_patients, class_problems, dataset_for_part
from training.rounds.snapshot_records import Snapshot
from training.rounds.snapshots import build_dataset, take_snapshot
from training.rounds.training_lock import machine_training_lock
from training.versions.redaction import HiddenSlides


@dataclass(frozen=True)
class CrossValidationProposal:
    """A cross-validation that has not been stored yet."""

    method: str
    snapshot: Snapshot
    parts: dict[str, str]
    """For each part that can be cross-validated, a sentence on its folds."""
    caveats: list[str]
    seconds: float


def propose_cross_validation(
    project: Project, method: str, request: Request, design: Design, only: Collection[str] = ()
) -> CrossValidationProposal:
    """Plan one for the parts named in `only`, or for all. Writes nothing, and raises if no part has enough labels."""
    method = resolve_method_name(method, project.method)
    get_method(method).check_preset(request.preset)
    snapshot = take_snapshot(project)
    if problems := class_problems(get_method(method), build_dataset(replace(snapshot, slides=[]), project)):
        raise NotReady(problems)
    request = replace(request, options=get_method(method).checked(request.options))
    descriptions = {}
    caveats = []
    seconds = 0.0
    for part, data in _labelled_parts(project, method, snapshot, only):
        try:
            folds = make_folds(part, data, design, request.seed)
        except CoverslipError as error:
            caveats.append(str(error))
            continue
        descriptions[part.name] = _describe_lab_folds(folds) if design.by_lab else _describe_folds(data, folds)
        if design.by_lab:
            caveats += _caveats_on_labs(part, data)
        fold_plan = part.plan(replace(folds[0].data, validation=()), request)
        seconds += sum(fold.share for fold in folds) * fold_plan.seconds
    if not descriptions:
        raise CoverslipError(caveats[0])
    caveats += caveats_on_patients(project, snapshot)
    return CrossValidationProposal(method, snapshot, descriptions, caveats, seconds)


@transaction.atomic
def start_cross_validation(
    *,
    project: Project,
    by: User | None,
    method: str = "",
    preset: str = "standard",
    seed: int = 0,
    minutes: float | None = None,
    options: dict[str, str] | None = None,
    folds: int | None = None,
    repeats: int = 1,
    learning_curve: bool = False,
    by_lab: bool = False,
    only: Collection[str] = (),
    kind: JobKind[Any] = CROSS_VALIDATE,
    arguments: Mapping[str, Any] | None = None,
) -> CrossValidation:
    """Store a cross-validation and queue its job. Another `kind` of job may run it as one step of its own work."""
    lock_project(project)
    design = Design(folds, repeats, learning_curve, by_lab)
    try:
        request = Request(preset, seed, minutes, options=options or {})
        proposal = propose_cross_validation(project, method, request, design, only)
    except CoverslipError as error:
        raise CoverslipError(HiddenSlides(by, project).sentence(str(error))) from None
    chosen_method = get_method(proposal.method)
    number = 1 + project.cross_validations.aggregate(last=Max("number", default=0))["last"]
    job = submit(
        kind,
        project=project,
        by=by,
        title=f"Cross-validation {number}",
        arguments=arguments or {},
        priority=priorities.PINNED,
        wants_gpu=chosen_method.wants_gpu(preset),
    )
    checked_options = chosen_method.checked(options)
    cross_validation = project.cross_validations.create(
        number=number,
        job=job,
        method=proposal.method,
        request=CrossValidationRequest(preset=preset, seed=seed, minutes=minutes, options=checked_options),
        design=asdict(design),
        snapshot=proposal.snapshot,
        parts=proposal.parts,
        evaluation=Evaluation([], caveats=proposal.caveats),
    )
    record_event(by, "started cross-validation", cross_validation, preset=preset, method=proposal.method)
    return cross_validation


def run_cross_validate(run: Run, arguments: NoArguments) -> dict[str, Any]:
    with explain_unreadable_slides(run.job.project):
        cross_validation = run_folds(run)
    evaluation = cross_validation.evaluation
    return {
        "summary": " ".join(f"The {part}: {folds}" for part, folds in cross_validation.parts.items()),
        "number": cross_validation.number,
        "notes": HiddenSlides(run.job.created_by, cross_validation.project).sentences(evaluation.caveats),
        "metrics": to_json(evaluation.estimates),
        "tables": to_json(evaluation.tables),
        "charts": to_json(evaluation.charts),
    }


def run_folds(run: Run) -> CrossValidation:
    """Train and score the folds of the job's cross-validation, unless that is done, and save the results."""
    cross_validation = CrossValidation.objects.get(job=run.job)
    if not cross_validation.done:
        parts = [part for part in get_method(cross_validation.method).parts if part.name in cross_validation.parts]
        for index, part in enumerate(parts):
            report = stage(job_reporter(run), index / len(parts), 1 / len(parts))
            _add_part_results(cross_validation, part, run, report)
    with run.fenced():
        cross_validation.done = True
        cross_validation.save(update_fields=["evaluation", "guesses", "done"])
    shutil.rmtree(run.job.folder, ignore_errors=True)
    return cross_validation


def _add_part_results(cross_validation: CrossValidation, part: Part, run: Run, report: Reporter) -> None:
    data = _pooled_dataset(part, cross_validation.snapshot, cross_validation.project)
    request = Request(**cross_validation.request)
    folds = make_folds(part, data, Design(**cross_validation.design), request.seed)
    with machine_training_lock(run):
        evaluation, guesses = cross_validate(part, data, folds, request, run.job.folder / part.name, report)
    cross_validation.evaluation += evaluation
    cross_validation.guesses |= guesses


def _labelled_parts(
    project: Project, method: str, snapshot: Snapshot, only: Collection[str]
) -> list[tuple[Part, Dataset]]:
    """The wanted parts that have labels, each with its data. If none has, the first stays, to say what it needs."""
    wanted = []
    for part in get_method(method).parts:
        if not only or part.name in only:
            wanted.append((part, _pooled_dataset(part, snapshot, project)))
    labelled = [(part, data) for part, data in wanted if data.train]
    return labelled or wanted[:1]


def _pooled_dataset(part: Part, snapshot: Snapshot, project: Project) -> Dataset:
    """A part's data with the slides of all splits in `train`, from where the folds take them."""
    data = build_dataset(snapshot, project)
    examples = {example.id: example for example in (*data.train, *data.validation, *data.calibration)}
    return dataset_for_part(part, replace(data, train=list(examples.values()), validation=(), calibration=()))


def _caveats_on_labs(part: Part, data: Dataset) -> list[str]:
    unnamed = {example.case for example in data.train if not example.lab}
    if not unnamed:
        return []
    cases = counted(len(unnamed), "case")
    return [f"The {part.name} neither learns from nor is tried on {cases} without a laboratory."]


def _describe_lab_folds(folds: list[Fold]) -> str:
    cases: set[str] = set()
    for fold in folds:
        cases.update(example.case for example in fold.data.validation)
    lab_count = len({fold.lab for fold in folds})
    repeats = 1 + max(fold.repeat for fold in folds)
    repetition = f", with {repeats} seeds" if repeats > 1 else ""
    return f"{counted(len(cases), 'case')} from {lab_count} laboratories, each laboratory left out in turn{repetition}."


def _describe_folds(data: Dataset, folds: list[Fold]) -> str:
    case_count = len({example.case for example in data.train})
    repeats = 1 + max(fold.repeat for fold in folds)
    fold_count = sum(fold.share == 1 for fold in folds) // repeats  # the smaller ones are for the learning curve
    layout = "each left out in turn" if fold_count == case_count else f"in {fold_count} folds"
    repetition = f", dealt {repeats} times" if repeats > 1 else ""
    return f"{counted(case_count, 'case')}, {layout}{repetition}."
