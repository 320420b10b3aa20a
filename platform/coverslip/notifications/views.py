"""The page of a person's notifications, and the link that leads on from one."""

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from coverslip.notifications.inbox import mark_read, notifications_of, unread_of
from coverslip.notifications.sentences import sentence_in_site
from coverslip.web.pages import paginate, request_user


@require_safe
def notification_list(request: HttpRequest) -> HttpResponse:
    user = request_user(request)
    shown_at = timezone.now()
    page = paginate(request, notifications_of(user).select_related("actor", "slide", "project"))
    context = {
        "page": page,
        "rows": [(notification, sentence_in_site(notification)) for notification in page],
        "has_unread": unread_of(user).exists(),
        "shown_at": shown_at.isoformat(),
    }
    return render(request, "notifications/notifications.html", context)


@require_safe
def open_notification(request: HttpRequest, notification_id: int) -> HttpResponse:
    """Mails link here, so following a link has to mark it as read. One that is gone or hidden leads to the list."""
    user = request_user(request)
    notification = notifications_of(user).filter(pk=notification_id).first()
    if notification is None:
        return redirect("notifications")
    mark_read(user=user, ids=[notification.pk])
    return HttpResponseRedirect(notification.path)
