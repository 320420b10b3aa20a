"""A batch of slides coming in, with the manifest's cases and labels, and predictions if there is a model."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.db import transaction

from annotations.labels import label_slide
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.sources import find_sources
from coverslip.jobs.batches import Batch
from coverslip.jobs.models import Job, Queue
from coverslip.jobs.queue import job_kind, submit
from coverslip.jobs.running import Run
from coverslip.jobs.transfer import discard_uploads
from coverslip.projects.models import Project
from coverslip.slides.importing import delete_slide, describe_slide, import_slide
from coverslip.slides.manifest import Row, check_mpp, name_key, read_manifest
from coverslip.slides.models import Slide
from coverslip.wording import counted, listed
from studies.blinding import extend_embargoes
from studies.cases import require_outside_studies
from training.predictions import forget_predictions, request_predictions
from training.starting import suggest_from_the_start


def start_slide_import(
    *,
    project: Project,
    paths: list[str],
    by: User | None,
    manifest: Path | None = None,
    mpp: float | None = None,
    stain: str = "",
) -> Job:
    """`mpp` and `stain` are for new slides whose row in the manifest gives none."""
    rows = read_manifest(manifest, project.answers) if manifest else {}
    arguments = {"paths": paths, "rows": [asdict(row) for row in rows.values()]}
    arguments |= {"mpp": None if mpp is None else check_mpp(mpp), "stain": stain.strip()[:40]}
    return submit(import_job, project=project, title="Import slides", arguments=arguments, by=by)


@job_kind("import-slides", Queue.SHORT)
def import_job(run: Run) -> dict[str, Any]:
    project, by, options = run.job.project, run.job.created_by, run.job.arguments
    rows = {name_key(row["file"]): Row(**row) for row in options["rows"]}
    sources = find_sources(map(Path, options["paths"]))
    if not sources:
        raise CoverslipError("There are no slides or images to import.")
    batch, imported, skipped, unmatched = Batch(run, len(sources)), list[str](), list[str](), dict(rows)
    names = Counter(name_key(source.path.name) for source in sources)
    # Listed files go first, so that an unlisted file's own case never takes a name that the manifest uses.
    for source in sorted(sources, key=lambda source: name_key(source.path.name) not in rows):
        name = name_key(source.path.name)
        with batch.item(source.path.name):
            listed_as = [key for key in (name_key(file.name) for file in source.files) if key in rows]
            for key in listed_as:
                unmatched.pop(key, None)
            if listed_as and names[name] > 1:
                raise CoverslipError("several files have this name, so the manifest's row could mean any of them")
            row = rows[listed_as[0]] if listed_as else Row()
            filled = replace(row, mpp=row.mpp or options["mpp"], stain=row.stain or options["stain"])
            slide, created = import_slide(project=project, source=source, row=filled, by=by)
            if not created and name_key(slide.name) != name:
                batch.notes.append(f"{source.path.name} was skipped: it is the same file as {slide.name}.")
            else:
                _apply_row(slide, row, options["mpp"], by)
                if filled.mpp and slide.mpp != filled.mpp:
                    kept = f"{slide.name} was there already and keeps its pixel size of {slide.mpp:g} µm"
                    batch.notes.append(f"{kept}. Change it with a manifest, or in the viewer under Details.")
            (imported if created else skipped).append(source.path.name)
    if unmatched:
        files = listed((row.file for row in unmatched.values()), most=20)
        batch.notes.append(f"No file was given for {counted(len(unmatched), 'row')} of the manifest: {files}.")
    request_predictions(project, parent=run.job)
    suggest_from_the_start(project)
    discard_uploads(options["paths"])
    summary = f"Imported {counted(len(imported), 'slide')}" + (f"; {len(skipped)} already there." if skipped else ".")
    return batch.result(summary, imported=imported, skipped=skipped, unmatched=[row.file for row in unmatched.values()])


def _apply_row(slide: Slide, row: Row, mpp: float | None, by: User | None) -> None:
    """Also for a slide that was there already: importing it again with a manifest is how people fill in the facts."""
    _describe(slide, replace(row, mpp=row.mpp or (None if slide.mpp else mpp)), by)
    if row.label and not slide.labels.filter(author=None, current=True, answer=row.label).exists():
        label_slide(slide=slide, answer=row.label, by=None)


@transaction.atomic
def _describe(slide: Slide, row: Row, by: User | None) -> bool:
    before = slide.mpp, slide.stain
    describe_slide(slide=slide, row=row, by=by)
    extend_embargoes(slide)
    if outdated := before != (slide.mpp, slide.stain):
        forget_predictions(slide)
    return outdated


@transaction.atomic
def correct_slides(*, slides: list[Slide], row: Row, by: User) -> None:
    """Change case, stain or pixel size; predictions that rested on the old values are made again."""
    if any([_describe(slide, row, by) for slide in slides]):  # noqa: C419 (every slide is to be changed)
        request_predictions(slides[0].project, parent=None)


@transaction.atomic
def remove_slide(*, slide: Slide, by: User) -> None:
    require_outside_studies(slide)
    forget_predictions(slide)
    delete_slide(slide=slide, by=by)
