from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("training", "0008_findings_to_count"),
    ]

    operations = [
        migrations.AddField(
            model_name="round",
            name="minutes",
            field=models.FloatField(help_text="The time that its training was to fit into.", null=True),
        ),
        migrations.AddField(
            model_name="round",
            name="reserved",
            field=models.PositiveIntegerField(default=0, help_text="How many test cases it reserved as it started."),
        ),
        migrations.AddField(
            model_name="round",
            name="summary",
            field=models.TextField(blank=True, help_text="What it learns from and is measured on, in sentences."),
        ),
    ]
