"""Release 0.1.0 kept the jobs that import projects in a project named " ", and built each under the name " JOB"."""

from typing import Any

from django.db import migrations


def give_each_import_its_project(apps: Any, schema_editor: Any) -> None:
    projects = apps.get_model("projects", "Project").objects.using(schema_editor.connection.alias)
    projects.filter(name__startswith=" ").update(state="importing")
    for job in apps.get_model("jobs", "Job").objects.using(schema_editor.connection.alias).filter(project__name=" "):
        project, _ = projects.get_or_create(name=f" {job.pk}", state="importing", defaults={"answers": []})
        project.name = job.arguments["name"]
        project.save()
        job.project = project
        job.save(update_fields=["project"])
    projects.filter(name=" ").delete()


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_devices"), ("projects", "0008_project_state")]

    operations = [migrations.RunPython(give_each_import_its_project, migrations.RunPython.noop)]
