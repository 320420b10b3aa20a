from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("slides", "0009_display_windows"),
    ]

    operations = [
        migrations.AddField(
            model_name="slide",
            name="file_grid",
            field=models.JSONField(help_text="How its file stores it, if it was turned or stretched.", null=True),
        ),
    ]
