from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("training", "0017_place_answers"),
    ]

    operations = [
        migrations.AddField(
            model_name="slideobjectcounts",
            name="drawn",
            field=models.JSONField(default=list, help_text="Its shapes, as rows of `gallery.shape_tally.ShapeCount`."),
        ),
    ]
