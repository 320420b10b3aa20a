from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("projects", "0006_assumed_cases"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="split_source",
            field=models.CharField(
                blank=True, choices=[("reserved", "Reserved"), ("dealt", "Dealt"), ("queue", "Queue")], max_length=10
            ),
        ),
        migrations.AddField(
            model_name="project",
            name="reserves_test_cases",
            field=models.BooleanField(
                help_text="Whether rounds reserve a fifth of the cases as test. Empty: unless there are test cases.",
                null=True,
            ),
        ),
    ]
