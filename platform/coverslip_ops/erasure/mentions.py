"""Cleaning the rows that stay but hold figures, pictures or names of what is erased. It can safely be repeated.

Stored sentences need no change, as their references no longer lead to a name.
"""

from dataclasses import replace
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from annotations.approval.models import Feedback
from annotations.import_export.models import ImportState, RepeatedShape
from annotations.shapes.models import Revision
from coverslip.jobs.models import JobState
from coverslip.projects.models import Project
from coverslip.records import from_json, to_json
from coverslip.references import map_text, references_in, references_in_json
from coverslip.slides.name_matching import NameMatcher
from coverslip_ops.erasure.jobs import ERASE
from coverslip_ops.erasure.target import ErasureTarget
from studies.reading.models import MAX_REMARK_LENGTH, Vote
from training.evaluation.models import CrossValidation, VersionEvaluation
from training.evaluation.records import Breakdown
from training.methods.inference.card import Card
from training.methods.results import Evaluation
from training.predictions.jobs import PREDICT_SLIDE
from training.rounds.snapshot_records import Snapshot
from training.versions.erased_files import erased_file
from training.versions.models import ModelVersion

ERASED_FILES = "[files deleted by an erasure]"


def remove_mentions(project: Project, target: ErasureTarget) -> list[int]:
    """Take the target out of rounds, evaluations, jobs and model versions. Call with the project locked.

    Returns the ids of the versions that have changed, whose files then have to follow.
    """
    for round_ in project.rounds.iterator(1):
        snapshot = _snapshot_without(round_.snapshot, target)
        if snapshot != round_.snapshot:
            project.rounds.filter(pk=round_.pk).update(snapshot=snapshot)
    for cross_validation in project.cross_validations.iterator(1):
        _clean_cross_validation(cross_validation, target)
    for stored in project.evaluations.iterator(1):
        _clean_version_evaluation(stored, target)
    _clean_jobs(project, target)
    project.file_notes.filter(slide=None).delete()  # these may be about any slide
    changed_versions = []
    for version in project.versions.iterator(1):
        if _version_mentions(version, target):
            _clean_version(version, target)
            changed_versions.append(version.pk)
    return changed_versions


def _clean_cross_validation(cross_validation: CrossValidation, target: ErasureTarget) -> None:
    """One that never used the target is not written, as its job may be saving its evaluation at this moment."""
    snapshot = _snapshot_without(cross_validation.snapshot, target)
    evaluation = _evaluation_without(cross_validation.evaluation, target)
    if snapshot != cross_validation.snapshot or evaluation != cross_validation.evaluation:
        CrossValidation.objects.filter(pk=cross_validation.pk).update(snapshot=snapshot, evaluation=evaluation)


def _clean_version_evaluation(stored: VersionEvaluation, target: ErasureTarget) -> None:
    """Pooled figures stay. Its pictures have followed their slides."""
    cleaned = {
        "snapshot": _snapshot_without(stored.snapshot, target),
        "evaluation": _evaluation_without(stored.evaluation, target),
        "left_out": [entry for entry in stored.left_out if entry.slide_id not in target.slides],
        "calls": [call for call in stored.calls if call.slide_id not in target.slides],
        "breakdowns": [_breakdown_without(breakdown, target) for breakdown in stored.breakdowns],
    }
    if any(value != getattr(stored, name) for name, value in cleaned.items()):
        VersionEvaluation.objects.filter(pk=stored.pk).update(**cleaned)


def _breakdown_without(breakdown: Breakdown, target: ErasureTarget) -> Breakdown:
    """A subgroup of the target alone goes, as its name and its figures are the patient's."""
    subgroups = []
    for subgroup in breakdown.subgroups:
        if slide_ids := [pk for pk in subgroup.slide_ids if pk not in target.slides]:
            subgroups.append(replace(subgroup, slide_ids=slide_ids))
    document = to_json(replace(breakdown, subgroups=subgroups))
    return from_json(_json_without(document, target), Breakdown)


def _clean_jobs(project: Project, target: ErasureTarget) -> None:
    predictions = project.jobs.filter(kind=PREDICT_SLIDE.name, arguments__slide__in=target.slides)
    predictions.exclude(state=JobState.RUNNING).delete()
    for job in project.jobs.exclude(kind=PREDICT_SLIDE.name).only("project", "result").iterator():
        result = _json_without(job.result, target)
        if result != job.result:
            project.jobs.filter(pk=job.pk).update(result=result)


def forget_import_titles(project: Project, target: ErasureTarget) -> None:
    """Blank the titles of imports that added shapes to the target's slides or to none. Call before deleting shapes."""
    revisions = Revision.objects.filter(batch=OuterRef("pk"))
    finished = project.annotation_imports.exclude(state=ImportState.PENDING)
    added_to_target = Exists(revisions.filter(slide__in=target.slides))
    repeated_on_target = Exists(RepeatedShape.objects.filter(batch=OuterRef("pk"), shape__slide__in=target.slides))
    added_nothing = ~Exists(revisions)
    finished.filter(added_to_target | repeated_on_target | added_nothing).update(title=ERASED_FILES)


def remove_typed_names(project: Project, matcher: NameMatcher) -> None:
    """Take the target's names out of titles, instructions and notes, where no id stands for them."""
    for batch in project.annotation_imports.only("project", "title"):
        if matcher.occurs_in(batch.title):
            project.annotation_imports.filter(pk=batch.pk).update(title=ERASED_FILES)
    for pk, text in project.file_notes.values_list("pk", "text"):  # another slide's, such as a case that it has left
        if matcher.occurs_in(text):
            project.file_notes.filter(pk=pk).delete()
    _replace_in_column(project.notes.all(), "body", matcher)
    _replace_in_column(Feedback.objects.filter(slide__project=project), "remark", matcher)
    _replace_in_column(Vote.objects.filter(item__study__project=project), "remark", matcher, MAX_REMARK_LENGTH)
    for job in project.jobs.filter(kind=ERASE.name):  # erasures list the studies that they changed
        job.arguments["result"] = map_text(job.arguments["result"], matcher.replace)
        job.result = map_text(job.result, matcher.replace)
        job.save(update_fields=["arguments", "result"])
    rows: list[Any] = [*project.studies.all(), *project.assignments.all()]
    for row in rows:
        if matcher.occurs_in(row.name) or matcher.occurs_in(row.instructions):
            max_length = row._meta.get_field("name").max_length
            row.name = matcher.replace(row.name)[:max_length]
            row.instructions = matcher.replace(row.instructions)
            row.save(update_fields=["name", "instructions"])


def _version_mentions(version: ModelVersion, target: ErasureTarget) -> bool:
    if target.use_by(version.card):
        return True
    stored = to_json([version.card, version.evaluation, version.gate_scores, version.gate])
    return not references_in_json(stored).isdisjoint(target.references)


def _clean_version(version: ModelVersion, target: ErasureTarget) -> None:
    version.card = _card_without(version, target)
    version.evaluation = _evaluation_without(version.evaluation, target)
    version.gate_scores = _json_without(version.gate_scores, target)
    version.gate = _json_without(version.gate, target)
    version.save(update_fields=["card", "evaluation", "gate_scores", "gate"])


def _snapshot_without(snapshot: Snapshot, target: ErasureTarget) -> Snapshot:
    return replace(snapshot, slides=[entry for entry in snapshot.slides if entry.id not in target.slides])


def _evaluation_without(evaluation: Evaluation, target: ErasureTarget) -> Evaluation:
    mistakes = [mistake for mistake in evaluation.mistakes if mistake.slide_id not in target.slides]
    document = to_json(replace(evaluation, mistakes=mistakes))
    return from_json(_json_without(document, target), Evaluation)


def _card_without(version: ModelVersion, target: ErasureTarget) -> Card:
    card = version.card
    erased = list(card.erased)
    erased_files = list(card.erased_files)
    use = target.use_by(card)
    if use:
        erased.append(f"It {use} {target.noun} no. {target.number}, which was erased on {target.day}.")
        erased_files += [erased_file(version.project, digest, target.split_for(card)) for digest in target.digests]
    return replace(
        card,
        erased=erased,
        erased_files=erased_files,
        seen_cases=[pk for pk in card.seen_cases if pk not in target.cases],
        seen_slides=[pk for pk in card.seen_slides if pk not in target.slides],
        seen_files=[digest for digest in card.seen_files if digest not in target.digests],
    )


def _json_without(document: Any, target: ErasureTarget) -> Any:
    """A copy without the figures that are keyed by the target, and the rows and pictures that refer to it."""
    if isinstance(document, dict):
        return {key: _json_without(value, target) for key, value in document.items() if not _refers_to(key, target)}
    if isinstance(document, list):
        return [_json_without(item, target) for item in document if not _is_row_about(item, target)]
    return document


def _is_row_about(item: Any, target: ErasureTarget) -> bool:
    if isinstance(item, dict):
        return _refers_to(item.get("case"), target) or _refers_to(item.get("caption"), target)
    return isinstance(item, list) and any(_refers_to(cell, target) for cell in item)


def _refers_to(value: Any, target: ErasureTarget) -> bool:
    return isinstance(value, str) and not references_in(value).isdisjoint(target.references)


def _replace_in_column(rows: QuerySet[Any], column: str, matcher: NameMatcher, max_length: int | None = None) -> None:
    for pk, text in rows.exclude(**{column: ""}).values_list("pk", column):
        if matcher.occurs_in(text):
            rows.filter(pk=pk).update(**{column: matcher.replace(text)[:max_length]})
