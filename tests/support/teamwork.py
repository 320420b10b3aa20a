"""Rows of slides without pixels, and giving them out through the API."""

import uuid

from annotations.teamwork.models import Task
from coverslip.projects.models import Case
from coverslip.slides.models import Slide
from tests.support.studies import send


def bare_slides(project, count, lab="", per_case=1):
    slides = []
    for index in range(count):
        name = uuid.uuid4().hex
        if index % per_case == 0:
            case = Case.objects.create(project=project, name=name, key=name, lab=lab)
        size = {"width": 400, "height": 300, "bounds": [0, 0, 400, 300]}
        slides.append(Slide(project=project, case=case, name=f"{name}.svs", sha256=name, **size))
    return Slide.objects.bulk_create(slides)


def give(client, person, slides, **options):
    shares = [{"person": person and person.pk, "slides": [slide.pk for slide in slides]}]
    return send(client, "post", f"/api/projects/{slides[0].project_id}/tasks/", shares=shares, **options)


def finish(client, slide, finished=True):
    return send(client, "put", f"/api/slides/{slide.pk}/task/", finished=finished)


def owners(slides):
    by_slide = {task.slide_id: task.owner for task in Task.objects.select_related("owner")}
    return [by_slide.get(slide.pk) for slide in slides]


def listed_ids(client, project, query):
    answer = client.get(f"/api/projects/{project.pk}/slides/?sort=added&{query}")
    return [slide["id"] for slide in answer.json()["results"]]
