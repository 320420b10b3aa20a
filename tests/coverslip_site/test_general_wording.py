"""Nothing in a project of a general template speaks of fungi, positives or calls, unless a call is asked for."""

import re
import zipfile
from functools import partial

import click
import numpy as np
import pytest
from django.urls import get_resolver

from annotations.labels.answers import label_slide
from coverslip.accounts.models import User
from coverslip.jobs.models import Job
from coverslip.projects.lifecycle import create_project
from coverslip.slides.models import ImportPreview
from coverslip.slides.uploads import add_piece, begin_upload
from coverslip_site.cli import annotations, slides, training
from coverslip_site.demo import patterns
from tests.support.general import cells_project, layered_slide, regions_project, slide_of_cells
from tests.support.helpers import ROOT, add_slide, picture, save_png, train, work
from tests.support.large.walking import routes_of
from tests.support.wording import PageText, about_calls
from training.evaluation.cross_validation import start_cross_validation
from training.evaluation.starting import start_evaluation
from training.methods.ensemble.recipes import MOBILENET

SPLITS = ["train"] * 4 + ["validation"] * 2 + ["test"]
LIGHT = {"preset": "quick", "options": {"members": MOBILENET}}
# Readers of a study are asked a question of the study's own, and a table of votes comes from elsewhere.
ASKS_ITS_OWN_QUESTION = re.compile(r"/(studies|agreement)/")
# Scripts say these only of a prediction that has a call, and of a class that is one target among other classes.
SAID_WITH_A_CALL = {
    "Its threshold for a positive call is still a first guess. ",
    "A target: it counts towards a positive call",
}
EXPORTS = ("annotation-exports", "prediction-exports", "training-sets")


def add_drawn_slides(make_slide, project, by):
    for number, split in enumerate(SPLITS):
        make_slide(project, f"slide {number}", by, split=split, stain="HE")
    make_slide(project, "new")
    make_slide(project, "odd", stain="Giemsa")


def patterns_project(by):
    return create_project(name="Patterns", template="image-labels", by=by, classes=patterns.CLASSES[:2])


def add_labelled_images(project, by):
    random = np.random.default_rng(0)
    for number, split in enumerate([*SPLITS, "", ""]):
        pattern = patterns.CLASSES[number % 2]
        stain = "Giemsa" if number == len(SPLITS) else "HE"
        slide = add_slide(project, f"slide {number}", patterns.make_field(random, pattern), split=split, stain=stain)
        if split:
            label_slide(slide=slide, answer=pattern, by=by)


def preview_an_import(project, by, client, tmp_path):
    files = {
        "list.csv": b"file,patient,diagnosis\nmore.png,P1,nodular\n",
        "more.png": save_png(tmp_path / "more.png", picture(64, 64)).read_bytes(),
    }
    ids = []
    for name, content in files.items():
        upload = begin_upload(project=project, by=by, name=name, size=len(content))
        ids.append(str(add_piece(upload=upload, offset=0, blocks=[content], checksum=None).pk))
    assert client.post(f"/api/projects/{project.pk}/slide-previews/", {"uploads": ",".join(ids)}).status_code == 201


def addresses(project):
    """Of every page that is about this project or something in it."""
    rows = {
        "projects": [project],
        "slides": project.slides.all(),
        "cases": project.cases.all()[:1],
        "rounds": project.rounds.all(),
        "versions": project.versions.all(),
        "cross-validations": project.cross_validations.all(),
        "evaluations": project.evaluations.all(),
        "jobs": {job.kind: job for job in project.jobs.all()}.values(),
        "import-previews": ImportPreview.objects.filter(project=project),
    }
    yield "/"
    for route, _ in routes_of(get_resolver().url_patterns):
        kind = route.partition("/<int:pk>/")[0]
        if route.count("<") == 1 and not ASKS_ITS_OWN_QUESTION.search(route):
            for row in rows.get(kind, ()):
                yield "/" + route.replace("<int:pk>", str(row.pk))


def said_on_pages(project, clients):
    said = {}
    for address in addresses(project):
        responses = [client.get(address, follow=True) for client in clients]
        assert responses[0].status_code == 200, address
        for response in responses:
            for piece in about_calls(PageText(response.getvalue().decode(), without="ask-for-call").pieces):
                said.setdefault(piece, address)
    return said


def said_in_downloads(project, admin):
    said = {}
    for export in EXPORTS:
        job_id = admin.post(f"/api/projects/{project.pk}/{export}/", {"file_format": "geojson"}).json()["id"]
        work()
        [path] = Job.objects.get(pk=job_id).folder.glob("*.zip")
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith((".csv", ".txt", ".md", ".geojson")):
                    text = archive.read(name).decode()
                    if project.makes_calls:  # scripts read a label from the same columns as any other call
                        text = re.sub(r",(call|target|undetermined)\b", "", text)
                    said |= dict.fromkeys(about_calls(text.splitlines()), f"{export}: {name}")
    return said


@pytest.mark.long
@pytest.mark.parametrize(
    ("make_project", "add_slides", "options"),
    [
        pytest.param(regions_project, partial(add_drawn_slides, layered_slide), {}, id="tissue-regions"),
        pytest.param(cells_project, partial(add_drawn_slides, slide_of_cells), {}, id="cells"),
        pytest.param(patterns_project, add_labelled_images, LIGHT, id="image-labels", marks=pytest.mark.slow),
    ],
)
def test_no_page_or_download_speaks_of_calls(make_project, add_slides, options, home, signed_in, tmp_path):
    lead = User.objects.create_superuser("lead")
    resident = User.objects.create_user("resident")
    clients = [signed_in(lead), signed_in(resident)]
    project = make_project(lead)
    project.memberships.create(user=resident, role="annotator")
    said = said_on_pages(project, clients)
    add_slides(project, lead)
    said |= said_on_pages(project, clients)

    for _ in range(2):
        train(project, "", **options)
    start_cross_validation(project=project, by=lead, folds=2, repeats=2, **options)
    start_evaluation(project=project, by=lead)
    preview_an_import(project, lead, clients[0], tmp_path)
    work()
    said |= said_in_downloads(project, clients[0])
    spots = clients[1].post(f"/api/projects/{project.pk}/spots/take/", {"count": 20}).json()["spots"]
    said |= dict.fromkeys(about_calls(spot["reason"] for spot in spots), "the review queue")
    said |= said_on_pages(project, clients)
    assert not project.jobs.filter(state="failed").exists()
    assert not said, "\n".join(f"{where}: {piece}" for piece, where in said.items())


def test_the_walk_would_find_such_words(project, cast, slide, signed_in):
    said = said_on_pages(project, [signed_in(cast.admin)])
    assert {"Is there tinea on this slide?", "Model's call"} <= said.keys()


@pytest.mark.parametrize("module", [annotations, slides, training])
def test_no_help_of_a_command_speaks_of_calls(module):
    commands = [value for value in vars(module).values() if isinstance(value, click.Command)]
    helps = [command.get_help(click.Context(command)) for command in commands]
    assert helps
    assert about_calls("\n".join(helps).splitlines()) == set()


def test_no_sentence_of_a_script_speaks_of_calls():
    sentences = []
    for path in (ROOT / "frontend/src").rglob("*.ts"):
        if path.parent.name != "studies":
            code = re.sub(r"/\*.*?\*/|// [^\n]*|\$\{.*?\}", "", path.read_text(), flags=re.DOTALL)
            literals = [match[2] for match in re.finditer(r"([\"`])(.*?)\1", code)]
            sentences += [text for text in literals if re.match(r"\W*[A-Z]", text) or text.endswith((".", ". "))]
    assert about_calls(sentences) == SAID_WITH_A_CALL
