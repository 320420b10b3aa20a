"""Deleting the models of old automatic drafts. Their rows stay, with their figures and the overlays still shown."""

from dataclasses import replace
from functools import partial

from django.db import transaction
from django.db.models import QuerySet

from coverslip.jobs.models import ACTIVE_STATES
from coverslip.projects.models import Project
from coverslip.storage.checksums import record_checksums, stored_files
from coverslip.storage.files import remove_file, remove_folder
from training.methods.resume_checks import FITTED_FILE
from training.versions.models import ModelVersion

NEWEST_KEPT = 10
RELEASED_CARD_FORMAT = 1  # 0.1.0 promised to keep every model


def discard_old_drafts(project: Project) -> None:
    """Discard the automatic drafts that nothing needs, and their files on commit. Call with the project locked."""
    for draft in _unneeded_drafts(project).select_related("round"):
        assert draft.round is not None
        draft.gate["discarded"] = True
        draft.evaluation = replace(draft.evaluation, mistakes=[])
        draft.save(update_fields=["gate", "evaluation"])
        # The ids of all shapes are most of a round's row, and only training and validating read them.
        slides = [replace(entry, revisions=[]) for entry in draft.round.snapshot.slides]
        draft.round.snapshot = replace(draft.round.snapshot, slides=slides)
        draft.round.save(update_fields=["snapshot"])
        transaction.on_commit(partial(_delete_files, draft))


def _unneeded_drafts(project: Project) -> QuerySet[ModelVersion]:
    newest_ids = list(project.versions.values_list("pk", flat=True)[:NEWEST_KEPT])
    active_jobs = project.jobs.filter(state__in=ACTIVE_STATES, arguments__has_key="version")
    ids_in_jobs = {arguments["version"] for arguments in active_jobs.values_list("arguments", flat=True)}
    continued = project.rounds.filter(job__state__in=ACTIVE_STATES, earlier__isnull=False).values("earlier")
    return (
        project.versions.filter(round__automatic=True, promoted_at=None, studies=None, pinned_predictions=None)
        .exclude(round__job__state__in=ACTIVE_STATES)
        .exclude(gate__has_key="discarded")
        .exclude(card__format=RELEASED_CARD_FORMAT)
        .exclude(pk__in=[*newest_ids, *ids_in_jobs])
        .exclude(pk__in=continued)
    )


def _delete_files(draft: ModelVersion) -> None:
    """The card and the marks of trained parts stay, so that `doctor` and backups find the folder whole."""
    for part in draft.card.plans:
        for file in list(stored_files(draft.folder / part)):
            if file.name != FITTED_FILE:
                remove_file(file)
    remove_folder(draft.folder / "pictures")
    remove_folder(draft.folder / "evaluations")
    record_checksums(draft.folder, "pictures", "evaluations", *draft.card.plans)
