"""Access that was taken away after a backup stays away after its restore."""

from types import SimpleNamespace

import pytest
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.test import Client

from coverslip.accounts import passwords, second_factor
from coverslip.accounts.models import ResetLink, Token, User
from coverslip.accounts.people import update_person
from coverslip.accounts.users import create_token, create_user, revoke_token
from coverslip.projects import members
from coverslip.projects.models import Invitation, Membership
from coverslip.slides.folders import allow_folder, forbid_folder
from coverslip.slides.models import Folder
from coverslip_ops.backup.backup import back_up
from coverslip_ops.ledger.files import home_ledger
from coverslip_ops.ledger.kinds import ERASURES, REMOVALS
from studies.design import links, readers
from studies.design.drafts import delete_study
from studies.design.models import Reader, Study, working_links
from studies.design.stages import close_study
from studies.reading.models import Vote
from tests.coverslip_ops.backup.comparing import files_with
from tests.support.installation import PASSWORD
from tests.support.sign_in import NEW_PASSWORD, browser_of, is_in, script_of, with_second_factor
from tests.support.studies import labelled_slides, opened, vote


def ways_in():
    """Everything that lets somebody in."""
    ways = set()
    for user in User.objects.all():
        traits = {"account": user.is_active, "rank": user.is_superuser, "password": user.check_password(PASSWORD)}
        ways |= {f"{trait} of {user.username}" for trait, holds in traits.items() if holds}
    ways |= {f"{row.user.username} as {row.role}" for row in Membership.objects.all()}
    ways |= {f"{row.type} of {row.user.username}" for row in Authenticator.objects.all()}
    ways |= {f"token {row.name}" for row in Token.objects.all()}
    ways |= {f"link of {row.name}" for row in working_links()}
    ways |= {f"seat of {row.name}" for row in Reader.objects.all()}
    for model in (SocialAccount, ResetLink, Invitation, Folder):
        ways |= {model.__name__} if model.objects.exists() else set()
    return ways


@pytest.fixture
def site(project, root, tmp_path):
    people = {name: create_user(username=name, password=PASSWORD, admin=True) for name in ("leaver", "guarded", "late")}
    leaver = people["leaver"]
    project.memberships.create(user=root, role="admin")
    SocialAccount.objects.create(user=leaver, provider="oidc", uid="subject")
    passwords.issue_reset_link(user=people["late"], by=None)
    panel = Study.objects.create(project=project, name="Panel", answers=[], stage="open")
    draft = Study.objects.create(project=project, name="Draft", answers=[])
    seats = {"outsider": panel.readers.create(name="Outsider"), "invited": draft.readers.create(name="Invited")}
    for reader in seats.values():
        links.issue_link(reader=reader, by=None)
    create_token(user=root, name="kept")
    (tmp_path / "scans").mkdir()
    return SimpleNamespace(
        **people,
        **seats,
        root=root,
        codes=with_second_factor(people["guarded"]),
        membership=project.memberships.create(user=leaver, role="admin"),
        token=create_token(user=leaver, name="script")[0],
        invitation=members.invite(project=project, role="admin", by=None)[0],
        folder=allow_folder(project=project, path=tmp_path / "scans", by=None),
    )


def disconnect(site):
    browser_of("leaver").post("/account/oidc/", {"password": PASSWORD, "action": "disconnect"})


PASSWORD_AND_TOKEN = {"password of leaver", "token script"}
CASES = {
    "removed member": (lambda site: members.remove_member(membership=site.membership, by=None), {"leaver as admin"}),
    "changed role": (
        lambda site: members.change_role(membership=site.membership, role="reader", by=None),
        {"leaver as admin"},
    ),
    "revoked invitation": (lambda site: members.revoke_invitation(invitation=site.invitation, by=None), {"Invitation"}),
    "accepted invitation": (
        lambda site: members.accept_invitation(invitation=site.invitation, user=site.late),
        {"Invitation"},
    ),
    "forbade folder": (lambda site: forbid_folder(folder=site.folder, by=None), {"Folder"}),
    "deactivated user": (
        lambda site: update_person(user=site.late, by=None, active=False),
        {"account of late", "ResetLink"},
    ),
    "withdrew site admin": (
        lambda site: update_person(user=site.leaver, by=None, site_admin=False),
        {"rank of leaver"},
    ),
    "revoked token": (lambda site: revoke_token(token=site.token, by=None), {"token script"}),
    "changed password": (
        lambda site: passwords.change_password(user=site.leaver, password=NEW_PASSWORD),
        PASSWORD_AND_TOKEN,
    ),
    "used reset link": (
        lambda site: passwords.use_reset_link(link=ResetLink.objects.get(), password=NEW_PASSWORD),
        {"ResetLink"},
    ),
    "reset password": (
        lambda site: passwords.reset_password(user=site.leaver, password=NEW_PASSWORD, by=None),
        {*PASSWORD_AND_TOKEN, "SocialAccount"},
    ),
    "created reset link": (
        lambda site: passwords.issue_reset_link(user=site.leaver, by=None),
        {*PASSWORD_AND_TOKEN, "SocialAccount"},
    ),
    "disconnected identity provider": (disconnect, {"SocialAccount"}),
    "added second factor": (lambda site: with_second_factor(site.leaver), PASSWORD_AND_TOKEN),
    "removed second factor": (
        lambda site: second_factor.remove_second_factor(user=site.guarded, by=None),
        {"totp of guarded", "recovery_codes of guarded"},
    ),
    "used recovery code": (
        lambda site: second_factor.check_code(site.guarded, site.codes[0]),
        {"recovery_codes of guarded"},
    ),
    "renewed recovery codes": (
        lambda site: second_factor.renew_recovery_codes(user=site.guarded),
        {"recovery_codes of guarded"},
    ),
    "created reader link": (lambda site: links.issue_link(reader=site.outsider, by=None), {"link of Outsider"}),
    "withdrew reader link": (lambda site: links.withdraw_link(reader=site.outsider, by=None), {"link of Outsider"}),
    "removed reader": (
        lambda site: readers.remove_reader(reader=site.invited, by=None),
        {"link of Invited", "seat of Invited"},
    ),
    "closed study": (lambda site: close_study(study=site.outsider.study, by=None), {"link of Outsider"}),
    "deleted study": (lambda site: delete_study(study=site.invited.study, by=None), {"link of Invited"}),
}


@pytest.mark.parametrize("action", sorted(REMOVALS.keys() - {*ERASURES, "deleted a vote table's analysis"}))
def test_a_restore_takes_away_just_what_was_taken_away(site, action, target, restore_anew):
    take_away, lost = CASES[action]
    back_up(target)
    before = ways_in()
    take_away(site)
    assert not [name for name in ("leaver", "guarded", "Outsider", "Nails") if files_with(target / "ledger", name)]
    result = restore_anew(old_home=True)
    assert before - ways_in() == lost
    assert ways_in() - before == ({"leaver as reader"} if action == "changed role" else set())
    assert result["ledger_complete"]
    assert action in result["repeated"]


def test_what_was_given_back_before_the_backup_is_not_taken_again(user, root, target, restore_anew):
    update_person(user=user, by=None, active=False)
    update_person(user=user, by=None, active=True)
    back_up(target)
    assert restore_anew(old_home=True)["repeated"] == {}
    assert is_in(browser_of())


def test_nor_is_what_was_given_back_after_a_restore(user, root, target, restore_anew):
    back_up(target)
    passwords.change_password(user=user, password=NEW_PASSWORD)
    assert "password or second factor of member has changed" in " ".join(restore_anew(old_home=True)["notes"])
    entries = home_ledger().ids()
    passwords.reset_password(user=User.objects.get(pk=user.pk), password=NEW_PASSWORD, by=None)
    assert len(home_ledger().ids() - entries) == 1
    back_up(target)
    restore_anew(old_home=True)
    assert is_in(browser_of(password=NEW_PASSWORD))


def test_the_last_admin_of_the_backup_goes_too_and_the_trail_says_so(project, root, user, target, restore_anew):
    membership = project.memberships.create(user=root, role="admin")
    back_up(target)
    update_person(user=user, by=None, site_admin=True)
    project.memberships.create(user=user, role="admin")
    members.remove_member(membership=membership, by=None)
    update_person(user=root, by=None, site_admin=False)
    assert "No site admin is left" in " ".join(restore_anew(old_home=True)["notes"])
    assert not Membership.objects.exists()
    update_person(user=user, by=None, site_admin=True)
    events = browser_of().get(f"/api/projects/{project.pk}/audit/").json()["results"]
    assert events[0]["sentence"].startswith("Repeated for root what a restore had undone: removed member, on 20")


@pytest.mark.parametrize("options", [{}, {"old_home": True, "close_access": True}])
def test_without_a_sure_ledger_nobody_comes_in_until_confirmed(site, user, target, restore_anew, options):
    browser = browser_of()
    script = script_of(user)
    back_up(target)
    update_person(user=site.leaver, by=None, active=False)
    notes = " ".join(restore_anew(**options)["notes"])
    assert "Confirm a site admin (guarded, late, root)" in notes
    assert "Readers of Panel need new links" in notes
    assert not [way for way in ways_in() if way.startswith(("account", "token", "link", "Invitation", "ResetLink"))]
    assert not is_in(browser_of())
    assert "restored from a backup" in Client().get("/sign-in/").text

    update_person(user=site.root, by=None, active=True)
    admin = browser_of("root")
    assert "3 people have no access" in admin.get("/").text
    assert "Confirm member" in admin.get("/confirm-members/").text
    waiting = admin.get("/api/unconfirmed-people/").json()["results"]
    assert [person["username"] for person in waiting] == ["guarded", "late", "member"]
    admin.patch(f"/api/people/{site.late.pk}/", {"active": False}, "application/json")
    for refused in (site.leaver, site.late):
        assert admin.post("/api/unconfirmed-people/", {"people": [user.pk, refused.pk]}).status_code == 400
    assert admin.post("/api/unconfirmed-people/", {"people": [user.pk]}).status_code == 204
    assert [is_in(client) for client in (browser_of(), browser, script)] == [True, False, False]
    assert list(User.objects.filter(unconfirmed=True)) == [site.guarded]


def test_sessions_always_end_as_nothing_tells_who_has_signed_out(user, root, target, restore_anew):
    browser = browser_of()
    script = script_of(user)
    back_up(target)
    restore_anew(old_home=True)
    assert [is_in(browser), is_in(script)] == [False, True]


def test_an_account_that_had_taken_a_readers_seat_loses_it_again_with_its_votes(project, user, target, restore_anew):
    study = opened(project, labelled_slides(project, "pn"), ["A", "B"], version=None)
    reader = study.readers.get(name="A")
    links.issue_link(reader=reader, by=None)
    links.redeem_link(reader=reader, account=user)
    vote(study, "A", "pn")
    back_up(target)
    links.issue_link(reader=reader, by=None, votes=links.DISCARD)
    restore_anew(old_home=True)
    reader.refresh_from_db()
    assert (reader.user, reader.discarded_votes, Vote.objects.filter(current=True).count()) == (None, 2, 0)
