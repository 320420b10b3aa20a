"""What an installation holds, as its pages, its API and its models show it."""

import io
import json

import numpy as np
from django.conf import settings
from django.test import Client
from PIL import Image

from annotations.blind.models import AssignedSlide
from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.jobs.models import Job
from coverslip.projects.models import Project
from studies.design.models import Study
from training.methods.data import SlideImage
from training.methods.inference.card import read_card
from training.methods.inference.loader import load_model
from training.methods.inference.scan import Scan
from training.predictions.models import Prediction

LIVE = {"seconds_left", "libraries"}
STUDY_FIGURES = ("percent_agreement", "fleiss_kappa", "consensus")


def mean_of(picture):
    return float(np.asarray(Image.open(io.BytesIO(picture))).mean())


def judgement(home, model, slide, facts, scratch):
    """What the model in that folder says of that slide's file, worked out afresh."""
    scan = Scan(load_model(read_card(home / model), home / model), SlideImage(home / slide, *facts), scratch)
    list(scan.regions(scan.cells))
    summary = scan.finish()[0]
    return {"score": summary.score, "counts": dict(summary.counts)}


def _paths():
    """Of JSON, of pictures, and of pages and downloads, each with a text in it."""
    answers, pictures, pages = ["projects/", "tokens/"], [], {}
    for project in Project.objects.all():
        answers += [f"projects/{project.pk}/{each}/" for each in ("classes", "members", "cases", "slides")]
        pages |= {f"projects/{project.pk}/": project.slides.first().name, f"projects/{project.pk}/rounds/": "Round 1"}
        pages |= {f"rounds/{each.pk}/": str(each) for each in project.rounds.all()}
        for slide in project.slides.all():
            answers += [f"slides/{slide.pk}/{each}/" for each in ("shapes", "label", "predictions")]
            pictures += [f"slides/{slide.pk}/thumbnail/", f"slides/{slide.pk}/tiles/0/0/0/"]
            pictures += [f"slides/{slide.pk}/tiles/0/0/0/?plane={plane}" for plane in range(1, slide.planes)]
            pages[f"slides/{slide.pk}/"] = slide.name
    answers += [f"shapes/{each.shape_id}/history/" for each in Revision.objects.filter(version=2)]
    answers += [f"assigned-slides/{each.pk}/outlines/" for each in AssignedSlide.objects.all()]
    pages |= {f"assignments/{each.assignment_id}/": "Blind" for each in AssignedSlide.objects.all()}
    for prediction in Prediction.objects.all():
        answers.append(f"predictions/{prediction.pk}/findings/")
        pictures += [f"predictions/{prediction.pk}/maps/0/0/0/0/" for _ in prediction.folder.glob("map-0/0/0_0.png")]
    for study in Study.objects.all():
        answers.append(f"studies/{study.pk}/readers/")
        pages[f"studies/{study.pk}/"] = study.name
    closed = Study.objects.get(stage="closed")
    answers.append(f"studies/{closed.pk}/results/")
    pages |= {f"api/studies/{closed.pk}/{each}/": "not classifiable" for each in ("votes", "report")}
    pages |= {f"api/jobs/{job.pk}/download/": "nail-0" for job in Job.objects.filter(result__has_key="download")}
    return answers, pictures, pages


def _lasting(answer):
    if isinstance(answer, dict):
        keys = STUDY_FIGURES if "fleiss_kappa" in answer else [key for key in answer if key not in LIVE]
        return {key: _lasting(answer[key]) for key in keys}
    return list(map(_lasting, answer)) if isinstance(answer, list) else answer


def write_description(path, secrets, scratch):
    client, home = Client(SERVER_NAME="localhost"), settings.HOME
    client.force_login(User.objects.get(username="admin"))

    def get(address):
        answer = client.get(f"/{address}")
        assert answer.status_code == 200, (address, answer.status_code)
        return answer

    answers, pictures, pages = _paths()
    for address, text in pages.items():
        assert text.encode() in get(address).getvalue(), address
    models = []
    for project in Project.objects.all():
        version, slide = project.versions.first(), project.slides.first()
        model, file = (each.relative_to(home).as_posix() for each in (version.folder, slide.path))
        given = {"model": model, "slide": file, "facts": [slide.width, slide.height, slide.mpp, slide.stain]}
        said = judgement(home, **given, scratch=scratch / str(project.pk))
        assert said["score"] > 0, (project, said)
        models.append({"given": given, "said": said})
    description = secrets | {
        "models": models,
        "pages": pages,
        "pictures": {address: mean_of(get(f"api/{address}").content) for address in pictures},
        "answers": {address: _lasting(get(f"api/{address}").json()) for address in answers},
    }
    path.write_text(f"{_lines(description)}\n")


def _lines(value, depth=0):
    """A line for each address."""
    if depth == 2 or not isinstance(value, dict):
        return json.dumps(value)
    indent = "  " * depth
    items = (f"{indent}  {json.dumps(key)}: {_lines(each, depth + 1)}" for key, each in value.items())
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"
