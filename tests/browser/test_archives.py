"""Against a real server with real workers: the example script, then its project's way out and in again."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
import shapely
from playwright.sync_api import expect

from annotations.shapes.geometry import to_geojson
from tests.support.helpers import ROOT, picture, save_png
from tests.support.installation import Installation

pytestmark = [pytest.mark.browser, pytest.mark.slow]
BOX = (100, 100, 160, 130)


@pytest.fixture
def trained(site, project_id, tmp_path):
    """By the example. The project's method is one that trains in no time."""
    change = f"Project.objects.filter(pk={project_id}).update(method='darkness')"
    assert site.call("shell", "-c", change).returncode == 0
    for name, dark in {"taught": [BOX], "sick": [BOX], "well": []}.items():
        save_png(tmp_path / f"{name}.png", picture(400, 300, dark))
    (tmp_path / "outlines.json").write_text(json.dumps({"taught.png": [to_geojson(shapely.box(*BOX))]}))
    command = [sys.executable, ROOT / "examples/loop.py", site.url, str(project_id), tmp_path]
    done = subprocess.run(
        command, env=os.environ | {"COVERSLIP_TOKEN": site.token}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert [line.split()[:2] for line in done.stdout.splitlines()] == [
        ["Version", "1."], ["sick.png", "positive"], ["taught.png", "positive"], ["well.png", "undetermined"],
    ]  # fmt: skip
    assert "sick.predictions.geojson" in zipfile.ZipFile(tmp_path / "predictions.zip").namelist()
    return project_id


def test_a_project_and_its_model_move_by_browser_and_by_command(page, trained, plugin_folder, tmp_path):
    def press(button, project=trained, **files):
        page.goto(f"/projects/{project}/files/")
        form = page.locator("form", has=page.get_by_role("button", name=button))
        for name, path in files.items():
            form.locator(f"[name={name}]").set_input_files(path)
        for box in form.get_by_role("checkbox").all():
            box.check()
        form.get_by_role("button", name=button).click()

    def download(button):
        press(button)
        with page.expect_download() as started:
            page.get_by_role("link", name="Download").click()
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    (tmp_path / "labels.csv").write_text("file;label\nsick;yes\n")
    press("Preview labels", table=tmp_path / "labels.csv")
    page.get_by_role("button", name="Apply the table").click()
    expect(page.locator("#job")).to_contain_text("1 of them with a label")
    archive, model = download("Make the archive"), download("Export the model")

    page.goto("/")
    page.get_by_text("Import a project from").click()
    form = page.locator("details form")
    form.locator("[name=file]").set_input_files(archive)
    form.locator("[name=name]").fill("Moved")
    form.get_by_role("button", name="Import project").click()
    page.get_by_role("link", name="Open the project").click(timeout=60_000)
    expect(page.locator("tr", has_text="sick.png")).to_contain_text("ositive")
    press("Import the model", page.url.split("/")[-2], file=model)
    page.get_by_role("link", name="Open the version").click(timeout=60_000)
    expect(page.locator("#version")).to_contain_text("Only an admin lets an imported model replace")

    (tmp_path / "elsewhere").mkdir()
    elsewhere = Installation(tmp_path / "elsewhere", plugins=plugin_folder)
    assert elsewhere.run("import-project", archive, "--name", "There")["missing"] == []
    assert elsewhere.run("export-predictions", "There", "--out", "found")["slides"] == 3
