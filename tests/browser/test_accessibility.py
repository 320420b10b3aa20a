"""axe on every page, in light and dark. The pages come from the walk of all routes, so a new one is included.

The API's reference is left out: it is Swagger UI's page.
"""

import pytest

from annotations.blind.lifecycle import draft_assignment
from coverslip.accounts.models import User
from tests.browser.driving import session_cookies
from tests.coverslip_site.test_routes import (
    ROUTES,
    address,  # noqa: F401
)
from tests.support.helpers import ROOT

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("database_beside_playwright")]
AXE = ROOT / "frontend/node_modules/axe-core/axe.min.js"
SCHEMES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}
# axe passes over whatever is folded away.
CHECK = """async (options) => {
  for (const folded of document.querySelectorAll("details, dialog:has(p)")) folded.open = true;
  const { violations } = await axe.run({ resultTypes: ["violations"], selectors: false, preload: false, ...options });
  const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return grave.map(({ id, nodes }) => `${id} in ${nodes[0].html.slice(0, 200)}`);
}"""


@pytest.fixture
def visits(address, project, cast):  # noqa: F811
    """Who opens which address. Studies and assignments have a page for each stage."""
    people = {"anonymous": None, "admin": cast.admin, "annotator": cast.annotator, "reader": cast.reader}
    site_admin = User.objects.create_user("site-admin", is_superuser=True)
    found = [
        (next((user for role, user in people.items() if role in allowed["GET"]), site_admin), address(route))
        for route, allowed in ROUTES.items()
        if "GET" in allowed and not route.startswith(("api/", "healthz"))
    ]
    both, classes = [cast.admin.pk, cast.annotator.pk], [project.classes.first().pk]
    draft_assignment(project=project, name="Draft", people=both, classes=classes, by=cast.admin)
    draft = project.studies.get(stage="draft")
    more = [f"/studies/{study.pk}/" for study in project.studies.all()] + [f"/studies/{draft.pk}/pick/", "/nowhere/"]
    more += [f"/assignments/{assignment.pk}/" for assignment in project.assignments.all()]
    return list(dict.fromkeys(found + [(cast.admin, path) for path in more]))


def test_no_page_has_a_serious_or_critical_violation(browser, live_server, visits, signed_in):
    found, checked = [], set()
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        context.add_init_script(path=AXE)  # the content security policy forbids a script element
        page = context.new_page()
        for user, path in visits:
            context.clear_cookies()
            if user:
                context.add_cookies(session_cookies(signed_in(user), live_server))
            answer = page.goto(path)
            assert answer.status < 500, path
            if (user, page.url) in checked:  # it has led to a page seen before
                continue
            checked.add((user, page.url))
            if path.endswith("/gallery/"):
                page.wait_for_selector(".tile img")
            for scheme, options in SCHEMES.items():
                page.emulate_media(color_scheme=scheme)
                found += [f"{path}, {scheme}: {violation}" for violation in page.evaluate(CHECK, options)]
    assert not found, "\n".join(found)
    assert len(checked) > 45


def test_buttons_are_readable_in_every_kind_of_notice(browser, live_server):
    buttons = '<button>Plain</button> <button class="primary">Main</button> <a class="button primary" href="/">Link</a>'
    notices = "".join(f'<p class="notice {kind}">{buttons}</p>' for kind in ("", "good", "warn", "bad"))
    with browser.new_context(base_url=live_server.url) as context:
        context.add_init_script(path=AXE)
        page = context.new_page()
        page.goto("/sign-in/")
        page.locator("main").evaluate("(main, notices) => (main.innerHTML = notices)", notices)
        for scheme in SCHEMES:
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(CHECK, {"runOnly": ["color-contrast"]}) == []
