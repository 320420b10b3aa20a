import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0007_test_cases"),
        ("slides", "0006_large_projects"),
    ]

    operations = [
        migrations.CreateModel(
            name="FileNote",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="file_notes", to="projects.project"
                    ),
                ),
                (
                    "slide",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="slides.slide"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
