"""The page of a project's members."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coverslip.mail.outbox import mails_by_link
from coverslip.projects.access import fetch
from coverslip.projects.members import open_invitations
from coverslip.projects.models import Project, Role
from coverslip.web.links import site_address
from coverslip.web.pages import render_project_page, request_user

LOOPBACK = ("localhost", "127.0.0.1", "::1")


@require_safe
def members(request: HttpRequest, pk: int) -> HttpResponse:
    project = fetch(request_user(request), Project, pk, admin=True)
    hostname = urlsplit(site_address(request)).hostname
    invitations = list(open_invitations().filter(project=project))
    mails = mails_by_link(invitation.digest for invitation in invitations)
    return render_project_page(
        request,
        project,
        "projects/members.html",
        "members",
        members=project.memberships.select_related("user"),
        roles=Role.choices,
        invitations=[(invitation, mails.get(invitation.digest)) for invitation in invitations],
        only_here=hostname in LOOPBACK,
    )
