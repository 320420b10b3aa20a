"""Takes the home folder out of the stored paths of waiting uploads, even where it has been moved since."""

import re
from typing import Any

from django.conf import settings
from django.db import migrations

UPLOAD = re.compile(r"/.*?/(?P<folder>uploads/[0-9a-f]{32})(?P<rest>/.*|\Z)", re.DOTALL)


def _without_home(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_home(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_home(item) for item in value]
    match = UPLOAD.fullmatch(value) if isinstance(value, str) else None
    if match and (settings.HOME / match["folder"]).is_dir():
        return f"COVERSLIP_HOME/{match['folder']}{match['rest']}"
    return value


def take_out_home(apps: Any, schema_editor: Any) -> None:
    for label, column in (("jobs.Job", "arguments"), ("annotations.AnnotationImport", "paths")):
        rows = apps.get_model(label).objects.using(schema_editor.connection.alias)
        for pk, stored in list(rows.filter(**{f"{column}__icontains": "/uploads/"}).values_list("pk", column)):
            rows.filter(pk=pk).update(**{column: _without_home(stored)})


class Migration(migrations.Migration):
    dependencies = [("jobs", "0006_importing_projects"), ("annotations", "0006_shape_source")]

    operations = [migrations.RunPython(take_out_home, migrations.RunPython.noop)]
