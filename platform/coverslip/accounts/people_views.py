"""Everybody's accounts, for site admins."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from coverslip.accounts.identity_provider import provider_name
from coverslip.accounts.passwords import working_reset_links
from coverslip.accounts.people import people_managed_by
from coverslip.web.pages import page_of, user_of


@require_safe
def people(request: HttpRequest) -> HttpResponse:
    page = page_of(request, people_managed_by(user_of(request), request.GET.get("q", "")))
    return render(request, "accounts/people.html", {"page": page, "provider": provider_name()})


@require_safe
def person(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(people_managed_by(user_of(request)), pk=pk)
    context = {
        "person": found,
        "memberships": found.memberships.select_related("project"),
        "link": working_reset_links().filter(user=found).first(),
        "provider": provider_name(),
    }
    return render(request, "accounts/person.html", context)
