"""Endpoints for a person's own notifications."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from coverslip.notifications.inbox import mark_read, notifications_of, unread_of
from coverslip.notifications.models import Notification, NotificationKind
from coverslip.notifications.sentences import sentence_in_site
from coverslip.web.api import Endpoint

MAX_IDS = 2000


class NotificationSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text=f"One of {', '.join(NotificationKind.values)}.")
    text = serializers.SerializerMethodField()

    class Meta:
        model = Notification
        fields = ["id", "kind", "text", "project", "slide", "count", "path", "happened_at", "read_at"]

    def get_text(self, notification: Notification) -> str:
        return sentence_in_site(notification)


class UnreadSerializer(serializers.Serializer):
    unread = serializers.IntegerField()


class ReadNotificationsSerializer(serializers.Serializer):
    ids = serializers.ListField(child=serializers.IntegerField(), required=False, max_length=MAX_IDS)
    path = serializers.CharField(required=False, help_text="Only those that lead to this page.")
    until = serializers.DateTimeField(required=False, help_text="Only those that had happened by then.")


class Notifications(Endpoint):
    @extend_schema(responses=NotificationSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Yours, newest first."""
        return self.page(notifications_of(self.user).select_related("actor", "slide"), NotificationSerializer)


class Unread(Endpoint):
    @extend_schema(responses=UnreadSerializer)
    def get(self, request: Request) -> Response:
        return Response({"unread": unread_of(self.user).count()})


class ReadNotifications(Endpoint):
    @extend_schema(request=ReadNotificationsSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Mark yours as read: all, or those that match. What is read is not mailed."""
        mark_read(user=self.user, **self.body(ReadNotificationsSerializer))
        return Response(status=204)
