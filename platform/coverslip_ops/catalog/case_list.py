"""A project's cases, filtered alike for the page and the API."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet

from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.projects.models import Case, Project
from coverslip.slides.detail_filters import cases_by_details
from coverslip.slides.names import shown_name
from coverslip_ops.catalog.slide_list import slide_ids

SLIDE_FILTERS = ("q", "split")


def listed_cases(project: Project, user: User, query: Mapping[str, Any]) -> QuerySet[Case]:
    cases = visible(user, Case).filter(cases_by_details(user, project, query), project=project)
    of_slides = {name: query[name] for name in SLIDE_FILTERS if query.get(name)}
    if of_slides:
        cases = cases.filter(pk__in=slide_ids(project, user, of_slides).order_by().values("case"))
    return cases.order_by(shown_name(user))
