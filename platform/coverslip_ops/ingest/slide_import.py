"""Starting and running the job that imports a batch of slides, after which any model predicts them."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction

from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.imaging.conversion.tiff_pages import parse_pages_option
from coverslip.jobs.files import discard_uploads
from coverslip.jobs.models import Job
from coverslip.jobs.queue import submit
from coverslip.jobs.runner import Run
from coverslip.projects.access import lock_project
from coverslip.projects.models import Project
from coverslip.slides.case_details import CaseCodes
from coverslip.slides.folders import allowed_roots, require_allowed
from coverslip.slides.manifest import check_mpp
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_notes import plan_notes
from coverslip.slides.manifest_plan import Plan
from coverslip.slides.windows import refit_windows
from coverslip_ops.ingest.jobs import IMPORT_SLIDES, ImportSlidesArguments
from coverslip_ops.ingest.listing import Listing
from coverslip_ops.ingest.planning import plan_slide_import
from coverslip_ops.ingest.slide_batch import SlideBatchImporter
from training.assist.similar.scheduling import index_new_slides
from training.predictions.scheduling import request_predictions
from training.rounds.lifecycle import start_untrained_round


def start_slide_import(
    *,
    project: Project,
    paths: list[str],
    by: User | None,
    manifest: Path | None = None,
    choices: Choices | None = None,
    in_place: bool = False,
    confined: bool = False,
    **options: Any,
) -> Job:
    """Check the manifest, or the tables among the files, and queue the import. See `submit_slide_import`."""
    choices = choices or Choices()
    listing = Listing(roots=allowed_roots(project) if confined or in_place else None)
    listing.add(map(Path, paths))
    plan = Plan()
    if manifest or listing.tables or choices != Choices():
        plan = plan_slide_import(project, listing, manifest, choices)
        plan.check()
    return submit_slide_import(
        project=project, paths=paths, plan=plan, by=by, in_place=in_place, confined=confined, **options
    )


def submit_slide_import(
    *,
    project: Project,
    paths: list[str],
    plan: Plan,
    by: User | None,
    mpp: float | None = None,
    stain: str = "",
    pages: str = "",
    in_place: bool = False,
    confined: bool = False,
    title: str = "Import slides",
) -> Job:
    """`mpp` and `stain` only fill in what the manifest, the file and a slide that is there already leave open.

    A `confined` import, like one in place, reads nothing outside the project's allowed folders.
    """
    if in_place:
        require_allowed(map(Path, paths), allowed_roots(project))
    check_options(mpp=mpp, pages=pages)
    codes = CaseCodes(project)
    arguments = ImportSlidesArguments(
        paths=paths,
        rows=[asdict(codes.without_name(row)) for _, row in plan.merged_rows],
        notes=plan_notes(plan, by_case=False),
        pages=parse_pages_option(pages),
        mpp=mpp,
        stain=stain.strip()[:40],
        in_place=in_place,
        confined=confined or in_place,
    )
    if plan.problems:
        arguments["refusal"] = plan.problems[0]
    return submit(IMPORT_SLIDES, project=project, title=title, arguments=arguments, by=by)


def check_options(*, mpp: float | None, pages: str) -> None:
    parse_pages_option(pages)
    if mpp is not None:
        check_mpp(mpp)


@transaction.atomic
def import_unclear_files(*, job: Job, pages: str, by: User) -> Job:
    """Queue another import for the files that `job` has listed as `unclear`. `pages` says what their pages are."""
    lock_project(job.project)
    job.refresh_from_db()
    if job.kind != IMPORT_SLIDES.name or not job.result.get("unclear") or job.result.get("answered"):
        raise CoverslipError("This job has no open question.")
    arguments = IMPORT_SLIDES.typed_arguments(job).copy()
    arguments["pages"] = parse_pages_option(pages)
    job.arguments = IMPORT_SLIDES.without_file_arguments(job.arguments)
    job.result["answered"] = True
    job.save(update_fields=["arguments", "result"])
    return submit(IMPORT_SLIDES, project=job.project, title=job.title, arguments=arguments, by=by)


def run_import_slides(run: Run, arguments: ImportSlidesArguments) -> dict[str, Any]:
    if "refusal" in arguments:
        raise CoverslipError(arguments["refusal"])
    with tempfile.TemporaryDirectory(dir=settings.HOME / "uploads") as scratch:
        result = SlideBatchImporter(run, arguments, Path(scratch)).import_all()
    with run.fenced(exclusive=True):
        result["notes"] += refit_windows(run.job.project, run.job.created_by)
    request_predictions(run.job.project, parent=run.job)
    index_new_slides(run.job.project)
    start_untrained_round(run.job.project)
    if result["unclear"]:
        run.keep_arguments({**arguments, "only": result["unclear"]})  # for `import_unclear_files`
    else:
        run.when_done(lambda: discard_uploads(arguments["paths"]))
    return result
