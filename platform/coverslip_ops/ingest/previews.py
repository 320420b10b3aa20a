"""Imports that wait until their maker has seen what their tables will do, and has confirmed them."""

import hashlib
from dataclasses import asdict
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from coverslip.errors import CoverslipError
from coverslip.jobs.files import discard_uploads
from coverslip.jobs.models import ACTIVE_STATES, Job
from coverslip.projects.access import lock_row
from coverslip.slides.folders import allowed_roots, require_allowed
from coverslip.slides.manifest_choices import Choices
from coverslip.slides.manifest_plan import Plan
from coverslip.slides.models import ImportPreview
from coverslip.slides.uploads import KEPT_FOR
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.ingest.label_import import submit_label_import
from coverslip_ops.ingest.listing import Listing
from coverslip_ops.ingest.planning import plan_label_import, plan_slide_import
from coverslip_ops.ingest.slide_import import submit_slide_import

TABLE_IS_GONE = "The table is no longer here. Choose it again."


def plan_preview(preview: ImportPreview) -> Plan:
    """Whatever keeps the import from starting is among the plan's problems."""
    choices = Choices(**preview.choices)
    manifest = next(map(Path, preview.manifests), None)
    if preview.erased and preview.project.jobs.filter(kind=ERASE.name, state__in=ACTIVE_STATES).exists():
        return Plan(questions=["An erasure is searching these files. Open this preview again when it has ended."])
    if manifest and not manifest.exists():
        return Plan(questions=[TABLE_IS_GONE])
    try:
        if preview.labels_only and manifest:
            return plan_label_import(preview.project, manifest, choices, preview.created_by)
        return plan_slide_import(preview.project, _listing(preview), manifest, choices)
    except CoverslipError as error:
        return Plan(questions=[str(error)])


def _listing(preview: ImportPreview) -> Listing:
    paths = list(map(Path, preview.paths))
    listing = Listing()
    if preview.options.get("confined"):
        listing.roots = allowed_roots(preview.project)
        require_allowed(paths, listing.roots)
    listing.add(path for path in paths if path.exists())
    return listing


def plan_digest(plan: Plan) -> str:
    """Changes whenever the import would do something else."""
    return hashlib.sha256(repr((plan.merged_rows, [row.file for row in plan.rows])).encode()).hexdigest()


@transaction.atomic
def change_preview(*, preview: ImportPreview, choices: Choices, no_manifest: bool | None = None) -> None:
    """Add to the earlier choices. Those were about other tables if `no_manifest` changes, and are dropped."""
    lock_row(preview)
    earlier = Choices(**preview.choices)
    if no_manifest not in (None, earlier.no_manifest):
        earlier = Choices(no_manifest=not earlier.no_manifest)
    preview.choices = asdict(earlier.followed_by(choices))
    preview.save(update_fields=["choices"])


@transaction.atomic
def replace_manifest(*, preview: ImportPreview, paths: list[str]) -> None:
    """A corrected table needs no second upload of the slides. The choices were about the earlier one."""
    lock_row(preview)
    _discard_later(preview.manifests)
    preview.manifests = paths
    preview.choices = {}
    preview.save(update_fields=["manifests", "choices"])


def confirm_preview(*, preview: ImportPreview, seen: str = "") -> Job:
    """Queue the import. `seen` is the digest of the plan that the user has seen."""
    planned_state = (preview.paths, preview.manifests, preview.choices, preview.erased)
    plan = plan_preview(preview)  # outside the lock, as it reads files
    plan.check()
    with transaction.atomic():
        lock_row(preview)
        has_changed = planned_state != (preview.paths, preview.manifests, preview.choices, preview.erased)
        if has_changed or seen not in ("", plan_digest(plan)):
            raise CoverslipError("The files or choices have changed since this preview was shown. Check it again.")
        job = _submit(preview, plan)
        _discard_later(preview.manifests)
        preview.delete()
    return job


def _submit(preview: ImportPreview, plan: Plan) -> Job:
    by = preview.created_by
    if preview.labels_only:
        return submit_label_import(project=preview.project, name=Path(preview.manifests[0]).name, plan=plan, by=by)
    paths = [path for path in preview.paths if Path(path).exists()]  # an erasure may have removed some
    return submit_slide_import(project=preview.project, paths=paths, plan=plan, by=by, **preview.options)


@transaction.atomic
def discard_preview(preview: ImportPreview) -> None:
    lock_row(preview)
    _discard_later([*preview.paths, *preview.manifests])
    preview.delete()


def delete_abandoned_previews() -> None:
    for preview in ImportPreview.objects.filter(created_at__lt=timezone.now() - KEPT_FOR):
        discard_preview(preview)


def _discard_later(paths: list[str]) -> None:
    transaction.on_commit(lambda: discard_uploads(paths))
