"""Two admins edit one thing. Each change is stored or refused, and none is lost."""

import html
import json
import re
from types import SimpleNamespace

import pytest
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from studies.design.drafts import create_study
from tests.support.helpers import at_once

TRIES = 5
# For each thing: a field with two new values, and another field with one.
FIELDS = {
    "class": ("name", "plasma", "exudate", "colour", "#123456"),
    "project": ("sensitivity", 0.9, 0.8, "stain", "GMS"),
    "slide": ("stain", "GMS", "HE", "mpp", 0.5),
    "case": ("lab", "North", "South", "scanner", "Aperio"),
    "study": ("question", "Fungi?", "Tinea?", "washout_days", 3),
}


@pytest.fixture
def admins(project, cast, signed_in):
    project.memberships.filter(user=cast.annotator).update(role="admin")
    return signed_in(cast.admin), signed_in(cast.annotator)


@pytest.fixture(params=FIELDS)
def thing(request, project, slide):
    rows = {
        "class": ("classes", project.classes.get(name="serum")),
        "project": ("projects", project),
        "slide": ("slides", slide),
        "case": ("cases", slide.case),
        "study": ("studies", create_study(project=project, name="Draft", by=None)),
    }
    collection, row = rows[request.param]
    field, mine, hers, other_field, other = FIELDS[request.param]
    before = {name: getattr(row, name) for name in (field, other_field)}
    table = type(row).objects.filter(pk=row.pk)
    return SimpleNamespace(
        url=f"/api/{collection}/{row.pk}/", field=field, mine=mine, hers=hers, other={other_field: other},
        before=before, stored=lambda: table.values(*before).get(), reset=lambda: table.update(**before),
    )  # fmt: skip


def send(client, url, changes, seen=None, method="patch"):
    """As a page's form does."""
    fields = changes if seen is None else changes | {"seen": json.dumps(seen)}
    return getattr(client, method)(url, encode_multipart(BOUNDARY, fields), MULTIPART_CONTENT)


def together(admins, url, changes, seen):
    requests = [lambda pair=pair: send(pair[0], url, pair[1], seen) for pair in zip(admins, changes, strict=True)]
    return [answer.status_code for answer in at_once(*requests)]


@pytest.mark.parametrize("says_what_it_saw", [True, False])
def test_changes_to_different_fields_at_once_are_both_stored(admins, thing, says_what_it_saw):
    mine = {thing.field: thing.mine}
    for _ in range(TRIES):
        thing.reset()
        assert together(admins, thing.url, [mine, thing.other], thing.before if says_what_it_saw else None) == [200] * 2
        assert thing.stored() == mine | thing.other


def test_of_two_changes_to_one_field_at_once_one_is_refused(admins, thing):
    values = [thing.mine, thing.hers]
    for _ in range(TRIES):
        thing.reset()
        statuses = together(admins, thing.url, [{thing.field: value} for value in values], thing.before)
        assert sorted(statuses) == [200, 409]
        assert thing.stored()[thing.field] == values[statuses.index(200)]


def test_a_stale_change_is_refused_whole_with_the_present_value(admins, thing):
    me, colleague = admins
    send(colleague, thing.url, {thing.field: thing.hers}, thing.before)
    answer = send(me, thing.url, {thing.field: thing.mine} | thing.other, thing.before)
    assert (answer.status_code, answer.json()["current"]) == (409, {thing.field: thing.hers})
    assert f"is now “{thing.hers}”" in answer.json()["detail"]
    assert thing.stored() == thing.before | {thing.field: thing.hers}

    assert send(me, thing.url, {thing.field: thing.hers}, thing.before).status_code == 200  # both want the same
    assert me.patch(thing.url, {thing.field: thing.mine}, "application/json").status_code == 200  # as scripts do
    assert thing.stored()[thing.field] == thing.mine


def seen_on(client, page, api):
    text = client.get(page).content.decode()
    return json.loads(html.unescape(re.search(f'{api}" data-seen="([^"]*)"', text)[1]))


def test_a_stale_role_split_and_cell_size_are_refused(project, cast, slide, admins):
    me, colleague = admins
    member = f"/api/members/{project.memberships.get(user=cast.reader).pk}/"
    splits = f"/api/projects/{project.pk}/splits/"
    cases = {"cases": [slide.case_id]}
    edits = [
        ("put", member, seen_on(me, f"/projects/{project.pk}/members/", member), "role", "annotator", "admin", {}),
        ("post", splits, seen_on(me, f"/projects/{project.pk}/cases/", splits), "split", "test", "train", cases),
        ("put", f"/api/slides/{slide.pk}/cell-size/", {"cell_px": None}, "cell_px", 30, 40, {}),
    ]
    for method, url, seen, field, hers, mine, more in edits:

        def change(client, value, method=method, url=url, seen=seen, field=field, more=more):
            return getattr(client, method)(url, {field: value, "seen": seen} | more, "application/json")

        assert change(colleague, hers).status_code in (200, 204)
        answer = change(me, mine)
        assert (answer.status_code, list(answer.json()["current"].values())) == (409, [hers])


def test_seen_has_to_be_an_object(project, admins):
    answer = send(admins[0], f"/api/projects/{project.pk}/", {"stain": "GMS"}, ["PAS"])
    assert (answer.status_code, list(answer.json())) == (400, ["seen"])
