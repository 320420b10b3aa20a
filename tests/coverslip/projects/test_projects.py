from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from coverslip.accounts.models import Token, User
from coverslip.accounts.people import update_person
from coverslip.accounts.users import create_user
from coverslip.audit.models import Event
from coverslip.errors import CoverslipError
from coverslip.projects import classes, members
from coverslip.projects.lifecycle import create_project
from coverslip.projects.models import Invitation
from tests.support.helpers import at_once, draw

NEWCOMER = {"full_name": "New Colleague", "username": "new", "password": "lens-and-lamp", "again": "lens-and-lamp"}


def test_the_nail_template_has_thirteen_classes_with_tinea_as_the_target(project):
    made = list(project.classes.all())
    assert len({each.colour for each in made}) == len({each.key for each in made}) == 13
    assert [each.name for each in made if each.is_target] == ["tinea"]


@pytest.mark.parametrize(("targets", "expected"), [((), ["yeast", "hypha"]), (["Hypha"], ["hypha"])])
def test_own_classes_are_all_targets_unless_some_are_named(home, targets, expected):
    project = create_project(name="P", template="nail-histology", by=None, classes=["yeast", "hypha"], targets=targets)
    assert [each.name for each in project.classes.filter(is_target=True)] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "nails"}, "already is a project"),
        ({"template": "bone"}, "Choose from: tissue-regions"),
        ({"targets": ["mould"]}, "not among the classes"),
        ({"classes": ["a", "A"]}, "already is a class"),
        ({"classes": ["background"]}, "meaning of its own"),
    ],
)
def test_a_project_that_cannot_be_made_says_why(project, options, message):
    with pytest.raises(CoverslipError, match=message):
        create_project(**{"name": "New", "template": "nail-histology", "by": None} | options)
    assert type(project).objects.count() == 1


def test_a_class_with_shapes_and_the_last_target_stay(project, cast, slide):
    draw(slide, cast.annotator, "serum", (0, 0, 9, 9))
    with pytest.raises(CoverslipError, match="so it stays"):
        classes.delete_class(shape_class=project.classes.get(name="serum"), by=cast.admin)
    with pytest.raises(CoverslipError, match="needs a target"):
        classes.update_class(shape_class=project.classes.get(name="tinea"), by=cast.admin, is_target=False)


def test_two_admins_cannot_both_step_down_at_once(project, cast):
    project.memberships.filter(user=cast.annotator).update(role="admin")
    both = project.memberships.filter(role="admin")
    at_once(*[lambda each=each: members.change_role(membership=each, role="reader", by=None) for each in both])
    assert project.memberships.filter(role="admin").count() == 1


def test_an_invitation_lets_one_person_in(project, cast, signed_in):
    link = signed_in(cast.admin).post(f"/api/projects/{project.pk}/invitations/", {"role": "annotator"}).json()["link"]
    assert signed_in(cast.admin).post(link).status_code == 302  # trying her own link does not use it up
    newcomer = Client()
    assert b"too common" in newcomer.post(link, NEWCOMER | {"password": "password", "again": "password"}).content
    assert b"Nails" in newcomer.post(link, NEWCOMER, follow=True).content
    assert project.memberships.get(user__username="new").role == "annotator"
    assert Client().post(link, NEWCOMER | {"username": "second"}).status_code == 404


def test_people_racing_for_one_invitation_make_one_account(project):
    _, secret = members.invite(project=project, role="admin", by=None)
    at_once(*[lambda name=name: Client().post(f"/join/{secret}/", NEWCOMER | {"username": name}) for name in "abcd"])
    assert User.objects.count() == project.memberships.count() == 1


def test_an_expired_invitation_is_refused(project):
    _, secret = members.invite(project=project, role="admin", by=None)
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().post(f"/join/{secret}/", NEWCOMER).status_code == 404


def test_a_token_works_until_it_is_revoked_and_is_not_stored(cast, signed_in):
    made = signed_in(cast.annotator).post("/api/tokens/", {"name": "script"}).json()
    script = Client(headers={"Authorization": f"Token {made['secret']}"})
    assert [each["name"] for each in script.get("/api/projects/").json()["results"]] == ["Nails"]
    assert made["secret"] not in str(Token.objects.values().get())
    script.delete(f"/api/tokens/{made['id']}/")
    assert script.get("/api/projects/").status_code == 401


def test_a_removed_member_loses_even_the_tiles_that_her_browser_has_kept(project, cast, slide, signed_in):
    client, tile = signed_in(cast.annotator), f"/api/slides/{slide.pk}/tiles/0/0/0/"
    headers = client.get(tile).headers
    assert headers["Cache-Control"] == "private, max-age=60, must-revalidate"
    assert "Cookie" in headers["Vary"]  # so the next person at this browser is not shown them
    assert client.get(tile, headers={"If-None-Match": headers["ETag"]}).status_code == 304
    members.remove_member(membership=project.memberships.get(user=cast.annotator), by=cast.admin)
    assert client.get(tile, headers={"If-None-Match": headers["ETag"]}).status_code == 404
    assert Event.objects.filter(actor=cast.admin, action="removed member", project_id=project.pk).exists()


@pytest.mark.parametrize("ending", ["removed", "annotator", "deactivated"])
def test_invitations_end_with_their_makers_right_to_invite(project, cast, ending):
    membership = members.add_member(project=project, username="outsider", role="admin", by=None)
    link = f"/join/{members.invite(project=project, role='admin', by=cast.outsider)[1]}/"
    assert Client().get(link).status_code == 200
    if ending == "removed":
        members.remove_member(membership=membership, by=cast.admin)
    elif ending == "annotator":
        members.change_role(membership=membership, role="annotator", by=cast.admin)
    else:
        update_person(user=cast.outsider, active=False, by=None)
    assert Client().post(link, NEWCOMER).status_code == 404


@pytest.mark.parametrize(("name", "message"), [("ADMIN", "is taken"), ("demo", "kept for the demo"), ("a b", "valid")])
def test_unusable_user_names_are_refused(cast, name, message):
    with pytest.raises(CoverslipError, match=message):
        create_user(username=name, password="lens-and-lamp")


@pytest.mark.parametrize(
    ("person", "offered", "role", "still_open"),
    [
        ("annotator", "admin", "admin", False),
        ("reader", "annotator", "annotator", False),
        ("annotator", "annotator", "annotator", True),
        ("annotator", "reader", "annotator", True),
    ],
)
def test_an_invitation_raises_a_members_role_and_never_lowers_it(
    project, cast, signed_in, person, offered, role, still_open
):
    _, secret = members.invite(project=project, role=offered, by=cast.admin)
    signed_in(getattr(cast, person)).post(f"/join/{secret}/")
    assert project.memberships.get(user__username=person).role == role
    assert members.open_invitations().exists() == still_open
