"""The page and the endpoint that list a round's new shapes, slide by slide."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotations.shapes.models import Revision
from coverslip.accounts.models import User
from coverslip.projects.access import visible
from coverslip.web.api import Endpoint
from coverslip.web.pages import paginate, render_project_page, request_user
from training.rounds.contributions import totals_by_person, visible_contributions
from training.rounds.models import Contribution, Round

SLIDES_PER_PAGE = 15
IMPORTS = "imports"


class ContributionSerializer(serializers.ModelSerializer):
    person = serializers.CharField(allow_null=True, help_text="Null: an import.")

    class Meta:
        model = Contribution
        fields = ["slide", "person", "added", "changed", "removed", "labelled"]


class RoundContributions(Endpoint):
    @extend_schema(responses=ContributionSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """For each slide and person, the shapes and labels that this round had and the round before it had not."""
        contributions = visible_contributions(self.user, _fetch_round(self.user, pk))
        return self.page(contributions.select_related("person"), ContributionSerializer)


@require_safe
def new_shapes(request: HttpRequest, pk: int) -> HttpResponse:
    user = request_user(request)
    round_ = _fetch_round(user, pk)
    chosen = request.GET.get("person", "")
    contributions = _by_person(visible_contributions(user, round_), chosen)
    page = paginate(request, contributions.select_related("person", "slide"), SLIDES_PER_PAGE)
    revision_ids = []
    for contribution in page:
        revision_ids += contribution.revisions
    listed = Revision.objects.select_related("shape_class", "editor").defer("geometry")
    revisions = listed.in_bulk(revision_ids)
    rows = []
    for contribution in page:
        shapes = [revisions[pk] for pk in contribution.revisions if pk in revisions]
        unlisted = contribution.added + contribution.changed + contribution.removed - len(shapes)
        rows.append((contribution, shapes, unlisted))
    context = {"round": round_, "page": page, "rows": rows, "people": totals_by_person(user, round_), "chosen": chosen}
    return render_project_page(request, round_.project, "rounds/new_shapes.html", "rounds", **context)


def _fetch_round(user: User, pk: int) -> Round:
    return get_object_or_404(visible(user, Round).only("project", "number"), pk=pk)


def _by_person(contributions: QuerySet[Contribution], chosen: str) -> QuerySet[Contribution]:
    if chosen == IMPORTS:
        return contributions.filter(person=None)
    if chosen.isdecimal() and len(chosen) < 10:
        return contributions.filter(person=int(chosen))
    return contributions
