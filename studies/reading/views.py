"""A reader's pages: her link, and the cases."""

from uuid import UUID

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_http_methods, require_safe

from coverslip.accounts.users import digest_of
from coverslip.accounts.views import account_of
from coverslip.errors import CoverslipError
from coverslip.projects.access import is_admin
from coverslip.web.pages import user_of
from studies.design.models import UNDER_WAY, Reader, Stage, working_links
from studies.design.readers import take_seat
from studies.reading.api import ReadingSerializer
from studies.reading.voting import readings_of


def _message(request: HttpRequest, title: str, text: str, status: int = 200) -> HttpResponse:
    return render(request, "reading/reading_message.html", {"title": title, "text": text}, status=status)


@login_not_required
@require_http_methods(["GET", "POST"])
def reader_link(request: HttpRequest, key: str) -> HttpResponse:
    """Only a press of the button signs in, since mail programs open links unasked."""
    reader = working_links().filter(digest=digest_of(key)).select_related("study", "user").first()
    if reader is None:
        text = "It has expired or been replaced. Ask the study's organisers for a new one; your answers are kept."
        return _message(request, "The link no longer works", text, 404)
    study, account, problem = reader.study, account_of(request), ""
    if study.stage == Stage.DRAFT:
        return _message(request, study.name, "The study has not begun yet. Keep this link, and open it again later.")
    if study.stage not in UNDER_WAY:
        return _message(request, study.name, "The study has ended. Thank you for your time.")
    if reader.user == request.user:
        return _onward(request, reader)
    if request.method == "POST":
        try:
            user = take_seat(reader=reader, account=account)
        except CoverslipError as error:
            problem = str(error)
        else:
            login(request, user)
            if user.guest:
                request.session.set_expiry(reader.expires_at)
            return _onward(request, reader)
    context = {"reader": reader, "problem": problem, "account": account}
    return render(
        request, "reading/reader_link.html", context | {"trying": account and is_admin(account, study.project)}
    )


def _onward(request: HttpRequest, reader: Reader) -> HttpResponse:
    if latest := reader.readings.last():
        return redirect("reading", latest.pk)
    text = "You are asked to settle the cases on which the readers are tied. Open this link again when they are done."
    return _message(request, reader.study.name, text)


@require_safe
@ensure_csrf_cookie
def reading(request: HttpRequest, pk: UUID) -> HttpResponse:
    found = get_object_or_404(readings_of(user_of(request)), pk=pk)
    context = {"reading": found, "study": found.reader.study, "synthetic": found.reader.study.project.synthetic}
    if found.state == "open":
        return render(request, "reading/reading.html", context | {"setup": ReadingSerializer(found).data})
    later = found.reader.readings.filter(handed_in_at=None).last()
    return render(request, "reading/reading_over.html", context | {"later": later})
