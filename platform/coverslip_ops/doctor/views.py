"""The page that shows the state of the installation."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from coverslip.mail.letters import TEST
from coverslip.mail.models import Mail
from coverslip.web.pages import request_user
from coverslip_ops.doctor.api import checks_for_admin


@require_safe
def system(request: HttpRequest) -> HttpResponse:
    user = request_user(request)
    context = {"checks": checks_for_admin(user), "test_mail": Mail.objects.filter(kind=TEST.name, sender=user).last()}
    return render(request, "doctor/system.html", context)
