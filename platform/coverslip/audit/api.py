"""The audit trail of a project for its admins, and of the whole site for site admins."""

import io
from collections.abc import Iterator
from datetime import date
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from coverslip.accounts.models import User
from coverslip.audit.events import record
from coverslip.audit.models import EventKind
from coverslip.audit.sentences import NOBODY, tell
from coverslip.audit.trail import Trail
from coverslip.projects.access import fetch
from coverslip.projects.models import Project
from coverslip.tables.writer import write_table
from coverslip.web.api import Endpoint, Pages

COLUMNS = ["time", "person", "user name", "project", "kind", "what", "action", "subject", "subject no.", "case no."]


def _id(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=1, max_value=2**63 - 1, help_text=help_text)


def _day() -> serializers.DateField:
    limits = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 1, 1))]
    return serializers.DateField(required=False, validators=limits, help_text="This day counts too.")


class TrailQuerySerializer(serializers.Serializer):
    person = _id("An account's id.")
    kind = serializers.ChoiceField(EventKind.choices, required=False, allow_blank=True)
    name = serializers.CharField(required=False, allow_blank=True, help_text="The whole name of a slide or a case.")
    case = _id("A case's id, which also finds one that has been erased.")
    since = _day()
    until = _day()


class EventQuerySerializer(TrailQuerySerializer):
    before = _id("Only events older than the one with this id.")
    page_size = serializers.IntegerField(default=Pages.page_size, min_value=1, max_value=Pages.max_page_size)


class EventSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    actor = serializers.CharField(allow_null=True, help_text="Null: a command, or Coverslip itself.")
    username = serializers.CharField(allow_null=True)
    project = serializers.CharField(allow_null=True)
    kind = serializers.CharField(help_text=", ".join(EventKind.values))
    action = serializers.CharField()
    sentence = serializers.CharField()
    subject_type = serializers.CharField()
    subject_id = serializers.CharField(allow_null=True, help_text="Null while you judge that slide blind.")
    case = serializers.IntegerField(allow_null=True)
    details = serializers.DictField()


class EventPageSerializer(serializers.Serializer):
    next = serializers.CharField(allow_null=True, help_text="The address of the older events.")
    results = EventSerializer(many=True)


def audited(user: User, pk: int | None) -> Project | None:
    """The project whose trail she asks for, or None for the site's. Raises unless she may read it."""
    if pk is None and not user.is_superuser:
        raise PermissionDenied("Only a site admin can read the audit trail of the whole site.")
    return None if pk is None else fetch(user, Project, pk, admin=True)


class Events(Endpoint):
    @extend_schema(parameters=[EventQuerySerializer], responses=EventPageSerializer)
    def get(self, request: Request, pk: int | None = None) -> Response:
        """Who viewed, changed, exported and promoted what, newest first."""
        project, query = audited(self.user, pk), self.query(EventQuerySerializer)
        paging = query.pop("page_size"), query.pop("before", None)
        events, before = Trail(self.user, project, **query).page(*paging)
        older = before and replace_query_param(request.build_absolute_uri(), "before", before)
        return Response(EventPageSerializer({"next": older, "results": tell(events, self.user)}).data)


class EventTable(Endpoint):
    @extend_schema(parameters=[TrailQuerySerializer], responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int | None = None) -> StreamingHttpResponse:
        """All events that fit, as CSV."""
        project = audited(self.user, pk)
        trail = Trail(self.user, project, **self.query(TrailQuerySerializer))
        record(self.user, "exported audit", project or self.user)
        attachment = {"Content-Disposition": f'attachment; filename="audit-{timezone.localdate()}.csv"'}
        return StreamingHttpResponse(_table(trail), content_type="text/csv; charset=utf-8", headers=attachment)


def _table(trail: Trail) -> Iterator[str]:
    yield "\ufeff"  # without it, Excel misreads accents
    rows: list[list[Any]] = [COLUMNS]
    for events in trail.batches():
        rows += (
            [
                timezone.localtime(each.at).isoformat(" ", "seconds"), each.actor or NOBODY, each.username,
                each.project, each.kind, each.sentence, each.action, each.subject_type, each.subject_id, each.case,
            ]
            for each in tell(events, trail.viewer)
        )  # fmt: skip
        write_table(text := io.StringIO(), rows[0], rows[1:])
        rows = []
        yield text.getvalue()
