"""Every route that annotators and trainees reach, in a project whose names are all planted."""

import io
import re
import zipfile

import pytest
from django.db import transaction
from django.db.models.signals import pre_save

from coverslip.projects.models import Case, Project
from coverslip.projects.pseudonyms import WORDS
from coverslip.slides.models import Slide
from tests.coverslip_site.test_routes import ROUTES, address  # noqa: F401

PLANTED = "Xylander"
PSEUDONYM = re.compile(f"(?:{'|'.join(WORDS)})-[0-9]+(?:-[A-Z]+)?")
VIEWS_OF_A_LIST = ("", "?by=case&sort=case", "?by=slide&file_format=xlsx", f"?q={PLANTED[:4]}")


@pytest.fixture
def planted():
    """Names are planted before anything is made from them, so that they would be in stored text too."""

    def plant(instance, **_):
        if instance._state.adding:
            instance.name = f"{PLANTED} {instance.name}"

    for model in (Slide, Case):
        pre_save.connect(plant, model)
    yield
    for model in (Slide, Case):
        pre_save.disconnect(plant, model)


def text_of(answer):
    content = answer.getvalue()
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as workbook:
            content = b"".join(map(workbook.read, workbook.namelist()))
    return str(answer.headers) + content.decode(errors="replace")


def answers_to(client, role, fill, views):
    answers = {}
    for route, allowed in ROUTES.items():
        for method, roles in allowed.items():
            if role not in roles or ("outsider" in roles and route):
                continue
            is_list = method == "GET" and "projects/" in route
            for view in views if is_list else [""]:
                with transaction.atomic():
                    answer = client.generic(method, fill(route) + view, "{}", "application/json")
                    answers[f"{method} /{route}{view}"] = text_of(answer)
                    transaction.set_rollback(True)
    return answers


def reverse_the_order_of_names():
    for model in (Slide, Case):
        for place, row in enumerate(model.objects.order_by("-name", "-pk")):
            model.objects.filter(pk=row.pk).update(name=f"other {place:04}")


@pytest.mark.long
def test_no_route_gives_a_name_away(planted, address, cast, signed_in):  # noqa: F811
    Project.objects.update(shows_names=False)
    annotator = signed_in(cast.annotator)
    answers = answers_to(annotator, "annotator", address, VIEWS_OF_A_LIST)
    to_trainee = answers_to(signed_in(cast.trainee), "trainee", address, [""])
    for shown in (answers, to_trainee):
        assert [request for request, text in shown.items() if PLANTED.lower() in text.lower()] == []
        assert [request for request, text in shown.items() if re.search("\ufdd0|ufdd0|%EF%B7%90", text)] == []
        assert len([text for text in shown.values() if PSEUDONYM.search(text)]) > 10
    assert PLANTED in signed_in(cast.admin).get(address("projects/<int:pk>/")).text

    reverse_the_order_of_names()
    renamed = answers_to(annotator, "annotator", address, VIEWS_OF_A_LIST)
    sorted_or_searched_by_name = []
    for request, text in answers.items():
        if PSEUDONYM.findall(text) != PSEUDONYM.findall(renamed[request]):
            sorted_or_searched_by_name.append(request)
    assert not sorted_or_searched_by_name, "\n".join(sorted_or_searched_by_name)
