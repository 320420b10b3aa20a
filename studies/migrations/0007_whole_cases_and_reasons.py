import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("slides", "0011_slide_match"),
        ("studies", "0006_display_windows"),
    ]

    operations = [
        migrations.AddField(
            model_name="study",
            name="whole_cases",
            field=models.BooleanField(default=False, help_text="Readers see all slides of a patient, and vote once."),
        ),
        migrations.AddField(
            model_name="vote",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("focus", "Out of focus"),
                    ("staining", "Poor staining"),
                    ("material", "Too little material"),
                    ("artefact", "Fold or artefact"),
                    ("unclear", "Unclear findings"),
                ],
                default="",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="vote",
            name="remark",
            field=models.CharField(blank=True, default="", help_text="Her own words for it.", max_length=300),
        ),
        migrations.CreateModel(
            name="ItemSlide",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stain", models.CharField(blank=True, max_length=40)),
                ("view", models.JSONField(help_text="x, y, width and height of what is shown first.")),
                ("findings", models.JSONField(default=list, help_text="What the second arm shows.")),
                (
                    "item",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="slides", to="studies.item"
                    ),
                ),
                (
                    "slide",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="study_showings", to="slides.slide"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [models.UniqueConstraint(fields=("item", "slide"), name="one_showing_of_a_slide")],
            },
        ),
    ]
