from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("projects", "0007_test_cases")]

    operations = [
        migrations.AddField(
            model_name="project",
            name="state",
            field=models.CharField(
                choices=[("ready", "Ready"), ("importing", "Importing")], default="ready", max_length=10
            ),
        ),
        migrations.AlterField(model_name="project", name="name", field=models.CharField(max_length=100)),
        migrations.AddConstraint(
            model_name="project",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "ready")), fields=("name",), name="one_project_of_a_name"
            ),
        ),
    ]
