from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotations", "0005_large_projects")]

    operations = [
        migrations.AddField(
            model_name="shape",
            name="source",
            field=models.PositiveBigIntegerField(help_text="The same for a slide's shapes from one file.", null=True),
        ),
    ]
