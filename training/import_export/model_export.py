"""Exporting a version as one file with its card and weights. The file names no patient, case or slide."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from coverslip.accounts.models import User
from coverslip.audit.events import record_event
from coverslip.errors import CoverslipError
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.records import to_json
from coverslip.references import references_in
from coverslip.slides.models import Slide
from coverslip.storage.files import read_json
from coverslip.storage.safe_zip import write_zip
from training.import_export.jobs import EXPORT_MODEL, VersionExportArguments
from training.import_export.validation import json_leaves, part_files
from training.methods.inference.card import CARD_FILE, Card, ModelOrigin, OriginMetric
from training.versions.integrity import require_intact
from training.versions.models import ModelVersion

MODEL_FORMAT = 1


def start_model_export(*, version: ModelVersion, by: User | None, out: Path | None = None) -> Job:
    record_event(by, "exported model", version)
    arguments = VersionExportArguments(version=version.pk, out=str(out.absolute()) if out else None)
    return submit(
        EXPORT_MODEL, project=version.project, title=f"Export version {version.number}", arguments=arguments, by=by
    )


def run_export_model(run: Run, arguments: VersionExportArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    require_intact(version)
    file_name = f"{slugify(version.project.name)}-version-{version.number}.model.zip"
    _write_model_file(version, Path(arguments["out"] or run.job.folder / file_name))
    result = {
        "summary": f"Exported version {version.number} with its card. The file names no case or slide.",
        "version": version.number,
    }
    if not arguments["out"]:
        result["download"] = file_name
    return result


def _write_model_file(version: ModelVersion, destination: Path) -> None:
    slides = list(version.project.slides.only("project", "name"))
    with write_zip(destination, "model", MODEL_FORMAT) as archive:
        card = to_json(_anonymous_card(version))
        _require_no_slide_names(card, slides, "card")
        archive.add_json(CARD_FILE, card)
        for part in version.card.parts:
            for path in part_files(version.folder / part.name):
                member = path.relative_to(version.folder).as_posix()
                if path.name in part.about_slides:
                    archive.add_json(member, part.about_slides[path.name])
                elif path.suffix == ".json":
                    document = read_json(path)
                    _require_no_slide_names(document, slides, member)
                    archive.add_json(member, document)
                else:
                    archive.add_file(member, path)


def _require_no_slide_names(document: Any, slides: list[Slide], where: str) -> None:
    """A method may store what it likes, so each of its documents is searched."""
    text = "\n".join({value for value in json_leaves(document) if isinstance(value, str)})
    named = [str(reference) for reference in references_in(text) if reference.subject == "slide"]
    named += [slide.reference for slide in slides if "." in slide.name and slide.name in text]
    if named:
        raise CoverslipError(f"The model's {where} names the slide {named[0]}, so it is not exported.")


def _anonymous_card(version: ModelVersion) -> Card:
    """The card with numbers for cases, and file hashes for slides, which only somebody with the file can recognise."""
    card = version.card
    seen_cases = version.seen_cases
    slides = version.project.slides.values_list("case", "sha256")
    hashes = {sha256 for case_id, sha256 in slides if case_id in seen_cases}
    cases = dict.fromkeys([*card.learnt_from, *card.tuned_on])
    pseudonyms = {case: f"imported case {number}" for number, case in enumerate(cases, 1)}
    return replace(
        card,
        plans={name: replace(plan, caveats=[]) for name, plan in card.plans.items()},
        classes=[replace(shape_class, id=number) for number, shape_class in enumerate(card.classes, 1)],
        learnt_from=[pseudonyms[case] for case in card.learnt_from],
        tuned_on=[pseudonyms[case] for case in card.tuned_on],
        seen_cases=[],
        seen_slides=[],
        seen_files=sorted({*hashes, *card.seen_files}),
        finds_like=[],
        continues=None,
        origin=card.origin or _origin(version),
    )


def _origin(version: ModelVersion) -> ModelOrigin:
    metrics = []
    for metric in version.evaluation.metrics:
        cases = {f"case {number}": value for number, value in enumerate(metric.value.cases.values(), 1)}
        metrics.append(OriginMetric(metric.title, replace(metric.value, cases=cases), metric.key, metric.sentence))
    return ModelOrigin(version.project.name, version.number, metrics, version.created_at.date().isoformat())
