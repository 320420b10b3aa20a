"""Short ways to set a study up and to read it."""

import csv
import io

from django.test import Client

from annotations.labels.answers import label_slide
from studies.design.cases import add_cases
from studies.design.drafts import create_study, update_study
from studies.design.links import issue_link
from studies.design.models import Item
from studies.design.readers import add_reader
from studies.design.stages import open_study
from studies.reading.voting import cast_vote
from tests.support.helpers import add_slide, annotated_slide, picture, train, work

BOX = (100, 100, 160, 130)


def labelled_slide(project, name, label, dark=None, **row):
    """A positive one has a dark box, unless `dark` says otherwise."""
    boxes = [BOX] * (label == "positive") if dark is None else dark
    slide = add_slide(project, name, picture(400, 300, boxes), **{"split": "test"} | row)
    if label:
        label_slide(slide=slide, answer=label, by=None)
    return slide


def labelled_slides(project, labels, **row):
    """One for each letter: p is positive, n negative."""
    names = {"p": "positive", "n": "negative"}
    first = project.slides.count()
    return [labelled_slide(project, f"s{first + at:02}", names[each], **row) for at, each in enumerate(labels)]


def trained(project, teacher):
    """A version that finds dark boxes, and has predicted all slides."""
    annotated_slide(project, teacher, "learnt", "train")
    annotated_slide(project, teacher, "judged", "validation")
    version = train(project)
    work()
    return version


def sources(slides):
    return [f"slide-{slide.pk}" for slide in slides]


def draft(project, slides=(), readers=("A", "B"), design="panel", **settings):
    """`readers` are users, names of outside experts, or (either, group)."""
    study = create_study(project=project, name="Trial", design=design, by=None)
    update_study(study=study, by=None, **settings)
    add_cases(study=study, sources=sources(slides), by=None)
    for entry in readers:
        who, group = entry if isinstance(entry, tuple) else (entry, "expert")
        named = {"name": who} if isinstance(who, str) else {"username": who.username}
        add_reader(study=study, group=group, by=None, **named)
    return study


def opened(*arguments, **settings):
    open_study(study=(study := draft(*arguments, **settings)), by=None)
    return study


def reading_of(study, name, arm="unaided"):
    return study.readers.get(name=str(name)).readings.get(arm=arm)


def place_of(reading, slide):
    return reading.order.index(Item.objects.get(study=reading.reader.study, slide=slide).pk)


def vote(study, name, answers, arm="unaided"):
    """Answers in the order of the study's cases, whatever order the reader has: p, n, ? or - for none."""
    reading = reading_of(study, name, arm)
    words = {"p": "positive", "n": "negative", "?": "not classifiable"}
    for item, answer in zip(study.items.filter(teaching=False), answers, strict=True):
        if answer != "-":
            cast_vote(reading=reading, place=reading.order.index(item.pk), answer=words.get(answer, answer), seconds=2)


def link_for(study, name, **options):
    return f"/read/{issue_link(reader=study.readers.get(name=name), by=None, **options)}/"


def by_link(study, name):
    """A browser of its own that has followed the reader's link."""
    client = Client()
    assert client.post(link_for(study, name), follow=True).status_code == 200
    return client


def send(client, method, url, **body):
    return getattr(client, method)(url, body, content_type="application/json")


def refusal(answer):
    assert answer.status_code == 400, answer.content
    return str(answer.json())


def rows_of(answer):
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
