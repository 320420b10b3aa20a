"""A plug-in can be a project's own method, and then gets all that a built-in one gets."""

from dataclasses import replace

import pytest

from coverslip.accounts.models import User
from coverslip.projects.models import Project
from tests import plugins
from tests.support.helpers import add_slide, annotated_slide, class_id, picture, train, work
from training.methods.interface import Method


class NamingPredictor(plugins.DarknessPredictor):
    def classify(self, slide, objects):
        return [replace(found, name="tinea", sureness=0.9) for found in objects]


class NamingSegmenter(plugins.DarknessSegmenter):
    classifies = True

    def load(self, plan, folder):
        return NamingPredictor(targets=plan.settings["n"], mpp=plan.mpp)


@pytest.fixture
def client(home, signed_in, monkeypatch):
    monkeypatch.setattr(plugins, "DARKNESS", Method("Naming", (NamingSegmenter(),)))
    return signed_in(User.objects.create_superuser("lead"))


def create(client, method):
    return client.post(
        "/api/projects/", {"name": "Own", "template": "nail-histology", "method": method}, "application/json"
    )


def test_one_that_classifies_gives_its_project_the_gallery_of_objects_and_counts(client):
    assert '<option value="darkness">Naming</option>' in client.get("/new-project/").text
    project = Project.objects.get(pk=create(client, "darkness").json()["id"])
    annotated_slide(project, User.objects.get(), "taught", "train")
    add_slide(project, "new", picture(400, 300, [(50, 50, 90, 90), (200, 200, 240, 240)]))
    assert train(project, method="").card.method == "darkness"
    work()
    assert f"/projects/{project.pk}/counts/" in client.get(f"/projects/{project.pk}/worklist/").text
    counts = client.get(f"/api/projects/{project.pk}/counts/?by=slide").text
    assert "new,new.png,2,2," in counts
    (group,) = client.get(f"/api/projects/{project.pk}/gallery/").json()["groups"]
    keys = group["keys"]
    assert len(keys) == 2
    body = {"keys": keys[:1], "answer": "serum"}
    assert client.put(f"/api/projects/{project.pk}/gallery/labels/", body, "application/json").status_code == 200
    assert project.slides.get(name="new.png").revisions.get().shape_class_id == class_id(project, "serum")


def test_a_project_takes_another_method_only_if_it_is_installed(client, project):
    url = f"/api/projects/{project.pk}/"
    assert "There is no method 'absent'" in create(client, "absent").json()["detail"]
    assert client.patch(url, {"method": "absent"}, "application/json").status_code == 400
    assert client.patch(url, {"method": "darkness"}, "application/json").json()["method"] == "darkness"
    assert client.get(f"/projects/{project.pk}/counts/").status_code == 200
    settings_page = client.get(f"/projects/{project.pk}/settings/").text
    assert '<option value="darkness" selected>' in settings_page
    assert '<option value="unet">' in settings_page


def test_a_project_whose_plugin_was_removed_says_so(client, project):
    Project.objects.filter(pk=project.pk).update(method="removed")
    client.raise_request_exception = False
    page = client.get(f"/projects/{project.pk}/")
    assert (page.status_code, "Install the package that adds it" in page.text) == (503, True)
