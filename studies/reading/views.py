"""A reader's pages: her link, and the cases."""

from uuid import UUID

from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_http_methods, require_safe

from coverslip.accounts.models import User
from coverslip.accounts.views import signed_in_account
from coverslip.errors import CoverslipError
from coverslip.mail.aliases import link_digest_of
from coverslip.projects.access import is_admin
from coverslip.web.pages import request_user
from studies.design.links import redeem_link
from studies.design.models import UNDER_WAY, Reader, Stage, working_links
from studies.reading.api import ReadingSerializer
from studies.reading.models import MAX_REMARK_LENGTH, Reason
from studies.reading.voting import visible_readings

REASON_KEYS = {Reason.FOCUS: "F", Reason.STAINING: "P", Reason.MATERIAL: "T", Reason.ARTEFACT: "A", Reason.UNCLEAR: "U"}


def _message_page(request: HttpRequest, title: str, text: str, status: int = 200) -> HttpResponse:
    return render(request, "reading/reading_message.html", {"title": title, "text": text}, status=status)


@login_not_required
@require_http_methods(["GET", "POST"])
def reader_link(request: HttpRequest, key: str) -> HttpResponse:
    """The page behind a reader's link. Only its button signs in, since mail programs open links unasked."""
    reader = working_links().filter(digest=link_digest_of(key)).select_related("study", "user").first()
    if reader is None:
        text = "It has expired or been replaced. Ask the study's organisers for a new one; your answers are kept."
        return _message_page(request, "The link no longer works", text, 404)
    study = reader.study
    if study.stage == Stage.DRAFT:
        return _message_page(
            request, study.name, "The study has not begun yet. Keep this link, and open it again later."
        )
    if study.stage not in UNDER_WAY:
        return _message_page(request, study.name, "The study has ended. Thank you for your time.")
    if reader.user == request.user:
        return _go_to_reading(request, reader)
    account = signed_in_account(request)
    trying = account is not None and is_admin(account, study.project)
    problem = ""
    if request.method == "POST" and not trying:
        try:
            user = redeem_link(reader=reader, account=_chosen_account(request, account))
        except CoverslipError as error:
            problem = str(error)
        else:
            login(request, user)
            if user.guest:
                request.session.set_expiry(reader.expires_at)
            return _go_to_reading(request, reader)
    context = {
        "reader": reader,
        "problem": problem,
        "account": account,
        "trying": trying,
        "may_use_account": account and not reader.user and not study.readers.filter(user=account).exists(),
    }
    return render(request, "reading/reader_link.html", context)


def _chosen_account(request: HttpRequest, account: User | None) -> User | None:
    """The signed-in account if the visitor has said that it is hers, and None if she is to read without one."""
    if request.POST.get("asked_about", "") != (str(account.pk) if account else ""):
        raise CoverslipError("Somebody has signed in or out here since this page was opened. Please choose again.")
    return account if "own_account" in request.POST else None


def _go_to_reading(request: HttpRequest, reader: Reader) -> HttpResponse:
    if latest := reader.readings.last():
        return redirect("reading", latest.pk)
    text = "You are asked to settle the cases on which the readers are tied. Open this link again when they are done."
    return _message_page(request, reader.study.name, text)


@require_safe
@ensure_csrf_cookie
def reading_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    reading = get_object_or_404(visible_readings(request_user(request)), pk=pk)
    study = reading.reader.study
    context = {"reading": reading, "study": study, "synthetic": study.project.synthetic}
    if reading.state == "open":
        context["setup"] = ReadingSerializer(reading).data
        context["reasons"] = [(reason, REASON_KEYS[reason]) for reason in Reason]
        context["max_remark"] = MAX_REMARK_LENGTH
        return render(request, "reading/reading.html", context)
    context["later"] = reading.reader.readings.filter(handed_in_at=None).last()
    return render(request, "reading/reading_over.html", context)
