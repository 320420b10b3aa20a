"""Forms that edit something stored, in two tabs that know nothing of each other."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def tabs(new_page):
    def open_twice(address):
        pages = new_page(), new_page("colleague")
        for page in pages:
            page.goto(address)
        return pages

    return open_twice


def type_in(field, text):
    field.fill(text)
    field.blur()


def saved(page, change):
    with page.expect_response(lambda response: response.request.method in ("PATCH", "PUT")) as answer:
        change()
    assert answer.value.ok


def test_a_stale_tab_changes_only_what_she_changes_in_a_class(site, project_id, tabs):
    mine, hers = tabs(f"/projects/{project_id}/settings/")
    my_name, her_name = (page.get_by_placeholder("New class").nth(3) for page in (mine, hers))
    saved(hers, hers.get_by_label("Counts towards positive").nth(3).check)
    saved(mine, lambda: type_in(my_name, "plasma"))
    expect(mine.get_by_label("Counts towards positive").nth(3)).to_be_checked()
    expect(mine.get_by_label("The question")).to_have_value("Is there tinea or plasma on this slide?")

    expect(hers.get_by_label("The question")).not_to_have_value("Is there tinea on this slide?")
    hers.reload()
    saved(mine, lambda: type_in(my_name, "crust"))
    her_name.fill("exudate")
    her_name.press("Enter")
    expect(hers.get_by_role("alert")).to_contain_text("“name” is now “crust”. You had typed: exudate")
    expect(her_name).to_have_value("crust")
    saved(hers, lambda: type_in(her_name, "exudate"))
    stored = site.api(f"projects/{project_id}/classes/")[3]
    assert (stored["name"], stored["is_target"]) == ("exudate", True)


def test_stale_settings_keep_a_colleagues_aims_and_her_other_entries(site, project_id, tabs):
    mine, hers = tabs(f"/projects/{project_id}/settings/")
    hers.get_by_label("Positive slides to find").fill("99")
    hers.get_by_label("Usual stain").fill("GMS")
    saved(hers, hers.get_by_role("button", name="Save").click)

    mine.get_by_label("Usual stain").fill("HE")
    mine.get_by_label("Start a quick round").fill("7")
    saved(mine, lambda: type_in(mine.get_by_placeholder("New class").nth(3), "plasma"))
    expect(mine.get_by_label("Positive slides to find")).to_have_value("99")
    saved(mine, lambda: type_in(mine.get_by_placeholder("New class").nth(3), "crust"))
    mine.get_by_label("Start a quick round").press("Enter")
    expect(mine.get_by_role("alert")).to_contain_text("“stain” is now “GMS”")
    expect(mine.get_by_label("Usual stain")).to_have_value("GMS")
    saved(mine, mine.get_by_role("button", name="Save").click)
    stored = site.api(f"projects/{project_id}/")
    assert (stored["sensitivity"], stored["stain"], stored["round_after"]) == (0.99, "GMS", 7)


def test_a_refused_or_unsent_role_is_not_shown(page, project_id):
    page.goto(f"/projects/{project_id}/members/")
    role = page.get_by_label("Role").first
    role.select_option("reader")
    expect(page.get_by_role("alert")).to_contain_text("needs an admin")
    expect(role).to_have_value("admin")
    page.context.set_offline(True)
    role.select_option("annotator")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(role).to_have_value("admin")


def test_two_admins_share_a_draft(site, project_id, tabs):
    study = f"studies/{site.api(f'projects/{project_id}/studies/', {'name': 'Trial'})['id']}/"
    mine, hers = tabs(f"/{study}")
    saved(hers, lambda: type_in(hers.get_by_label("Answers, one on each line"), "none\nfew\nmany"))
    saved(mine, lambda: type_in(mine.get_by_label("What readers are asked"), "How many?"))
    expect(mine.get_by_label("Answers, one on each line")).to_have_value("none\nfew\nmany\n")
    expect(mine.get_by_label("Kind of answer")).to_have_value("nominal")

    mine.get_by_label("Kind of answer").select_option("binary")
    expect(mine.get_by_role("alert")).to_contain_text("has two answers")
    expect(mine.get_by_label("Kind of answer")).to_have_value("nominal")
    saved(mine, lambda: mine.get_by_label("Kind of answer").select_option("ordinal"))
    saved(mine, mine.locator("#unordered").get_by_label("many").check)
    mine.locator("#meaning-summary").click()
    saved(mine, lambda: mine.locator("[name='meanings.positive']").select_option("few"))
    expected = {"question": "How many?", "scale": "ordinal", "unordered": ["many"], "meanings": {"positive": "few"}}
    assert site.api(study).items() >= expected.items()
