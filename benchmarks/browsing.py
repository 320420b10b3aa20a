"""A browser on a served installation."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

from benchmarks.tiles_site import Site

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def signed_in_page(site: Site) -> Iterator[Page]:
    url = f"http://127.0.0.1:{site.port}"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(base_url=url, viewport={"width": 1366, "height": 768})
        page.context.add_cookies([{"name": "sessionid", "value": site.session, "url": url}])
        yield page
