"""A version as one file: its card and weights, and nothing that names a patient, a case or a slide."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from django.utils.text import slugify

from coverslip.accounts.models import User
from coverslip.audit.events import record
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
from training.import_export.validation import leaves, part_files
from training.methods.inference.card import CARD_FILE, Card, ModelOrigin, OriginMetric
from training.versions.integrity import require_intact
from training.versions.models import ModelVersion

MODEL_FORMAT = 1


def start_model_export(*, version: ModelVersion, by: User | None, out: Path | None = None) -> Job:
    record(by, "exported model", version)
    arguments = VersionExportArguments(version=version.pk, out=str(out.absolute()) if out else None)
    return submit(
        EXPORT_MODEL, project=version.project, title=f"Export version {version.number}", arguments=arguments, by=by
    )


def run_export_model(run: Run, arguments: VersionExportArguments) -> dict[str, Any]:
    version = ModelVersion.objects.get(pk=arguments["version"])
    require_intact(version)
    name, out = f"{slugify(version.project.name)}-version-{version.number}.model.zip", arguments["out"]
    slides = list(version.project.slides.only("project", "name"))
    with write_zip(Path(out or run.job.folder / name), "model", MODEL_FORMAT) as packer:
        packer.add_json(CARD_FILE, _nameless(to_json(public_card(version)), slides, "card"))
        for part in version.card.parts:
            for path in part_files(version.folder / part.name):
                inner = path.relative_to(version.folder).as_posix()
                if path.name in part.about_slides:
                    packer.add_json(inner, part.about_slides[path.name])
                elif path.suffix == ".json":
                    packer.add_json(inner, _nameless(read_json(path), slides, inner))
                else:
                    packer.add_file(inner, path)
    summary = f"Exported version {version.number} with its card. The file names no case or slide."
    return {"summary": summary, "version": version.number} | ({} if out else {"download": name})


def _nameless(document: Any, slides: list[Slide], where: str) -> Any:
    """A method may store what it likes, so its word is not taken for it."""
    text = "\n".join({each for each in leaves(document) if isinstance(each, str)})
    named = [str(reference) for reference in references_in(text) if reference.subject == "slide"]
    named += [slide.reference for slide in slides if "." in slide.name and slide.name in text]
    if named:
        raise CoverslipError(f"The model's {where} names the slide {named[0]}, so it is not exported.")
    return document


def public_card(version: ModelVersion) -> Card:
    """Cases are numbered. Slides go by the hashes of their files, which only somebody who has a file can recognise."""
    card, seen = version.card, version.seen_cases
    hashes = {digest for case, digest in version.project.slides.values_list("case", "sha256") if case in seen}
    cases = dict.fromkeys([*card.learnt_from, *card.tuned_on])
    numbered = {case: f"imported case {number}" for number, case in enumerate(cases, 1)}
    return replace(
        card,
        plans={name: replace(plan, caveats=[]) for name, plan in card.plans.items()},
        classes=[replace(record, id=number) for number, record in enumerate(card.classes, 1)],
        learnt_from=[numbered[case] for case in card.learnt_from],
        tuned_on=[numbered[case] for case in card.tuned_on],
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
