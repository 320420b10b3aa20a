"""A second click stores nothing. The pages come from the URL configuration, and the controls from the pages."""

import re
import shutil
import time
from dataclasses import replace

import pytest
from django.urls import get_resolver
from playwright.sync_api import expect

from annotations.labels.answers import label_slide
from annotations.shapes.models import Shape
from coverslip.accounts.models import User
from coverslip.accounts.users import create_token
from coverslip.discovery import template_folders
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Project
from studies.design.models import Study
from studies.reading.models import Vote
from tests.browser.double_clicking import DoubleClicker
from tests.browser.driving import session_cookies
from tests.support.general import regions_project
from tests.support.helpers import add_slide, picture
from tests.support.installation import PASSWORD
from tests.support.large.filling import fill
from tests.support.large.seed import Size
from tests.support.large.walking import addresses, routes_of
from tests.support.sign_in import NEW_PASSWORD, code_of, with_second_factor
from training.splits.reservation import CASES_TO_RESERVE

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("database_beside_playwright", "home")]
SIZE = Size(slides=20, shapes_a_slide=3, findings_a_prediction=4, rounds=2, people=2, copies=1)
MALARIA_PAGES = "^(slides/<int:pk>|projects/.*/gallery)/$"  # the others have no further controls
# Only so that the search cannot go blind unnoticed.
CONTROLS_WITHOUT_A_FORM = [
    *(f"/slides/N/ {name}" for name in ("accept", "reject", "Right as shown", "Positive", "undo")),
    "/slides/N/ (mark-reviewed|Mark it anyway)",
    *(f"/projects/N/{name}" for name in ("worklist/ Confirm", "gallery/ The model", "review/ Accept", "files/ upload")),
    "/readings/N/ (Positive|Negative)",
    "/layers/N/ finish",
    "/slides/N/ finish-slide",
]


def pages_of(names, only, visitors):
    """Each page, with the first of the visitors to whom it opens."""
    routes = [route for route, _ in routes_of(get_resolver().url_patterns) if re.search(only, route)]
    for route in routes:
        for _, address in addresses(route, names):
            for visitor in visitors:
                answer = visitor.get(address)
                if answer.status_code == 200 and answer["Content-Type"].startswith("text/html"):
                    yield address, visitor
                    break


def add_rarer_states(names):
    """Some controls show only in these. Returns the pages that have them, where those are not walked anyway."""
    project = Project.objects.get(pk=names["projects"][""])
    person = User.objects.get(pk=names["people"][""])
    with_second_factor(person)
    create_token(user=person, name="script")
    User.objects.update(email="somebody@example.org")
    User.objects.create(username="restored", is_active=False, unconfirmed=True)
    Vote.objects.filter(item__study__stage="open").delete()
    project.annotation_imports.create(title="saved", paths=[], state="saved", shapes=1)
    question = project.jobs.create(kind="import-slides", state="done", result={"unclear": ["a.tif"]})
    draft = project.versions.get(promoted=False)
    shutil.copytree(project.versions.get(promoted=True).folder, draft.folder)
    unpredicted = Study.objects.get(pk=names["studies"]["draft"]).items.earliest("id").slide
    unpredicted.predictions.all().delete()

    fresh = create_project(name="Without a round", template="nail-histology", by=None)
    for number in range(CASES_TO_RESERVE):
        slide = add_slide(fresh, f"slide {number}", picture(20 + number, 20))
        label_slide(slide=slide, answer=fresh.answers[number % 2], by=person)
    in_fresh = [f"/projects/{fresh.pk}/cases/", f"/projects/{fresh.pk}/files/"]
    without_call = regions_project(name="Without a call")
    with_call = regions_project(name="With a call", targets=["dermis"])
    about_calls = [f"/projects/{without_call.pk}/settings/", f"/projects/{with_call.pk}/settings/"]
    return [f"/jobs/{question.pk}/", f"/rounds/{draft.round_id}/", *in_fresh, *about_calls]


def forms_in_templates():
    """A pattern for the method and address of each form that a button sends to the API."""
    forms = set()
    for folder in template_folders():
        for template in folder.rglob("*.html"):
            forms.update(re.findall(r'data-api="([^"]+)"(?![^>]*data-submit-on-change)', template.read_text()))
    return {re.sub(r"{{.*?}}", r"\\w+", form) + " " for form in forms}


@pytest.fixture
def pages(client, signed_in, settings):
    settings.EMAIL_HOST = "127.0.0.1"  # for the controls of mail; no worker runs, so nothing is sent
    malaria, nail = (fill(template, template, SIZE) for template in ("malaria-film", "nail-histology"))
    rarer_pages = add_rarer_states(nail)
    people = {name: signed_in(User.objects.get(pk=pk)) for name, pk in nail["walkers"].items()}
    site_admin, annotator = people["site admin"], people["annotator"]
    [spot] = annotator.post(f"/api/projects/{nail['projects']['']}/spots/take/", {"count": 1}).json()["spots"]
    return [
        *pages_of(nail, "^(?!api/)", [client, site_admin, *people.values()]),
        *pages_of(malaria, MALARIA_PAGES, [site_admin]),
        *((address, site_admin) for address in rarer_pages),
        (f"/projects/{nail['projects']['']}/give-slides/?scope=all&people={nail['walkers']['admin']}", site_admin),
        (f"/slides/{nail['slides']['']}/", annotator),
        (f"/slides/{spot['slide']}/?queue={spot['id']}", annotator),
    ]


def test_no_control_of_any_page_writes_twice(browser, live_server, pages):
    with browser.new_context(base_url=live_server.url, viewport={"width": 1366, "height": 768}) as context:
        clicker = DoubleClicker(context, live_server.url)
        for address, visitor in pages:
            clicker.explore(address, session_cookies(visitor, live_server))
    assert not clicker.faults, "\n".join(clicker.faults)
    expected = forms_in_templates() | set(CONTROLS_WITHOUT_A_FORM)
    print(f"{len(pages)} pages, {len(clicker.tried)} kinds of control, of which {len(clicker.writers)} write")
    unreached = [pattern for pattern in expected if not any(re.match(pattern, kind) for kind in clicker.writers)]
    assert not unreached, f"Add the state in which these show: {unreached}"


def press_twice_on_a_slow_server(page, name):
    """The second press comes too late for a double click, but before the answer."""
    posts = []
    page.route("**/*", lambda route: posts.append(route) if route.request.method == "POST" else route.fallback())
    press = "button => { button.click(); setTimeout(() => button.click(), 700); }"
    page.get_by_role("button", name=name).evaluate(press)
    page.wait_for_timeout(1200)
    assert len(posts) == 1
    posts[0].continue_()
    page.wait_for_event("load")
    page.unroute("**/*")


def test_joining_the_second_factor_and_a_reset_say_that_they_worked(site, project_id, new_page):
    page = new_page(None)
    page.goto(site.api(f"projects/{project_id}/invitations/", {"role": "annotator"})["link"])
    for name, text in {"full_name": "Hasty", "username": "hasty", "password": PASSWORD, "again": PASSWORD}.items():
        page.locator(f"[name={name}]").fill(text)
    press_twice_on_a_slow_server(page, "Create my account")
    expect(page.get_by_role("heading", name="Projects")).to_be_visible()

    page.goto("/account/second-factor/")
    page.locator("[name=code]").fill(code_of(page.locator("#key").inner_text()))
    page.locator("[name=password]").fill(PASSWORD)
    press_twice_on_a_slow_server(page, "Turn on")
    expect(page.locator(".codes li")).to_have_count(10)
    page.get_by_role("link", name="I have kept them").click()
    expect(page.get_by_role("button", name="Change password")).to_be_visible()

    user_id = page.locator("body").get_attribute("data-user")
    page.goto(site.api(f"people/{user_id}/reset-link/", {})["link"])
    for name in ("new_password1", "new_password2"):
        page.locator(f"[name={name}]").fill(NEW_PASSWORD)
    press_twice_on_a_slow_server(page, "Set password")
    expect(page).to_have_url(re.compile(r"/sign-in/\?reset=1"))


def test_a_double_tap_settles_one_finding_and_a_later_tap_the_next(browser, live_server, signed_in):
    names = fill("Tablet", "nail-histology", replace(SIZE, findings_a_prediction=9))
    annotator = signed_in(User.objects.get(pk=names["walkers"]["annotator"]))
    with browser.new_context(base_url=live_server.url, has_touch=True) as context:
        context.add_cookies(session_cookies(annotator, live_server))
        page = context.new_page()
        page.goto(f"/slides/{names['slides']['']}/")
        page.locator("#review-findings").tap()
        screen = context.new_cdp_session(page)
        for settled, control in enumerate(("#accept", "#reject"), 1):
            expect(page.locator(control)).to_be_visible()
            box = page.locator(control).bounding_box()
            # With their own times, the taps are as far apart on a busy machine as on an idle one.
            started = time.time() + 2 * settled
            for seconds, slip in ((0, 0), (0.3, 9)):
                touch = {"x": box["x"] + 12 + slip, "y": box["y"] + 12}
                for kind, points in (("touchStart", [touch]), ("touchEnd", [])):
                    event = {"type": kind, "touchPoints": points, "timestamp": started + seconds}
                    screen.send("Input.dispatchTouchEvent", event)
                expect(page.locator("#finding-text")).to_contain_text(f"({settled + 1} of")
            expect(page.locator("#save-state")).to_have_text("Saved")
            assert Shape.objects.exclude(model_version=None).count() == settled
