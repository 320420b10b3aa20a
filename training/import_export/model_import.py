"""A model file becomes the project's newest version. It makes the calls at once only where no trained one does."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.conf import settings
from rest_framework import serializers

from annotations.import_export.class_mapping import parse_pairs
from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.models import Project
from coverslip.records import to_json
from coverslip.storage.checksums import record_checksums
from coverslip.storage.safe_zip import SafeZipReader, open_zip
from coverslip.web.api import FiniteFloat
from coverslip.wording import counted, listed
from training import priorities
from training.import_export.held_out import local_call_rule, local_cases
from training.import_export.jobs import IMPORT_MODEL
from training.import_export.model_export import MODEL_FORMAT
from training.import_export.validation import PART_SUFFIXES, admit_part_files, checked_card, validated
from training.job_progress import reporter_of
from training.methods.inference.card import CARD_FILE, Card, write_card
from training.methods.inference.sandbox import try_models
from training.methods.interface import Reporter
from training.methods.results import Evaluation
from training.methods.resume_checks import FITTED_FILE
from training.predictions.scheduling import request_predictions
from training.versions import gate
from training.versions.calibration import adopt_call_rule
from training.versions.cards import evaluate, next_number
from training.versions.models import ModelVersion
from training.versions.promotion import make_promoted


class _Estimate(serializers.Serializer):
    estimate = FiniteFloat(allow_null=True)
    n = serializers.IntegerField()
    low = FiniteFloat(allow_null=True)
    high = FiniteFloat(allow_null=True)
    cases = serializers.DictField(child=FiniteFloat(allow_null=True))


class _Metric(serializers.Serializer):
    title = serializers.CharField(max_length=200)
    value = _Estimate()


class _Origin(serializers.Serializer):
    project = serializers.CharField(max_length=100)
    number = serializers.IntegerField()
    metrics = serializers.ListField(child=_Metric(), max_length=2000)


def start_model_import(*, project: Project, path: Path, by: User | None, mapping: str = "") -> Job:
    """`mapping` is FROM=TO,... for the model's classes that have another name in the project."""
    with open_zip(path, "model", MODEL_FORMAT) as parcel:
        _card_for(project, parcel, mapping)
    arguments = {"path": str(path.absolute()), "mapping": mapping}
    return submit(
        IMPORT_MODEL, project=project, title="Import a model", arguments=arguments, by=by, priority=priorities.JUDGING
    )


def _card_for(project: Project, parcel: SafeZipReader, mapping: str) -> Card:
    document = parcel.json(CARD_FILE)
    card = checked_card(document)
    validated(_Origin, document.get("origin"), "the card's origin")
    labels_slides = any(part.scores_slides for part in card.parts)
    if labels_slides and not set(answers := card.answers) <= set(project.answers):
        raise CoverslipError(
            f"The model calls slides {listed(answers, 20)}, but the project's labels are {listed(project.answers, 20)}."
        )
    ids = _class_ids(card, project, mapping)
    # A class that the project lacks gets an id that no class has, as if it had been deleted since.
    classes = [replace(each, id=ids.get(each.name, -number)) for number, each in enumerate(card.classes, 1)]
    return replace(card, classes=classes, seen_cases=[], seen_slides=[], finds_like=[])


def _class_ids(card: Card, project: Project, mapping: str) -> dict[str, int]:
    own = {each.name.casefold(): each for each in project.classes.all()}
    names = {each.name.casefold(): each.name for each in card.classes}
    chosen = {}
    for pair in parse_pairs(mapping).items():
        source, target = map(str.casefold, pair)
        if source not in names or target not in own:
            raise CoverslipError(
                f"'{'='.join(pair)}' is not FROM=TO, with one of the model's classes ({listed(names.values(), 20)}) "
                f"and one of the project's ({listed(map(str, own.values()), 20)})."
            )
        chosen[names[source]] = own[target]
    if len(set(chosen.values())) < len(chosen):
        raise CoverslipError("The mapping gives two of the model's classes the same class of the project.")
    matched = {name: own[key] for key, name in names.items() if key in own and own[key] not in chosen.values()} | chosen
    if lacking := [name for name in card.targets if name not in matched or not matched[name].is_target]:
        example = next(each for each in own.values() if each.is_target)
        raise CoverslipError(
            f"The model finds {listed(lacking)}, which the project has not as a target. Add that under Classes and "
            f"settings, or map it, as in {lacking[0]}={example}."
        )
    return {name: each.pk for name, each in matched.items()}


def run_import_model(run: Run, arguments: dict[str, Any]) -> dict[str, Any]:
    version = run.job.project.versions.filter(pk=arguments.get("version", 0)).first() or _install(run)
    discard_uploads([arguments["path"]])
    if not version.verdict:
        _judge(version, run, reporter_of(run, "Trying it on this project's validation cases"))
    return {
        "summary": f"Imported as version {version.number}. {version.verdict}",
        "version": version.number,
        "promoted": version.promoted,
        "notes": version.evaluation.caveats,
        "metrics": to_json(version.evaluation.estimates),
    }


def _install(run: Run) -> ModelVersion:
    job, project = run.job, run.job.project
    with (
        open_zip(Path(job.arguments["path"]), "model", MODEL_FORMAT) as parcel,
        tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch,
    ):
        card, staging = _card_for(project, parcel, job.arguments["mapping"]), Path(scratch) / "model"
        for part in card.plans:
            (staging / part).mkdir(parents=True)
        parcel.unpack(
            lambda name: name.partition("/")[0] in card.plans and name.endswith(PART_SUFFIXES),
            staging,
            lambda _: run.report(0, "Checking the model"),
        )
        admit_part_files(card, staging)
        write_card(staging, card)
        try_models([staging])
        for part in card.plans:
            (staging / part / FITTED_FILE).touch()
        record_checksums(staging)
        with run.fenced(exclusive=True):
            version = project.versions.create(number=next_number(project), card=card, evaluation=Evaluation([]))
            job.arguments["version"] = version.pk
            job.save(update_fields=["arguments"])
            record(job.created_by, "imported model", version)
            shutil.rmtree(version.folder, ignore_errors=True)  # left by an import that died just here
            version.folder.parent.mkdir(parents=True, exist_ok=True)
            staging.rename(version.folder)
    return version


def _judge(version: ModelVersion, run: Run, report: Reporter) -> None:
    with run.fenced(exclusive=True):
        data, key = local_cases(version)
    version.evaluation = evaluate(version, data, key, report, with_pictures=False)
    version.evaluation.caveats.extend(_caveats(version))
    version.gate_scores[key] = gate.scores_of(version, version.evaluation)
    if list(version.project.classes.values_list("name", flat=True)) == list(data.classes):  # or they would be misread
        gate.score_rivals(version, data, key, report)
    rule = local_call_rule(version, data, report) if gate.judge(version, key) else None
    with run.fenced(exclusive=True):
        if gate.judge(version, key) and rule:
            adopt_call_rule(version, rule, final=True)
            make_promoted(version, by=run.job.created_by)
        version.save(update_fields=["evaluation", "gate_scores", "verdict", "gate"])
        request_predictions(version.project, parent=run.job)


def _caveats(version: ModelVersion) -> list[str]:
    project, card, caveats = version.project, version.card, []
    if card.synthetic:
        caveats.append("It learnt from synthetic slides.")
    if others := project.classes.filter(is_target=True).exclude(pk__in=version.target_ids):
        caveats.append(
            f"It does not find {listed(map(str, others))}, so it is not scored here and no round goes on from it."
        )
    elif card.method != project.method:
        caveats.append(f"Its method is {card.method}, so only a round of that method goes on from it.")
    if dropped := [each.name for each in card.classes if each.id < 0]:
        caveats.append(f"The project lacks its classes {listed(dropped)}; anything that it calls so is not shown.")
    held_out, files = project.slides.exclude(case__split__in=["", "train"]), set(card.seen_files)
    if seen := len({case for case, digest in held_out.values_list("case", "sha256") if digest in files}):
        caveats.append(
            f"It has already seen {counted(seen, 'held-out case')} of this project, which flatters it there."
        )
    return caveats
