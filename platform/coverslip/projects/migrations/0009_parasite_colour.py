from typing import Any

from django.db import migrations


def recolour(apps: Any, schema_editor: Any) -> None:
    """The malaria template gave its first class the colour of the model's findings."""
    classes = apps.get_model("projects", "ShapeClass").objects.using(schema_editor.connection.alias)
    classes.filter(project__template="malaria-film", colour="#00e5ff").update(colour="#ff1f4b")


class Migration(migrations.Migration):
    dependencies = [("projects", "0008_project_state")]

    operations = [migrations.RunPython(recolour, migrations.RunPython.noop)]
