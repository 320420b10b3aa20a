from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("training", "0013_references")]

    operations = [
        migrations.AddField(
            model_name="reviewitem",
            name="reserved",
            field=models.BooleanField(default=True, help_text="If not, others get it when nothing else is left."),
        ),
        migrations.AddField(
            model_name="reviewitem",
            name="turns",
            field=models.PositiveIntegerField(default=0, help_text="How often an answer was given or taken back."),
        ),
    ]
