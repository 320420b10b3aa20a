"""Cross-validation on the labels as they are now. Test cases stay out, and no split is fixed by it."""

import shutil
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Max

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.kinds import JobKind
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip.wording import counted
from training import priorities
from training.evaluation.jobs import CROSS_VALIDATE
from training.evaluation.models import CrossValidation
from training.job_progress import reporter_of
from training.methods.data import Dataset
from training.methods.folds import Design, Fold, cross_validate, make_folds
from training.methods.interface import Part, Request
from training.methods.progress import stage
from training.methods.registry import get_method, method_within
from training.methods.results import Evaluation
from training.rounds.patient_caveats import caveats_on_patients
from training.rounds.proposal import data_for
from training.rounds.slide_errors import naming_unreadable_slides
from training.rounds.snapshot_records import Snapshot
from training.rounds.snapshots import dataset_of, take_snapshot
from training.rounds.training_lock import machine_training_lock
from training.versions.redaction import HiddenSlides


@dataclass(frozen=True)
class CrossValidationProposal:
    """`parts` and `caveats` are sentences: on the folds of each part that can be tried, and on those that cannot."""

    method: str
    snapshot: Snapshot
    parts: dict[str, str]
    caveats: list[str]
    seconds: float


def _all_cases(part: Part, snapshot: Snapshot, project: Project) -> Dataset:
    data = dataset_of(snapshot, project)
    everything = {each.id: each for each in (*data.train, *data.validation, *data.calibration)}
    return data_for(part, replace(data, train=list(everything.values()), validation=(), calibration=()))


def propose_cross_validation(
    project: Project, method: str, request: Request, design: Design, only: Collection[str] = ()
) -> CrossValidationProposal:
    """Writes nothing. Raises if no part can be tried."""
    method, snapshot = method_within(method, project.method), take_snapshot(project)
    request = replace(request, options=get_method(method).checked(request.options))
    wanted = [(part, _all_cases(part, snapshot, project)) for part in get_method(method).parts]
    wanted = [(part, data) for part, data in wanted if not only or part.name in only]
    parts, caveats, seconds = {}, [], 0.0
    for part, data in [(part, data) for part, data in wanted if data.train] or wanted[:1]:
        try:
            folds = make_folds(part, data, design, request.seed)
        except CoverslipError as error:
            caveats.append(str(error))
        else:
            parts[part.name] = _described(data, folds)
            seconds += (
                sum(fold.share for fold in folds) * part.plan(replace(folds[0].data, validation=()), request).seconds
            )
    if not parts:
        raise CoverslipError(caveats[0])
    caveats += caveats_on_patients(project, snapshot)
    return CrossValidationProposal(method, snapshot, parts, caveats, seconds)


def _described(data: Dataset, folds: list[Fold]) -> str:
    cases, repeats = len({each.case for each in data.train}), 1 + max(fold.repeat for fold in folds)
    count = sum(fold.share == 1 for fold in folds) // repeats
    how = "each left out in turn" if count == cases else f"in {count} folds"
    return f"{counted(cases, 'case')}, {how}" + (f", dealt {repeats} times." if repeats > 1 else ".")


@transaction.atomic
def start_cross_validation(
    *, project: Project, by: User | None, method: str = "", preset: str = "standard", seed: int = 0,
    minutes: float | None = None, only: Collection[str] = (), kind: JobKind[Any] | None = None,
    arguments: dict[str, Any] | None = None, options: dict[str, str] | None = None, **layout: Any,
) -> CrossValidation:  # fmt: skip
    """Another `kind` of job may run it, by `carry_out`, as a step of its own work."""
    lock(project)
    design = Design(**layout)
    try:
        trial = propose_cross_validation(
            project, method, Request(preset, seed, minutes, options=options or {}), design, only
        )
    except CoverslipError as error:
        raise CoverslipError(HiddenSlides(by, project).sentence(str(error))) from None
    number = 1 + project.cross_validations.aggregate(last=Max("number", default=0))["last"]
    about: dict[str, Any] = {
        "title": f"Cross-validation {number}",
        "arguments": arguments or {},
        "priority": priorities.KEPT,
    }
    about["wants_gpu"] = get_method(trial.method).wants_gpu(preset)
    started = project.cross_validations.create(
        number=number,
        job=submit(kind or CROSS_VALIDATE, project=project, by=by, **about),
        method=trial.method,
        request={
            "preset": preset,
            "seed": seed,
            "minutes": minutes,
            "options": get_method(trial.method).checked(options),
        },
        design=asdict(design),
        snapshot=trial.snapshot,
        parts=trial.parts,
        evaluation=Evaluation([], caveats=trial.caveats),
    )
    record(by, "started cross-validation", started, preset=preset, method=trial.method)
    return started


def carry_out(run: Run) -> CrossValidation:
    this = CrossValidation.objects.get(job=run.job)
    parts = [] if this.done else [part for part in get_method(this.method).parts if part.name in this.parts]
    for index, part in enumerate(parts):
        report = stage(reporter_of(run), index / len(parts), 1 / len(parts))
        data, request = _all_cases(part, this.snapshot, this.project), Request(**this.request)
        folds = make_folds(part, data, Design(**this.design), request.seed)
        with machine_training_lock(run):
            evaluation, guesses = cross_validate(part, data, folds, request, run.job.folder / part.name, report)
        this.evaluation += evaluation
        this.guesses |= guesses
    with run.fenced():
        this.done = True
        this.save(update_fields=["evaluation", "guesses", "done"])
    shutil.rmtree(run.job.folder, ignore_errors=True)
    return this


def run_cross_validate(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    with naming_unreadable_slides(run.job.project):
        this = carry_out(run)
    return {
        "summary": " ".join(f"The {part}: {folds}" for part, folds in this.parts.items()),
        "number": this.number,
        "notes": HiddenSlides(run.job.created_by, this.project).sentences(this.evaluation.caveats),
        "metrics": to_json(this.evaluation.estimates),
        "tables": to_json(this.evaluation.tables),
        "charts": to_json(this.evaluation.charts),
    }
