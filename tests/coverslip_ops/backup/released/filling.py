"""A little of everything, made through the functions that people use. The models are tiny, and judge nothing well."""

import uuid
from dataclasses import replace

import numpy as np
import shapely
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from annotations.blind.lifecycle import assign_slides, close_assignment, draft_assignment, open_assignment
from annotations.blind.models import Layer
from annotations.formats import geojson
from annotations.formats.records import REVIEWED, AnnotationItem
from annotations.import_export.exporter import start_annotation_export
from annotations.import_export.importer import start_annotation_import
from annotations.labels.answers import label_shape, label_slide
from annotations.shapes.editing import save_shape
from annotations.shapes.geometry import to_geojson
from annotations.shapes.models import Revision
from coverslip.accounts.users import create_token, create_user
from coverslip.imaging.sources import Source
from coverslip.jobs.models import Job, JobState
from coverslip.jobs.waiting import wait_for
from coverslip.projects.lifecycle import create_project
from coverslip.slides.importer import import_slide
from coverslip.slides.manifest import ManifestRow
from coverslip_site.demo.films import make_film
from coverslip_site.demo.fluorescence import make_field
from coverslip_site.demo.stacks import make_stack
from studies.design.stages import close_study
from tests.support.helpers import class_id, draw, picture, save_pyramid, train, work
from tests.support.installation import PASSWORD
from tests.support.studies import opened, vote
from training.methods.blood_film import recipes as forests
from training.methods.focal_stack import method as counter
from training.methods.unet import recipes as unets

MEMBER = "mobilenetv3_small_050.lamb_in1k"
HYPHAE = [(40, 40, 100, 52), (150, 120, 162, 170)]


def fill(scratch):
    """Returns the passwords and the site admin's token."""
    shrink_the_methods(scratch / "weights")
    people = [
        create_user(username=name, password=PASSWORD, admin=name == "admin")
        for name in ("admin", "annotator", "reader")
    ]
    for template, add in (
        ("nail-histology", nails), ("malaria-film", films), ("fungal-screening", fields), ("focal-stack", stacks),
    ):  # fmt: skip
        project = create_project(name=f"Synthetic {template}", template=template, by=people[0])
        project.synthetic = True
        project.save()
        for user in people[1:]:
            project.memberships.create(user=user, role=user.username)
        (scratch / template).mkdir()
        add(project, scratch / template, *people)
        work()
    assert not (
        failed := list(Job.objects.exclude(state=JobState.DONE).exclude(state=JobState.CANCELLED).values("cause"))
    ), failed
    return {
        "passwords": {user.username: PASSWORD for user in people},
        "token": create_token(user=people[0], name="Script")[1],
    }


def shrink_the_methods(weights):
    """Random signs stand in for pretrained weights. They are not trained further, and so pack well."""
    weights.mkdir()
    torch.manual_seed(0)
    for name in (unets.STANDARD.encoder, MEMBER):
        network = timm.create_model(name)
        for weight in (each.data for each in network.parameters() if each.dim() > 1):
            weight.copy_(weight.sign() * weight.abs().mean())
        for norm in (each for each in network.modules() if isinstance(each, torch.nn.BatchNorm2d)):
            norm.momentum = 1
        network(torch.randn(2, 3, 64, 64))  # sets their statistics, without which the signal dies away
        save_file(network.state_dict(), weights / f"{name}.safetensors")
    unets.RECIPES["quick"] = replace(
        unets.RECIPES["quick"], decoder=(8, 4), steps=60, min_steps=60, encoder_rate=0, batch=4
    )
    forests.PIXEL_RECIPES["quick"] = replace(forests.PIXEL_RECIPES["quick"], trees=4, rows=2000)
    forests.STAGE_RECIPES["quick"] = forests.StageRecipe(8, published=True)
    counter.EFFORT["quick"] = {"trees": 4, "rows": 500}


def bring(project, path, pixels=None, **row):
    if pixels is not None:
        Image.fromarray(pixels).save(path)
    return import_slide(project=project, source=Source(path), row=ManifestRow(**row), by=None)[0]


def mark(slide, items, folder, by):
    whole = AnnotationItem("reviewed", REVIEWED, shapely.box(0, 0, slide.width, slide.height))
    geojson.write(path := (folder / slide.name).with_suffix(".geojson"), [whole, *items])
    wait_for(start_annotation_import(project=slide.project, paths=[str(path)], by=by))


def redraw(revision, by, box, **options):
    edit = {"kind": revision.kind, "class_id": revision.shape_class_id, "geometry": to_geojson(shapely.box(*box))}
    return save_shape(
        slide=revision.slide, shape_id=revision.shape_id, base_version=revision.version, by=by, **edit, **options
    )


def nails(project, folder, admin, annotator, reader):
    slides = []
    for at, split in enumerate(["train", "validation", *["test"] * 4]):
        dark = HYPHAE * (at < 4)
        slides.append(bring(project, save_pyramid(folder / f"nail-{at}.tif", picture(256, 192, dark)), split=split))
        label_slide(slide=slides[-1], answer="positive" if dark else "negative", by=annotator)
    for slide in slides[:2]:
        for box in HYPHAE:
            draw(slide, annotator, "tinea", box)
        draw(slide, annotator, None, (0, 0, 256, 192))
    redraw(draw(slides[0], annotator, "serum", (5, 150, 30, 180)), admin, (5, 150, 35, 185))
    redraw(draw(slides[0], annotator, "artifact", (200, 5, 220, 25)), annotator, (200, 5, 220, 25), deleted=True)
    version = train(project, "", preset="quick")
    work()

    closed = opened(project, slides[2:], ["Simulated A", "Simulated B"], version=version)
    vote(closed, "Simulated A", "ppnn")
    vote(closed, "Simulated B", "p?np")
    close_study(study=closed, by=admin)
    vote(opened(project, slides[2:], [reader, "Simulated C"], version=None), reader, "pn--")

    tinea = class_id(project, "tinea")
    blind = draft_assignment(project=project, name="Blind", people=[admin.pk, annotator.pk], classes=[tinea], by=admin)
    assign_slides(assignment=blind, slides=[slides[1].pk], by=admin)
    open_assignment(assignment=blind, by=admin)
    for layer, side in zip(Layer.objects.all(), (90, 100), strict=True):
        outline = {"kind": "outline", "geometry": to_geojson(shapely.box(40, 40, side, 52)), "class_id": tinea}
        save_shape(slide=slides[1], layer=layer, shape_id=uuid.uuid4(), base_version=0, by=layer.user, **outline)
    Layer.objects.update(finished=True)
    close_assignment(assignment=blind, by=admin)
    work()
    start_annotation_export(project=project, file_format="geojson", by=admin)


def films(project, folder, admin, annotator, reader):
    for patient, split in enumerate(("train", "validation")):
        film = make_film(0, ("ring", "late schizont") * 2, patient=patient, cell_px=32, size=(200, 160))
        mark(
            slide := bring(project, folder / f"film-{patient}.jpg", film.pixels, split=split),
            film.items,
            folder,
            annotator,
        )
    shape = Revision.objects.classed().filter(slide=slide).first()
    label_shape(shape=shape.shape, shape_class=shape.shape_class, by=admin)
    train(project, "", preset="quick")


def fields(project, folder, admin, annotator, reader):
    random = np.random.default_rng(0)
    for at, label in enumerate(["positive", "negative"] * 3):
        pixels = np.asarray(Image.fromarray(make_field(random, positive=label == "positive")).resize((128, 96)))
        slide = bring(project, folder / f"field-{at}.jpg", pixels, split="train" if at < 4 else "validation")
        label_slide(slide=slide, answer=label, by=annotator)
    train(project, "", preset="quick", options={"members": MEMBER})


def stacks(project, folder, admin, annotator, reader):
    stack = make_stack(1, fungi=4, debris=1, width=128, height=96, radius=6)
    replace(stack, planes=stack.planes[::2] & 0xF8).save(path := folder / "stack.tif")
    mark(bring(project, path, split="train"), stack.fungi, folder, annotator)
    train(project, "", preset="quick")
