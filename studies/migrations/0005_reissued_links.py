from typing import Any

from django.db import migrations, models


def mark_bound_links(apps: Any, schema_editor: Any) -> None:
    """Only a reader from outside is ever given a link, so one with both a link and an account came by it."""
    readers = apps.get_model("studies", "Reader").objects.filter(user__guest=False)
    readers.exclude(digest="", linked_by=None).update(bound_by_link=True)


class Migration(migrations.Migration):
    dependencies = [("studies", "0004_link_maker")]

    operations = [
        migrations.AddField(
            model_name="reader",
            name="bound_by_link",
            field=models.BooleanField(default=False, help_text="Her link was opened under the account `user`."),
        ),
        migrations.AddField(
            model_name="reader",
            name="discarded_votes",
            field=models.PositiveIntegerField(default=0, help_text="Votes that somebody else gave in her name."),
        ),
        migrations.RunPython(mark_bound_links, migrations.RunPython.noop),
    ]
