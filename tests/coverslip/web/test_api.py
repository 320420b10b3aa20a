"""What every endpoint refuses, since one of the databases or an encoder would fail on it."""

import pytest

REFUSED = [
    ('{"options": {"\\u0000": ""}}', "U+0000"),
    ('{"preset": "\\ud800"}', "U+D800"),
    (f'{{"minutes": {10**400}}}', "too large"),
    ('{"preset": ' + "[" * 900 + "]" * 900 + "}", "nested"),
    ("[" * 100_000, "nested"),
    ('{"minutes": NaN}', "JSON"),
    ('{"minutes": 1e308}', "less than"),
]


def test_json_that_cannot_be_stored_is_refused_with_the_cause(project, cast, signed_in):
    client = signed_in(cast.admin)
    for body, cause in REFUSED:
        answer = client.post(f"/api/projects/{project.pk}/rounds/", body, "application/json")
        assert (answer.status_code, cause in answer.text) == (400, True), body[:40]


@pytest.mark.parametrize(
    ("route", "form"), [("splits", {"cases": 2**63, "split": "test"}), ("rounds", {"options.\0": "a"})]
)
def test_so_is_a_form(route, form, project, cast, signed_in):
    answer = signed_in(cast.admin).post(f"/api/projects/{project.pk}/{route}/", form)
    assert answer.status_code == 400
