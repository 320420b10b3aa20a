"""Commands for people and projects."""

import sys

import click

from coverslip.accounts import users
from coverslip.accounts.models import User
from coverslip.errors import CoverslipError
from coverslip.projects import creation
from coverslip_site.cli.base import Result, command


@command("create-user")
@click.argument("name")
@click.option("--admin", is_flag=True, help="A site admin creates projects and is an admin of all of them.")
def create_user(name: str, admin: bool) -> Result:
    """Create a user. The password comes from a prompt or from standard input."""
    if sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    user = users.create_user(username=name, password=password, admin=admin)
    return {"summary": f"Created {'the site admin' if admin else 'the user'} {user.username}.", "id": user.pk}


@command("create-token")
@click.argument("name")
def create_token(name: str) -> Result:
    """Print a new API token for a user."""
    if not (user := User.objects.filter(username=name).first()):
        raise CoverslipError(f"There is no user '{name}'.")
    _, secret = users.create_token(user=user, name="Command line")
    return {"summary": secret, "token": secret}


@command("create-project")
@click.argument("name")
@click.option("--template", required=True, help=f"One of: {', '.join(creation.templates())}.")
@click.option("--classes", default="", help="Names, with commas between, in place of the template's.")
@click.option("--targets", default="", help="The classes to find. With --classes, all of them by default.")
def create_project(name: str, template: str, classes: str, targets: str) -> Result:
    """Create a project from a template."""
    project = creation.create_project(
        name=name, template=template, by=None, classes=_names(classes), targets=_names(targets)
    )
    return {
        "summary": f"Created the project {project.name}.",
        "id": project.pk,
        "name": project.name,
        "classes": [each.name for each in project.classes.all()],
        "targets": [each.name for each in project.classes.filter(is_target=True)],
    }


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
