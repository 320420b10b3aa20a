"""Importing a model file as the project's newest version. It is promoted only if no trained version is."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.models import Project, Split
from coverslip.records import to_json
from coverslip.storage.checksums import record_checksums
from coverslip.storage.safe_zip import SafeZipReader, open_zip
from coverslip.wording import counted, listed
from training import priorities
from training.import_export.class_matching import match_classes
from training.import_export.jobs import IMPORT_MODEL, ModelImportArguments
from training.import_export.local_calibration import claim_held_out_cases, local_call_rule
from training.import_export.model_export import MODEL_FORMAT
from training.import_export.validation import PART_SUFFIXES, admit_part_files, check_origin, parse_card
from training.job_progress import job_reporter
from training.methods.inference.card import CARD_FILE, Card, write_card
from training.methods.inference.sandbox import check_models_in_sandbox
from training.methods.interface import Reporter
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE
from training.predictions.scheduling import request_predictions
from training.versions import gate
from training.versions.calibration import adopt_call_rule
from training.versions.cards import evaluate, next_version_number
from training.versions.erased_files import lock_known_slides, with_local_erasures
from training.versions.models import ModelVersion
from training.versions.promotion import make_promoted


def start_model_import(*, project: Project, path: Path, by: User | None, mapping: str = "") -> Job:
    """Check the file's card and queue the import.

    `mapping` is FROM=TO,... for the model's classes that have another name in the project.
    """
    with open_zip(path, "model", MODEL_FORMAT) as archive:
        _read_card(archive, project, mapping)
    arguments = ModelImportArguments(path=str(path.absolute()), mapping=mapping)
    return submit(
        IMPORT_MODEL, project=project, title="Import a model", arguments=arguments, by=by, priority=priorities.JUDGING
    )


def run_import_model(run: Run, arguments: ModelImportArguments) -> dict[str, Any]:
    version = run.job.project.versions.filter(pk=arguments.get("version", 0)).first()
    if version is None:
        version = _install(run, arguments)
    discard_uploads([arguments["path"]])
    if not version.verdict:
        _judge(version, run, job_reporter(run, "Trying it on this project's validation cases"))
    return {
        "summary": f"Imported as version {version.number}. {version.verdict}",
        "version": version.number,
        "promoted": version.promoted,
        "notes": version.evaluation.caveats,
        "metrics": to_json(version.evaluation.estimates),
    }


def _read_card(archive: SafeZipReader, project: Project, mapping: str) -> Card:
    """The file's card, checked, and with the ids of this project's classes."""
    document = archive.json(CARD_FILE)
    card = parse_card(document)
    check_origin(document)
    scores_slides = any(part.scores_slides for part in card.parts)
    if scores_slides and not set(card.answers) <= set(project.answers):
        raise CoverslipError(
            f"The model's labels are {listed(card.answers, 20)}, "
            f"but the project's labels are {listed(project.answers, 20)}."
        )
    class_ids = match_classes(card, project, mapping)
    classes = []
    for number, model_class in enumerate(card.classes, 1):
        # A class that the project lacks gets an id that no class has, as if it had been deleted since.
        classes.append(replace(model_class, id=class_ids.get(model_class.name, -number)))
    return replace(card, classes=classes, seen_cases=[], seen_slides=[], finds_like=[])


def _install(run: Run, arguments: ModelImportArguments) -> ModelVersion:
    """Unpack and check the model in a scratch folder, and only then make it a version."""
    job = run.job
    project = job.project
    with (
        open_zip(Path(arguments["path"]), "model", MODEL_FORMAT) as archive,
        tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch,
    ):
        card = _read_card(archive, project, arguments["mapping"])
        staging = Path(scratch) / "model"
        _unpack_and_check(archive, card, staging, run)
        with run.fenced(exclusive=True):
            card = with_local_erasures(card, project)
            write_card(staging, card)
            record_checksums(staging, CARD_FILE)
            lock_known_slides(project, card)
            version = project.versions.create(number=next_version_number(project), card=card, evaluation=Evaluation([]))
            job.arguments["version"] = version.pk
            job.save(update_fields=["arguments"])
            record_event(job.created_by, "imported model", version)
            shutil.rmtree(version.folder, ignore_errors=True)  # left by an import that died just here
            version.folder.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(version.folder)
    return version


def _unpack_and_check(archive: SafeZipReader, card: Card, staging: Path, run: Run) -> None:
    def is_part_file(name: str) -> bool:
        part_name = name.partition("/")[0]
        return part_name in card.plans and name.endswith(PART_SUFFIXES)

    for part_name in card.plans:
        (staging / part_name).mkdir(parents=True)
    archive.unpack(is_part_file, staging, lambda _: run.report(0, "Checking the model"))
    admit_part_files(card, staging)
    write_card(staging, card)
    check_models_in_sandbox([staging])
    for part_name in card.plans:
        (staging / part_name / FITTED_FILE).touch()
    record_checksums(staging)


def _judge(version: ModelVersion, run: Run, report: Reporter) -> None:
    """Score the version on the project's validation cases, and calibrate and promote it if it passes the gate."""
    with run.fenced(exclusive=True):
        data, key = claim_held_out_cases(version)
    version.evaluation = evaluate(version, data, key, report, with_pictures=False)
    version.evaluation.caveats.extend(_caveats(version))
    version.gate_scores[key] = gate.extract_scores(version, version.evaluation)
    project_class_names = list(version.project.classes.values_list("name", flat=True))
    if project_class_names == list(data.classes):  # otherwise the rivals' answers would be misread
        gate.score_rivals(version, data, key, report)
    rule = None
    if gate.judge(version, key):
        rule = local_call_rule(version, data, report)
    with run.fenced(exclusive=True):
        still_passes = gate.judge(version, key)  # the project may have changed while it was calibrated
        if still_passes and rule:
            adopt_call_rule(version, rule, final=True)
            make_promoted(version, by=run.job.created_by)
        version.save(update_fields=["evaluation", "gate_scores", "verdict", "gate"])
        request_predictions(version.project, parent=run.job)


def _caveats(version: ModelVersion) -> list[str]:
    card = version.card
    caveats = []
    if card.synthetic:
        caveats.append("It learnt from synthetic slides.")
    missing = version.missing_targets()
    if missing and card.needs_target:
        names = listed(map(str, missing))
        lack = f"find {names}" if missing.exclude(pk__in=version.found_ids) else f"count {names} towards positive"
        caveats.append(f"It does not {lack}, so it is not scored here and no round goes on from it.")
    elif card.erased:
        caveats.append("It saw a case that has been erased, so no round goes on from it.")
    elif card.method != version.project.method:
        caveats.append(f"Its method is {card.method}, so only a round of that method goes on from it.")
    caveats += _class_caveats(version)
    if seen := _count_seen_held_out_cases(version):
        caveats.append(
            f"It has already seen {counted(seen, 'held-out case')} of this project, which flatters it there."
        )
    return caveats


def _class_caveats(version: ModelVersion) -> list[str]:
    card = version.card
    caveats = []
    unmatched = [model_class.name for model_class in card.classes if model_class.id < 0]
    if unmatched:
        caveats.append(f"The project lacks its classes {listed(unmatched)}; anything that it names so is not shown.")
    classes = version.project.classes
    if not card.needs_target and (lacking := classes.learnt().exclude(pk__in=version.found_ids)):
        caveats.append(f"It does not find {listed(map(str, lacking))}. Draw some, and a quick round adds that.")
    if unwanted := classes.filter(pk__in=version.found_ids).exclude(pk__in=classes.learnt()):
        caveats.append(
            f"It finds {listed(map(str, unwanted))}, which this project does not learn, so a round would forget that. "
            "You can have it learnt under Classes and settings."
        )
    return caveats


def _count_seen_held_out_cases(version: ModelVersion) -> int:
    known = version.project.cases.filter(pk__in=version.cases_known_by_file)
    return known.exclude(split__in=["", Split.TRAIN]).count()
