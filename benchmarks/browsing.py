"""A browser on a served installation."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.served import Site

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def signed_in_page(browser: Browser, site: Site, *, bypass_csp: bool = False) -> Page:
    """A new page with an empty cache."""
    url = f"http://127.0.0.1:{site.port}"
    page = browser.new_page(base_url=url, viewport={"width": 1366, "height": 768}, bypass_csp=bypass_csp)
    page.context.add_cookies([{"name": "sessionid", "value": site.session, "url": url}])
    return page
