"""Pages on which site admins manage accounts."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from coverslip.accounts.identity_provider import provider_name
from coverslip.accounts.passwords import working_reset_links
from coverslip.accounts.people import people_managed_by
from coverslip.mail.outbox import mails_by_link
from coverslip.web.pages import paginate, request_user


@require_safe
def people_list(request: HttpRequest) -> HttpResponse:
    people = people_managed_by(request_user(request), request.GET.get("q", ""))
    return render(request, "accounts/people.html", {"page": paginate(request, people), "provider": provider_name()})


@require_safe
def person_detail(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(people_managed_by(request_user(request)), pk=pk)
    link = working_reset_links().filter(user=person).first()
    context = {
        "person": person,
        "memberships": person.memberships.select_related("project"),
        "link": link,
        "mail": mails_by_link([link.digest]).get(link.digest) if link else None,
        "provider": provider_name(),
    }
    return render(request, "accounts/person.html", context)
