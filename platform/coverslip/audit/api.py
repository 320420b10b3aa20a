"""The audit trail of a project for its admins, and of the whole site for site admins."""

from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from coverslip.audit.access import fetch_audited_project
from coverslip.audit.csv_export import stream_csv
from coverslip.audit.events import record_event
from coverslip.audit.sentences import describe_events
from coverslip.audit.serializers import EventPageSerializer, EventQuerySerializer, TrailQuerySerializer
from coverslip.audit.trail import AuditTrail
from coverslip.web.api import Endpoint


class AuditEvents(Endpoint):
    @extend_schema(parameters=[EventQuerySerializer], responses=EventPageSerializer)
    def get(self, request: Request, pk: int | None = None) -> Response:
        """Who viewed, changed, exported and promoted what, newest first."""
        project = fetch_audited_project(self.user, pk)
        filters = self.query(EventQuerySerializer)
        page_size = filters.pop("page_size")
        before = filters.pop("before", None)
        events, next_before = AuditTrail(self.user, project, **filters).page(page_size, before)
        next_url = None
        if next_before:
            next_url = replace_query_param(request.build_absolute_uri(), "before", next_before)
        page = {"next": next_url, "results": describe_events(events, self.user)}
        return Response(EventPageSerializer(page).data)


class AuditTable(Endpoint):
    @extend_schema(parameters=[TrailQuerySerializer], responses={(200, "text/csv"): bytes})
    def get(self, request: Request, pk: int | None = None) -> StreamingHttpResponse:
        """All events that fit, as CSV."""
        project = fetch_audited_project(self.user, pk)
        trail = AuditTrail(self.user, project, **self.query(TrailQuerySerializer))
        record_event(self.user, "exported audit", project or self.user)
        headers = {"Content-Disposition": f'attachment; filename="audit-{timezone.localdate()}.csv"'}
        return StreamingHttpResponse(stream_csv(trail), content_type="text/csv; charset=utf-8", headers=headers)
