"""The page that shows the state of the installation."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from coverslip.web.pages import request_user
from coverslip_ops.doctor.api import checks_for_admin


@require_safe
def system(request: HttpRequest) -> HttpResponse:
    return render(request, "doctor/system.html", {"checks": checks_for_admin(request_user(request))})
