"""Markup goes into every column that holds people's words, and then every page and download is parsed."""

import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from django.apps import apps
from django.db.models import CharField, TextField

from coverslip.accounts.models import User
from tests.coverslip_site.test_routes import (
    ROUTES,
    address,  # noqa: F401
)
from training.methods.results import Chart, Series, Table
from training.versions.models import ModelVersion

MARKUP = "'\"><img onerror=x>"
NOT_WORDS = {"digest", "sha256", "pixels_file", "key", "merge_key", "kind", "method", "preset", "template", "colour"}
NOT_WORDS |= {"holder", "source", "stamp", "map", "answer", "positive", "truth", "model_answer", "subject_type"}
NOT_WORDS |= {"subject_id", "action", "password"}


class Intruders(HTMLParser):
    found = False

    def handle_starttag(self, tag, attributes):
        self.found |= any("onerror" in name for name, _ in attributes)


def plant(project):
    ours = {"accounts", "projects", "jobs", "slides", "annotations", "training", "studies"}
    for model in (each for each in apps.get_models() if each._meta.app_label in ours):
        texts = [each for each in model._meta.concrete_fields if isinstance(each, CharField | TextField)]
        words = [each.name for each in texts if not each.choices and each.name not in NOT_WORDS]
        for number, pk in enumerate(model.objects.values_list("pk", flat=True) if words else ()):
            model.objects.filter(pk=pk).update(**dict.fromkeys(words, f"{MARKUP}{number}"))
    said = {"summary": MARKUP, "notes": [MARKUP], "failed": [{"file": MARKUP, "cause": MARKUP}]}
    for job in project.jobs.all():
        job.result |= said
        job.save(update_fields=["result"])
    for version in ModelVersion.objects.all():
        version.card = replace(version.card, erased=[MARKUP])
        table = Table(MARKUP, MARKUP, [MARKUP], [[MARKUP]])
        chart = Chart(MARKUP, MARKUP, MARKUP, MARKUP, [Series(MARKUP, [[0, 1]])])
        version.evaluation = replace(version.evaluation, caveats=[MARKUP], tables=[table], charts=[chart])
        version.save()


@pytest.mark.long
def test_no_page_download_or_header_takes_words_for_markup(address, project, signed_in):  # noqa: F811
    plant(project)
    client, showing = signed_in(User.objects.create_superuser(MARKUP)), set()
    urls = {address(route) for route, allowed in ROUTES.items() if "GET" in allowed and route != "api/schema/"}
    staged = {"studies": project.studies, "assignments": project.assignments, "rounds": project.rounds}
    urls |= {f"/{top}/{each.pk}/" for top, rows in staged.items() for each in rows.all()}
    urls.add(address("api/studies/<int:pk>/figures/votes/"))
    for url in urls:
        answer = client.get(url)
        content = answer.getvalue()
        assert "onerror=" not in str(answer.headers), url
        if re.search("html|xml", answer.get("Content-Type", "")):
            (parser := Intruders()).feed(content.decode())
            assert not parser.found, url
            showing |= {url} if content.count(b"onerror") > 1 else set()  # once is her own name
    assert len(showing) > 30
    assert {address("api/studies/<int:pk>/report/"), address("api/studies/<int:pk>/figures/votes/")} <= showing
    (parser := Intruders()).feed(f'<a title="{MARKUP}">')
    assert parser.found
