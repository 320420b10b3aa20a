"""Release 0.1.0 gave negative calls that were not earned. They wait until workers have checked them again."""

from typing import Any

from django.db import migrations, models

NOT_INSPECTED = "It has yet to be checked for blur, ink and other flaws."


def withdraw_negative_calls(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    apps.get_model("training", "ModelVersion").objects.using(database).update(has_call_rule=False)
    negative = apps.get_model("training", "Prediction").objects.using(database).filter(call="negative")
    negative.update(call="undetermined", reason=NOT_INSPECTED)


class Migration(migrations.Migration):
    dependencies = [("training", "0010_free_unused_cases")]

    operations = [
        migrations.RemoveField(model_name="prediction", name="looks"),
        migrations.AddField(
            model_name="prediction",
            name="grounds",
            field=models.JSONField(default=dict, help_text="The evidence and the flaws that its call rests on."),
        ),
        migrations.AlterField(model_name="prediction", name="reason", field=models.TextField(blank=True)),
        migrations.RunPython(withdraw_negative_calls, migrations.RunPython.noop),
    ]
