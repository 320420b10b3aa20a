"""Release 0.1.0 stored the names of slides, cases and files in sentences and figures. They become references."""

from itertools import chain
from typing import Any

from django.db import migrations

from coverslip.references import PATTERN, Reference, map_text, slide_reference
from training.versions.legacy_names import LegacyNames, former_case_names

# The kinds of job whose results name files, each with the arguments that do.
FILE_JOBS = {
    "import-slides": ("paths", "rows", "only"),
    "import-labels": ("name", "rows"),
    "import-annotations": (),
    "preview-annotations": (),
    "convert-annotations": ("path", "slide", "image"),
    "export-annotations": ("out",),
    "export-predictions": ("out",),
    "export-training-set": ("out",),
    "export-project": ("out",),
    "predict-files": ("paths", "objects", "rows", "out"),
    "agreement": ("votes", "truth", "scores", "title"),
}
TITLES = {
    "agreement": "Statistics of a table of votes",
    "compare-outlines": "Compare blind outlines",
    "adopt-consensus": "Adopt the consensus of blind outlines",
}


def store_references(apps: Any, schema_editor: Any) -> None:
    for project in apps.get_model("projects", "Project").objects.using(schema_editor.connection.alias):
        slide_ids = dict(project.slides.values_list("name", "pk"))
        _link_training(project, slide_ids)
        _retitle_jobs(project)
        for job in project.jobs.filter(kind__in=FILE_JOBS).iterator(20):
            _move_to_file_notes(project, job, slide_ids)
        project.annotation_imports.exclude(state="pending").update(paths=[], slide_name="")


def _link_training(project: Any, slide_ids: dict[str, int]) -> None:
    snapshots = chain(
        project.cross_validations.values_list("snapshot", flat=True).iterator(1),
        project.rounds.order_by("number").values_list("snapshot", flat=True).iterator(1),
    )
    case_ids = dict(project.cases.values_list("name", "pk")) | former_case_names(snapshots)
    other_words = [*project.classes.values_list("name", flat=True), *project.answers]
    names = LegacyNames(slide_ids, case_ids, other_words)
    _link(names, project.rounds.all(), "snapshot", "plans")
    _link(names, project.versions.all(), "card", "evaluation", "gate_scores", "gate")
    _link(names, project.cross_validations.all(), "snapshot", "evaluation")
    jobs = project.jobs.exclude(kind__in=FILE_JOBS).exclude(kind="predict-slide", cause="")
    _link(names, jobs, "result", "cause")


def _link(names: LegacyNames, rows: Any, *columns: str) -> None:
    for pk in list(rows.values_list("pk", flat=True)):
        row = rows.filter(pk=pk)
        stored = row.values(*columns).get()
        linked = names.link(stored)
        if linked != stored:
            row.update(**linked)


def _retitle_jobs(project: Any) -> None:
    for kind, title in TITLES.items():
        project.jobs.filter(kind=kind).update(title=title)
    predictions = list(project.jobs.filter(kind="predict-slide").only("project", "title", "arguments"))
    for job in predictions:
        version, _, _ = job.title.partition(" on ")
        job.title = f"{version} on {slide_reference(job.arguments['slide'])}"
    project.jobs.bulk_update(predictions, ["title"], batch_size=500)


def _move_to_file_notes(project: Any, job: Any, slide_ids: dict[str, int]) -> None:
    """A note that is a slide's name belongs to that slide. Any other goes with the project's next erasure."""

    def note(text: str) -> str:
        if not text or PATTERN.fullmatch(text):
            return text
        row = project.file_notes.create(text=text, slide_id=slide_ids.get(text))
        return str(Reference("file", row.pk))

    if job.result.get("unclear") and not job.result.get("answered"):
        job.arguments["only"] = job.result["unclear"]
    elif job.state == "done":
        job.arguments = {name: value for name, value in job.arguments.items() if name not in FILE_JOBS[job.kind]}
    if "summary" in job.result:
        job.result["summary"] = _without_file_name(job.kind, job.result["summary"])
    for key in sorted(job.result.keys() - {"download", "summary"}):
        job.result[key] = map_text(job.result[key], note)
    job.cause = note(job.cause)
    job.save(update_fields=["arguments", "result", "cause"])


def _without_file_name(kind: str, summary: str) -> str:
    if kind == "import-labels":  # Applied NAME to 3 slides, 3 of them with a label.
        return f"Applied the table to {summary.rpartition(' to ')[2]}"
    if kind == "convert-annotations":  # Converted 3 shapes into NAME.
        return f"{summary.partition(' into ')[0].rstrip('.')}."
    return summary


class Migration(migrations.Migration):
    dependencies = [
        ("training", "0012_model_names"),
        ("slides", "0007_file_notes"),
        ("jobs", "0006_importing_projects"),
        ("annotations", "0006_shape_source"),
    ]

    operations = [migrations.RunPython(store_references, migrations.RunPython.noop)]
