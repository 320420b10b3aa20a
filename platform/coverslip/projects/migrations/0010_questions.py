"""Put today's targets into the questions that still name those with which their project was made."""

import re
from datetime import timedelta
from typing import Any

from django.db import migrations

SCREENING_QUESTION = "Is there yeast or fungus in this image?"
CREATION_TIME = timedelta(seconds=10)


def question_about(targets: list[str]) -> str:
    return f"Is there {' or '.join(targets)} on this slide?"[:200]


def words(question: str) -> list[str]:
    return sorted(re.findall(r"\w+", question.casefold()))


def first_targets(events: Any) -> list[str]:
    """By the audit trail. A project that came from an archive has none."""
    created = events.filter(action="created project").first()
    if created is None:
        return []
    added = events.filter(action="added class", at__lte=created.at + CREATION_TIME).order_by("id")
    return [event.details["name"] for event in added if event.details.get("is_target")]


def renew_questions(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    events = apps.get_model("audit", "Event").objects.using(database)
    for project in apps.get_model("projects", "Project").objects.using(database):
        first = first_targets(events.filter(project_id=project.pk))
        targets = list(project.classes.filter(is_target=True).order_by("id").values_list("name", flat=True))
        if not first or first == targets:
            continue
        is_generated = words(project.question) == words(question_about(first))
        if is_generated or (project.question == SCREENING_QUESTION and first == ["fungus"] and "fungus" not in targets):
            project.question = question_about(targets)
            project.save(update_fields=["question"])


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_privacy"), ("projects", "0009_parasite_colour")]

    operations = [migrations.RunPython(renew_questions, migrations.RunPython.noop)]
