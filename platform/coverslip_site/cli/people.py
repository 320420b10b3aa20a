"""Commands for people's accounts."""

import sys

import click
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from coverslip.accounts import passwords, users
from coverslip.accounts.letters import send_reset_link
from coverslip.accounts.models import User
from coverslip.accounts.people import search_accounts, update_person
from coverslip.errors import CoverslipError
from coverslip.mail.personal import change_mail_settings
from coverslip_site.cli.base import Result, command


@command("create-user")
@click.argument("name")
@click.option("--admin", is_flag=True, help="A site admin creates projects and is an admin of all of them.")
@click.option("--email", default="", help="Where her notifications are mailed.")
def create_user(name: str, admin: bool, email: str) -> Result:
    """Create a user. The password comes from a prompt or from standard input."""
    user = users.create_user(username=name, password=_read_password(), admin=admin, email=email.strip())
    kind = "the site admin" if admin else "the user"
    return {"summary": f"Created {kind} {user.username}.", "id": user.pk}


@command("create-token")
@click.argument("name")
def create_token(name: str) -> Result:
    """Print a new API token for a user."""
    token, secret = users.create_token(user=_find_user(name), name="Command line")
    until = timezone.localtime(token.expires_at)
    return {
        "summary": secret,
        "notes": [f"It works until {until:%Y-%m-%d}."],
        "token": secret,
        "expires_at": until.isoformat(),
    }


@command("list-users")
def list_users() -> Result:
    """List the accounts."""
    from coverslip.accounts.people_api import AccountSerializer

    rows = AccountSerializer(search_accounts(), many=True).data
    lines = [f"{row['username']:24} {_describe_account(row)}".rstrip() for row in rows]
    return {"summary": "\n".join(lines) or "There are no users yet.", "users": rows}


@command("reset-password")
@click.argument("name")
@click.option("--link", is_flag=True, help="Print a link by which she chooses the password herself.")
@click.option("--mail", is_flag=True, help="Print such a link, and have a worker mail it to her address.")
def reset_password(name: str, link: bool, mail: bool) -> Result:
    """Set a new password from a prompt or from standard input. It ends her sessions and tokens."""
    user = _find_user(name)
    if mail and not user.email:
        raise CoverslipError(f"{user.username} has no mail address. Set one with `coverslip change-user --email`.")
    if link or mail:
        site = settings.PUBLIC_URL or "http://127.0.0.1:8000"
        secret = send_reset_link(user=user, by=None, email=user.email if mail else "")
        url = f"{site}/reset/{secret}/"
        return {"summary": url, "link": url}
    passwords.reset_password(user=user, password=_read_password(), by=None)
    return {"summary": f"{user.username} has a new password."}


@command("change-user")
@click.argument("name")
@click.option("--admin/--no-admin", default=None, help="Grant or withdraw the rank of site admin.")
@click.option("--activate/--deactivate", default=None, help="Deactivating ends her sessions and tokens.")
@click.option("--remove-second-factor", is_flag=True)
@click.option("--revoke-tokens", is_flag=True)
@click.option("--email", help="Where her notifications are mailed. An empty one removes it.")
def change_user(
    name: str,
    admin: bool | None,
    activate: bool | None,
    remove_second_factor: bool,
    revoke_tokens: bool,
    email: str | None,
) -> Result:
    """Change what an account may do."""
    from coverslip.accounts import second_factor  # brings cryptography, which other commands do without

    if admin is None and activate is None and email is None and not (remove_second_factor or revoke_tokens):
        raise CoverslipError("Say what to change. `coverslip change-user --help` lists the options.")
    user = _find_user(name)
    with transaction.atomic():
        update_person(user=user, by=None, active=activate, site_admin=admin)
        change_mail_settings(user=user, by=None, email=email and email.strip())
        if remove_second_factor:
            second_factor.remove_second_factor(user=user, by=None)
        if revoke_tokens:
            users.revoke_tokens(user=user, by=None)
    return {"summary": f"Changed {user.username}."}


def _find_user(name: str) -> User:
    user = search_accounts().filter(username__iexact=name).first()
    if user is None:
        raise CoverslipError(f"There is no user '{name}'. `coverslip list-users` lists them.")
    return user


def _read_password() -> str:
    if sys.stdin.isatty():
        return click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    return sys.stdin.readline().rstrip("\r\n")


def _describe_account(row: Result) -> str:
    traits = {
        "deactivated": not row["active"],
        "site admin": row["site_admin"],
        "password": row["password"],
        "second factor": row["second_factor"],
        "identity provider": row["connected"],
    }
    return ", ".join(trait for trait, holds in traits.items() if holds)
