"""Release 0.1.0 locked a round's cases as it started, and kept the draft of a round that stopped while it was judged."""

from typing import Any

from django.db import migrations

STOPPED = ("cancelled", "failed")
KEPT = "A draft. Its round stopped before it was through the gate."


def keep_drafts(apps: Any, schema_editor: Any) -> None:
    """Workers withdraw such a draft unless it has a verdict, and people may have gone on working with these."""
    versions = apps.get_model("training", "ModelVersion").objects.using(schema_editor.connection.alias)
    versions.filter(verdict="", round__job__state__in=STOPPED).update(verdict=KEPT)


def free_unused_cases(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    events = apps.get_model("audit", "Event").objects.using(database)
    for project in apps.get_model("projects", "Project").objects.using(database):
        unused = project.cases.filter(pk__in=_unused_cases(project), split_fixed=True)
        own_events = events.filter(project_id=project.pk)
        # Only a split that nobody chose is cleared. An archive does not bring the audit trail that would tell.
        if not own_events.filter(action="imported project").exists():
            chosen = own_events.filter(action="changed case", details__has_key="split").exclude(case_id=None)
            dealt = unused.exclude(pk__in=chosen.values("case_id")).filter(split__in=["train", "validation"])
            asked_about = project.slides.filter(spots__holder__isnull=False).values("case")
            moved_into = own_events.filter(action="changed slide", details__has_key="case_id")
            joined = [details["case_id"] for details in moved_into.values_list("details", flat=True)]
            dealt.exclude(pk__in=asked_about).exclude(pk__in=joined).update(split="")
        unused.update(split_fixed=False)


def _unused_cases(project: Any) -> set[int]:
    """The cases of rounds that stopped without a version, less those that any version or other round has seen."""
    slides = list(project.slides.values_list("pk", "sha256", "case"))
    stopped = project.rounds.filter(job__state__in=STOPPED, version=None)
    if not stopped.exists():
        return set()
    seen_cases, seen_slides, seen_files = set(), set(), set()
    for card in project.versions.values_list("card", flat=True).iterator(1):
        if card.get("erased"):  # it no longer names all that it saw
            return set()
        seen_cases.update(card["seen_cases"])
        seen_slides.update(card["seen_slides"])
        seen_files.update(card.get("seen_files", ()))
    seen_slides |= _slides_of(project.rounds.exclude(pk__in=stopped))
    seen_cases |= {case for slide, digest, case in slides if slide in seen_slides or digest in seen_files}
    of_stopped = _slides_of(stopped)
    return {case for slide, _, case in slides if slide in of_stopped} - seen_cases


def _slides_of(rounds: Any) -> set[int]:
    snapshots = rounds.values_list("snapshot", flat=True).iterator(1)
    return {entry["id"] for snapshot in snapshots for entry in snapshot["slides"]}


class Migration(migrations.Migration):
    dependencies = [
        ("training", "0009_round_summary"),
        ("projects", "0007_test_cases"),
        ("audit", "0002_privacy"),
    ]

    operations = [
        migrations.RunPython(keep_drafts, migrations.RunPython.noop),
        migrations.RunPython(free_unused_cases, migrations.RunPython.noop),
    ]
