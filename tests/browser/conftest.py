import os
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import Viewer, sign_in
from tests.support.helpers import CHROMIUM, SHORT_TRAINING, picture, save_png
from tests.support.installation import PASSWORD, Installation, web_has_loaded_torch
from tests.support.rig.services import eventually

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WITHOUT_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating one is slower than having none
expect.set_options(timeout=15_000)


# Playwright's event loop must be gone before other packages' tests use the database.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET + WITHOUT_GPU)


@pytest.fixture(scope="module")
def database_beside_playwright():
    """Django takes Playwright's event loop for asynchronous code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield


@pytest.fixture(scope="package")
def serve_site(tmp_path_factory, plugin_folder):
    """Starts a real server with real workers. Whatever they train, the server never loads torch itself."""

    @contextmanager
    def serve(*, short_training, **environment):
        installation = Installation(
            tmp_path_factory.mktemp("installation"), plugins=plugin_folder, COVERSLIP_WATCH_SECONDS="3", **environment
        )
        installation.run("create-user", "colleague", "--admin", stdin=PASSWORD)
        installation.add_admin("admin")
        if short_training:
            installation.environment["PYTHONPATH"] += f"{os.pathsep}{SHORT_TRAINING}"
        with installation.serving() as server:
            yield installation
            assert not web_has_loaded_torch(server)

    return serve


@pytest.fixture(scope="package")
def site(serve_site):
    with serve_site(short_training=True) as installation:
        yield installation


@pytest.fixture(scope="package")
def cookies_of(browser):
    """Each person signs in once on each site, since checking a password is slow on purpose."""

    @cache
    def sign_in_once(site, user):
        with browser.new_context(base_url=site.url) as context:
            page = context.new_page()
            page.goto("/")
            sign_in(page, user)
            return context.cookies()

    return sign_in_once


@pytest.fixture
def new_page(browser, site, cookies_of):
    """Pages in browsers of their own. A script error or a breach of the content security policy fails the test."""
    contexts, errors = [], []

    def make(user="admin", **device):
        device = {"viewport": {"width": 1366, "height": 768}} | device
        context = browser.new_context(base_url=site.url, **device)
        contexts.append(context)
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.on("console", lambda note: "Content Security Policy" in note.text and errors.append(note.text))
        context.add_cookies(cookies_of(site, user) if user else [])
        return context.new_page()

    yield make
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def project_id(site):
    return site.api("projects/", {"name": uuid.uuid4().hex, "template": "nail-histology"})["id"]


@pytest.fixture
def upload(site, page, project_id, tmp_path):
    def add(pixels, name="slide", mpp=0.25):
        """Pixels, or a file."""
        path = pixels if isinstance(pixels, Path) else save_png(tmp_path / "a.png", pixels)
        file = {"name": name + path.suffix, "mimeType": "application/octet-stream", "buffer": path.read_bytes()}
        url, headers = f"projects/{project_id}/slides/", {"Authorization": f"Token {site.token}"}
        page.request.post(f"/api/{url}", multipart={"files": file, "mpp": str(mpp)}, headers=headers)
        return eventually(lambda: site.api(f"{url}?q={name}{path.suffix}"))[0]["id"]

    return add


@pytest.fixture
def viewer(site, page, upload):
    """A slide with one dark box, at one slide pixel to a screen pixel."""
    return Viewer(site, page, upload(picture(900, 600, [(600, 300, 660, 320)]))).open(450, 300)
