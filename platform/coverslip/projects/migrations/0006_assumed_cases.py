from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("projects", "0005_inviter")]

    operations = [
        migrations.AddField(
            model_name="case",
            name="assumed",
            field=models.BooleanField(default=False, help_text="Nobody has named it: its slide came without a case."),
        ),
    ]
