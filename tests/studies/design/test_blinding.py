"""Marker strings are planted in all that a reader must not learn, and she then tries every route with every id."""

import itertools
import re
import uuid
from types import SimpleNamespace

import pytest
import tifffile
from django.apps import apps
from django.db import transaction
from django.urls import get_resolver

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.import_export.exporter import start_annotation_export
from annotations.labels.answers import label_slide
from annotations.labels.models import Label
from annotations.notes.writing import add_note, add_reply
from annotations.shapes.models import Shape
from coverslip.accounts.models import User
from coverslip.imaging.sources import Source
from coverslip.projects.models import Project, Scoped, ShapeClass
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip.slides.models import Embargo
from studies.design.cases import add_cases
from studies.design.models import Study
from studies.design.stages import close_study, open_study
from studies.reading.models import Reading, Vote
from tests.coverslip_site.routes.roles import METHODS
from tests.coverslip_site.test_routes import routes_of
from tests.support.helpers import annotated_slide, draw, picture, train, work
from tests.support.studies import BOX, by_link, draft, labelled_slides, opened, send, vote
from training.versions.models import ModelVersion

PLANTED = ["file", "case", "lab", "scanner", "metadata", "label", "truth", "model", "vote", "reader", "labeller"]
PLANTED += ["note"]
CORNER = 21.737  # of a shape
BODY = '{"x": 1, "y": 1, "version": 1}'  # enough for the routes that answer a POST with facts


def marked_slide(project, folder, split, case, by):
    path = folder / f"MARK-file-{uuid.uuid4().hex[:6]}.tif"
    pixels = picture(400, 300, [BOX, (300, 200, 340, 240)])
    tifffile.imwrite(path, pixels, tile=(256, 256), compression="deflate", description="MARK-metadata")
    row = ManifestRow(case=f"MARK-case-{case}", lab="MARK-lab", scanner="MARK-scanner", split=split)
    slide = import_slide(project=project, source=Source(path), row=row, by=None)[0]
    assert b"MARK-metadata" in slide.path.read_bytes()
    draw(slide, by, "tinea", BOX)
    draw(slide, by, "serum", (CORNER, CORNER, 60, 60))
    draw(slide, by, None, (0, 0, 400, 300))
    label_slide(slide=slide, answer="positive", by=by)
    for subject in (slide, slide.case):
        note = add_note(subject=subject, note_id=uuid.uuid4(), text="MARK-note", by=by, is_question=True).note
        add_reply(thread=note, note_id=uuid.uuid4(), text="@annotator MARK-note", by=by)
    return slide


@pytest.fixture
def planted(project, cast, tmp_path):
    """Two open studies, of slides and of objects, on cases that have been trained on, predicted and exported."""
    labeller = User.objects.create_user("MARK-labeller")
    slides = [marked_slide(project, tmp_path, split, split, labeller) for split in ("train", "validation", "test")]
    sibling = marked_slide(project, tmp_path, "test", "test", labeller)
    harmless = annotated_slide(project, cast.annotator, "harmless", "train")
    train(project)
    for slide, closed in zip(slides, (True, False), strict=False):
        people, classes = [cast.admin.pk, cast.annotator.pk], [project.classes.first().pk]
        outlining = draft_assignment(project=project, name="Outlines", people=people, classes=classes, by=cast.admin)
        assign_slides(assignment=outlining, slides=[slide.pk], by=cast.admin)
        open_assignment(assignment=outlining, by=cast.admin)
        if closed:
            Layer.objects.update(finished=True)
            close_assignment(assignment=outlining, by=cast.admin)
    start_annotation_export(project=project, file_format="geojson", by=None)
    work()

    readers = [cast.annotator, "Outside", "MARK-reader"]
    of_slides, of_objects = opened(project, slides, readers), draft(project, readers=readers, design="objects")
    shapes = Shape.objects.filter(slide__in=slides, revisions__shape_class__name="serum")
    add_cases(study=of_objects, sources=[f"shape-{shape.pk}" for shape in shapes], by=None)
    open_study(study=of_objects, by=None)
    vote(of_slides, "MARK-reader", "ppp")
    Vote.objects.update(answer="MARK-vote")
    Label.objects.update(answer="MARK-label")
    for study in (of_slides, of_objects):
        study.items.update(truth="MARK-truth", model_answer="MARK-model")
    secret = [*slides, sibling]
    markers = [f"MARK-{each}" for each in PLANTED] + [str(CORNER), secret[0].sha256]
    markers += [str(pk) for pk in Shape.objects.filter(slide__in=slides).values_list("pk", flat=True)]
    return SimpleNamespace(studies=[of_slides, of_objects], markers=markers, harmless=harmless, slides=slides)


def addresses():
    """Every route, with each id of the model that it names or, if it names none, of any model."""
    models = [model for model in apps.get_models() if issubclass(model, Scoped) and model is not ShapeClass]
    ids_of = {model: set(model.objects.values_list("pk", flat=True)) for model in [*models, Project, Reading]}
    ids = set().union(*ids_of.values())
    numbers = sorted(each for each in ids if isinstance(each, int))
    words = {model._meta.verbose_name_plural.replace(" ", "-"): model for model in ids_of}
    words |= {"studies": Study, "versions": ModelVersion}
    for route in routes_of(get_resolver().url_patterns):
        if route in ("sign-out/", "api/schema/"):  # one would end the walk, and the other is made of the code alone
            continue
        named = words.get(route.removeprefix("api/").partition("/")[0]) if route.count("<int:pk>") == 1 else None
        values = {"<int:pk>": ids_of.get(named, numbers), "<int:place>": range(3), "<slug:figure>": ["roc"]}
        parts = [
            values.get(part) or (ids - set(numbers) if part == "<uuid:pk>" else [uuid.uuid4() if "uuid" in part else 0])
            if part.startswith("<")
            else [part]
            for part in re.split(r"(<\w+:\w+>)", route)
        ]
        yield ["/" + "".join(map(str, each)) for each in itertools.product(*parts)]


def walk(client, methods=METHODS):
    """Each answer that is not a plain 'not found', with its address."""
    for urls, method in itertools.product(list(addresses()), methods):
        for url in urls:
            with transaction.atomic():
                answer = client.generic(method, url, "" if method == "GET" else BODY, "application/json")
                content = b"".join(answer) + str(answer.headers).encode()
                transaction.set_rollback(True)
            if answer.status_code == 405:
                break
            yield url, answer, content


def markers_in(content, planted):
    return {marker for marker in planted.markers if marker.encode() in content}


@pytest.mark.long
@pytest.mark.parametrize("who", ["outside reader", "annotator"])
def test_a_reader_finds_no_marker_on_any_route(who, planted, cast, signed_in):
    clients = (
        [signed_in(cast.annotator)] if who == "annotator" else [by_link(each, "Outside") for each in planted.studies]
    )
    leaks, pictures = [], set()
    for url, answer, content in itertools.chain(*map(walk, clients)):
        if found := markers_in(content, planted):
            leaks.append((answer.request["REQUEST_METHOD"], url, sorted(found)))
        if answer.get("Content-Type", "").startswith("image/"):
            pictures.add(url)
    assert leaks == []
    own = {url for url in pictures if url.startswith("/api/readings/")}
    assert len(own) == 2 * 9, "three pictures in each study and three tiles in one, as a case and as its first slide"
    overlay = planted.harmless.predictions.get().pk
    allowed = (f"/api/slides/{planted.harmless.pk}/", f"/api/predictions/{overlay}/") if who == "annotator" else ()
    assert [url for url in pictures - own if not url.startswith(allowed)] == []


@pytest.mark.long
def test_the_same_walk_finds_the_markers_for_somebody_who_is_not_blinded(planted, signed_in):
    close_study(study=planted.studies[0], by=None)
    client = signed_in(User.objects.create_superuser("site admin"))
    client.raise_request_exception = False  # the statistics rightly refuse the planted answers
    found = set().union(*(markers_in(content, planted) for _, _, content in walk(client, ["GET"])))
    assert set(planted.markers) - found == {"MARK-metadata"}, "no route hands out a file's metadata"


def test_slides_vanish_from_lists_and_counts_and_return_when_the_last_study_closes(project, cast, signed_in):
    slides = labelled_slides(project, "pnp")
    studies = [opened(project, slides[:2], [cast.annotator, "B"]), opened(project, slides[1:2], [cast.annotator, "B"])]
    client = signed_in(cast.annotator)

    def counts():
        listed = [client.get(f"/api/projects/{project.pk}/{part}/").json()["count"] for part in ("slides", "cases")]
        return {*listed, int(re.search(rb"(\d+) slides? ", client.get("/").content)[1])}

    assert counts() == {1}
    assert b"hidden from you until it closes" in client.get(f"/projects/{project.pk}/").content
    for study, expected in zip(studies, (2, 3), strict=True):
        close_study(study=study, by=None)
        assert counts() == {expected}
    assert not Embargo.objects.exists()


def test_a_slide_that_joins_a_case_later_vanishes_too(project, cast, admin, signed_in):
    case, later = labelled_slides(project, "pp")
    opened(project, [case], [cast.annotator, "B"])
    send(admin, "patch", f"/api/slides/{later.pk}/", case=case.case.name)
    assert signed_in(cast.annotator).get(f"/api/slides/{later.pk}/").status_code == 404


def test_an_admin_may_read_but_is_flagged_even_if_she_becomes_one_later(project, cast, admin):
    slides = labelled_slides(project, "pn")
    study = opened(project, slides, [cast.admin, cast.annotator], reference="truth")
    page = admin.get(f"/studies/{study.pk}/").content
    assert b"could look up the cases" in page
    assert b"1 positive" not in page
    assert admin.get(f"/api/studies/{study.pk}/cases/").json()["results"] == []
    cast.annotator.memberships.update(role="admin")
    vote(study, "annotator", "pn")
    cast.annotator.memberships.update(role="annotator")
    close_study(study=study, by=None)
    assert "is an admin" in study.readers.get(user=cast.annotator).flags[0]


def test_no_id_that_a_reader_meets_is_the_same_in_another_study(project, cast, signed_in):
    slides, client = labelled_slides(project, "pn"), signed_in(cast.reader)
    for _ in range(2):
        opened(project, slides, [cast.reader, "B"])
    first, second = client.get("/api/readings/").json()["results"]
    assert first["id"] != second["id"]
    shown = client.get(f"/api/readings/{first['id']}/cases/0/").json()
    assert set(shown) == {"layout", "stains", "planes", "caveat", "view", "frame", "example", "model"}
    assert not {"id", "name", "sha256"} & set(shown["layout"])
