"""The page on which a site admin confirms people after a restore."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from coverslip.web.pages import request_user
from coverslip_ops.ledger.api import people_to_confirm_by


@require_safe
def confirm_members(request: HttpRequest) -> HttpResponse:
    return render(request, "ledger/confirm_members.html", {"people": people_to_confirm_by(request_user(request))})
